#include "case/case_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/cut.h"
#include "case/field.h"
#include "case/limits.h"
#include "case/validate.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

Json program_to_json(const std::vector<Step>& program) {
  Json steps = Json::array();
  for (const Step& step : program) {
    Json json = {{"out", step.out.size() == 1 ? Json(step.out[0]) : Json(step.out)},
                 {"op", step.op},
                 {"args", step.args}};
    if (!step.attrs.empty()) json["attrs"] = attrs_to_json(step.attrs);
    for (const Body& body : step.bodies) {
      Json entry = {{"params", body.params}, {"program", program_to_json(body.program)}};
      if (!body.outputs.empty()) entry["outputs"] = body.outputs;
      json["bodies"].push_back(std::move(entry));
    }
    steps.push_back(std::move(json));
  }
  return steps;
}

std::vector<std::string> read_outputs(const Field& parent) {
  const std::optional<Field> field = parent.find("outputs");
  if (!field) return {};
  std::vector<std::string> outputs = field->names();
  if (outputs.empty()) field->fail("is empty; leave it out to take the last step's results");
  return outputs;
}

std::vector<Step> read_program(const Field& field);

Body read_body(const Field& field) {
  field.allow_only({"params", "program", "outputs", "note"});
  return {field.at("params").names(), read_program(field.at("program")), read_outputs(field)};
}

std::vector<Step> read_program(const Field& field) {
  if (field.json().is_array() && field.json().size() > max_case_steps) {
    field.fail("more steps than the limit of " + std::to_string(max_case_steps));
  }
  std::vector<Step> program;
  for (const Field& item : field.items(max_case_steps)) {
    item.allow_only({"out", "op", "args", "attrs", "bodies", "note"});
    Step step{item.at("out").names(), item.at("op").text(), item.at("args").names()};
    if (const auto attrs = item.find("attrs")) {
      step.attrs = attrs_from_json(attrs->json(), attrs->place());
    }
    if (const auto bodies = item.find("bodies")) {
      for (const Field& body : bodies->items(max_list_length))
        step.bodies.push_back(read_body(body));
    }
    program.push_back(std::move(step));
  }
  return program;
}

void read_vmap(const Field& field, Case& c) {
  for (const auto& [name, value] : field.members(max_case_inputs)) {
    if (value.json().is_null()) continue;
    auto axis = static_cast<int>(value.integer(-Shape::max_rank, Shape::max_rank));
    const Input* input = c.find_input(name);
    // An axis that is out of range stays as it was written, for the error message.
    if (input != nullptr && axis < 0 && -axis <= input->tensor.shape.rank()) {
      axis += input->tensor.shape.rank();
    }
    c.vmap.emplace_back(name, axis);
  }
}

Tolerance read_tolerance(const Field& field) {
  field.allow_only({"relative", "absolute"});
  const auto part = [&](const char* name) {
    const std::optional<Field> value = field.find(name);
    return value ? number_from_json(value->json(), value->place()) : 0.0;
  };
  return {part("relative"), part("absolute")};
}

void read_options(const Field& root, Case& c) {
  if (const auto wrt = root.find("wrt")) {
    c.wrt = wrt->names();
  } else {
    for (const Input& input : c.inputs) {
      if (is_float(input.tensor.dtype)) c.wrt.push_back(input.name);
    }
  }
  if (const auto note = root.find("note")) c.note = note->text();
  if (const auto order = root.find("order"))
    c.order = static_cast<int>(order->integer(1, max_order));
  if (const auto vmap = root.find("vmap")) read_vmap(*vmap, c);
  if (const auto batched = root.find("batched_seeds")) c.batched_directions = batched->flag();
  if (const auto compiled = root.find("compiled")) {
    const bool named = compiled->json().is_string();
    c.compiled = named || compiled->flag();
    if (named) c.compiler = compiled->text();
  }
  if (const auto seed = root.find("probe_seed")) {
    c.probe_seed = static_cast<std::uint32_t>(seed->integer(0, UINT32_MAX));
  }
  if (const auto layout = root.find("seed_layout")) c.direction_layout = read_layout(*layout);
  if (const auto tolerance = root.find("tolerance")) c.tolerance = read_tolerance(*tolerance);
  if (const auto cut = root.find("cut")) c.cut = read_cut(*cut, sample_count(c));
}

}  // namespace

void check_format(const Field& root) {
  const std::optional<Field> field = root.find("format");
  if (!field) return;
  const std::int64_t format = field->integer();
  if (format < 1) field->expected(std::to_string(case_format));
  if (format > case_format) {
    field->fail(std::to_string(format) + " is newer than this jacfuzz reads (" +
                std::to_string(case_format) + "); upgrade jacfuzz");
  }
}

Json case_to_json(const Case& c) {
  Json json = {{"format", case_format}};
  if (!c.note.empty()) json["note"] = c.note;
  Json inputs = Json::array();
  for (const Input& input : c.inputs) inputs.push_back(input_to_json(input));
  json["inputs"] = std::move(inputs);
  json["program"] = program_to_json(c.program);
  if (!c.outputs.empty()) json["outputs"] = c.outputs;
  json["wrt"] = c.wrt;
  if (c.order != 1) json["order"] = c.order;
  for (const auto& [name, axis] : c.vmap) json["vmap"][name] = axis;
  if (c.batched_directions) json["batched_seeds"] = true;
  if (c.compiled) json["compiled"] = c.compiler.empty() ? Json(true) : Json(c.compiler);
  if (c.probe_seed != 0) json["probe_seed"] = c.probe_seed;
  if (c.direction_layout != Layout::contiguous)
    json["seed_layout"] = layout_to_json(c.direction_layout);
  if (c.tolerance.relative != 0) json["tolerance"]["relative"] = c.tolerance.relative;
  if (c.tolerance.absolute != 0) json["tolerance"]["absolute"] = c.tolerance.absolute;
  if (c.cut) json["cut"] = cut_to_json(*c.cut);
  return json;
}

Case case_from_json(const Json& json, const std::string& place) {
  const Field root(json, place);
  if (!json.is_object()) root.expected(R"(a case, which is an object with "inputs" and "program")");
  // First, since a newer format may have fields that this one lacks.
  check_format(root);
  root.allow_only({"format", "note", "inputs", "program", "outputs", "wrt", "order", "vmap",
                   "batched_seeds", "compiled", "probe_seed", "seed_layout", "tolerance", "cut",
                   "$schema"});
  Case c;
  std::int64_t elements = 0;
  for (const Field& input : root.at("inputs").items(max_case_inputs)) {
    elements += c.inputs.emplace_back(read_input(input)).tensor.shape.size();
    // At once, since a few recipes could fill the memory.
    if (elements > max_case_elements)
      root.at("inputs").fail("more elements than the limit of " +
                             std::to_string(max_case_elements));
  }
  c.program = read_program(root.at("program"));
  c.outputs = read_outputs(root);
  read_options(root, c);
  try {
    check_structure(c);
  } catch (const BadInput& error) {
    throw BadInput((place.empty() ? "" : place + ".") + error.what());
  }
  return c;
}

}  // namespace jacfuzz
