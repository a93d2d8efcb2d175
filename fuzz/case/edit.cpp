#include "case/edit.h"

#include <algorithm>
#include <set>

namespace jacfuzz {

std::vector<std::size_t> live_steps(const Case& c) {
  std::set<std::string_view> needed(c.result_names().begin(), c.result_names().end());
  std::vector<std::size_t> live;
  for (std::size_t k = c.program.size(); k-- > 0;) {
    const Step& step = c.program[k];
    if (std::ranges::none_of(step.out,
                             [&](const std::string& name) { return needed.contains(name); }))
      continue;
    needed.insert(step.args.begin(), step.args.end());
    live.push_back(k);
  }
  std::ranges::reverse(live);
  return live;
}

void drop_unused(Case& c) {
  std::set<std::string> used(c.result_names().begin(), c.result_names().end());
  std::vector<Step> program;
  for (const std::size_t k : live_steps(c)) {
    used.insert(c.program[k].args.begin(), c.program[k].args.end());
    program.push_back(std::move(c.program[k]));
  }
  c.program = std::move(program);
  std::erase_if(c.inputs, [&](const Input& input) { return !used.contains(input.name); });
  std::erase_if(c.wrt, [&](const std::string& name) { return !used.contains(name); });
  std::erase_if(c.vmap, [&](const auto& mapped) { return !used.contains(mapped.first); });
}

Case uncompiled(Case c) {
  c.compiled = false;
  c.compiler.clear();
  return c;
}

Case widened(Case c) {
  for (Input& input : c.inputs) {
    if (is_float(input.tensor.dtype)) input.tensor.dtype = DType::f64;
  }
  return c;
}

}  // namespace jacfuzz
