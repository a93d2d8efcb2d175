// Candidates with fewer settings, steps and attributes.
#include <algorithm>

#include "blame/parts.h"
#include "case/batch.h"
#include "case/edit.h"
#include "minimise/candidates.h"

namespace jacfuzz {
namespace {

template <class Edit>
Case edited(Case c, const Edit& edit) {
  edit(c);
  return c;
}

// The case with the results of its first step as inputs.
std::optional<Case> without_first_step(Target& target, const Case& c) {
  Case first = c;
  first.program.resize(1);
  first.outputs.clear();
  const Values values = target.bind(first)->values();
  if (values.status != Status::ok || values.tensors.size() != first.program[0].out.size())
    return std::nullopt;
  Case rest = c;
  rest.program.erase(rest.program.begin());
  for (std::size_t k = 0; k < values.tensors.size(); ++k) {
    const std::string& name = first.program[0].out[k];
    rest.inputs.push_back({name, values.tensors[k]});
    if (is_float(values.tensors[k].dtype)) rest.wrt.push_back(name);
    if (!c.vmap.empty()) rest.vmap.emplace_back(name, 0);
  }
  drop_unused(rest);
  return rest;
}

// The case in which the users of a step take one of its arguments instead.
Case bypassed(Case c, std::size_t position, std::size_t arg) {
  const Step skipped = c.program[position];
  for (Step& step : c.program) std::ranges::replace(step.args, skipped.out[0], skipped.args[arg]);
  drop_unused(c);
  return c;
}

std::vector<Attr> simpler_values(const Attr& value) {
  std::vector<Attr> values;
  if (const auto* integer = std::get_if<std::int64_t>(&value); integer != nullptr && *integer != 0)
    values = {*integer / 2, *integer > 0 ? *integer - 1 : *integer + 1};
  if (const auto* list = std::get_if<Integers>(&value)) {
    for (std::size_t k = 0; k < list->size(); ++k) {
      for (const std::int64_t smaller : {std::int64_t{0}, (*list)[k] / 2}) {
        Integers next = *list;
        next[k] = smaller;
        values.emplace_back(std::move(next));
      }
    }
  }
  return values;
}

// Lists such as shifts and their axes go together, so all lose the same entry.
bool offer_shorter_lists(const Case& c, std::size_t step, const Offer& offer) {
  for (std::ptrdiff_t k = 0; k < Shape::max_rank; ++k) {
    Case next = c;
    for (auto [name, value] : c.program[step].attrs) {
      auto* list = std::get_if<Integers>(&value);
      if (list == nullptr || list->size() < 2 || k >= std::ssize(*list)) continue;
      list->erase(list->begin() + k);
      next.program[step].attrs.set(name, value);
    }
    if (next.program[step].attrs == c.program[step].attrs) return false;
    if (offer(std::move(next))) return true;
  }
  return false;
}

}  // namespace

bool offer_simpler_settings(const Case& c, const Offer& offer) {
  for (int item = 0; !c.vmap.empty() && item < std::min(batch_size(c), 4); ++item) {
    if (offer(slice_of(c, item))) return true;
  }
  if (c.batched_directions && offer(edited(c, [](Case& next) { next.batched_directions = false; })))
    return true;
  if (c.compiled && offer(uncompiled(c))) return true;
  if (!c.compiler.empty() && offer(edited(c, [](Case& next) { next.compiler.clear(); })))
    return true;
  if (c.direction_layout != Layout::contiguous &&
      offer(edited(c, [](Case& next) { next.direction_layout = Layout::contiguous; })))
    return true;
  for (std::size_t k = 0; k < c.inputs.size(); ++k) {
    if (c.inputs[k].layout != Layout::contiguous &&
        offer(edited(c, [k](Case& next) { next.inputs[k].layout = Layout::contiguous; }))) {
      return true;
    }
  }
  for (std::ptrdiff_t k = 0; c.wrt.size() > 1 && k < std::ssize(c.wrt); ++k) {
    if (offer(edited(c, [k](Case& next) { next.wrt.erase(next.wrt.begin() + k); }))) return true;
  }
  for (const DType wider : {DType::f64, DType::f32}) {
    Case next = c;
    for (Input& input : next.inputs) {
      if (input.tensor.dtype < wider) input.tensor.dtype = wider;
    }
    if (offer(std::move(next))) return true;
  }
  return false;
}

bool offer_shorter_programs(Target& target, const Case& c, const Offer& offer) {
  if (c.program[0].op == call_op) return false;
  const Case pruned = edited(c, drop_unused);
  if ((pruned.program.size() < c.program.size() || pruned.inputs.size() < c.inputs.size()) &&
      offer(pruned))
    return true;
  for (const Step& step : c.program) {
    for (const std::string& name : step.out) {
      if (c.result_names() == std::vector{name}) continue;
      Case next = c;
      next.outputs = {name};
      drop_unused(next);
      if (next.program.back().out == next.outputs) next.outputs.clear();
      if ((next.program.size() < c.program.size() || c.result_names().size() > 1) &&
          offer(std::move(next)))
        return true;
    }
  }
  if (c.program.size() == 1) return false;
  if (auto rest = without_first_step(target, c); rest && !rest->program.empty()) {
    if (offer(*rest)) return true;
    // The step may have made a constant.
    for (const std::string& name : c.program[0].out) std::erase(rest->wrt, name);
    if (offer(*rest)) return true;
  }
  for (std::size_t position = 0; position + 1 < c.program.size(); ++position) {
    for (std::size_t arg = 0; arg < c.program[position].args.size(); ++arg) {
      Case next = bypassed(c, position, arg);
      if (next.program.size() < c.program.size() && offer(std::move(next))) return true;
    }
  }
  return false;
}

bool offer_simpler_attributes(const Case& c, const Offer& offer) {
  for (std::size_t k = 0; k < c.program.size(); ++k) {
    const Step& step = c.program[k];
    for (const Attrs::Entry& entry : step.attrs) {
      if (offer(edited(c, [&](Case& next) { next.program[k].attrs.erase(entry.first); })))
        return true;
      for (const Attr& value : simpler_values(entry.second)) {
        if (offer(edited(c, [&](Case& next) { next.program[k].attrs.set(entry.first, value); })))
          return true;
      }
    }
    if (offer_shorter_lists(c, k, offer)) return true;
    // The last argument may be optional.
    if (step.op != call_op && step.args.size() > 1 && offer(edited(c, [k](Case& next) {
          next.program[k].args.pop_back();
          drop_unused(next);
        }))) {
      return true;
    }
  }
  return false;
}

}  // namespace jacfuzz
