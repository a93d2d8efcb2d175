// What is left of a generated program has stray names, such as an input called y3.
#include <algorithm>
#include <map>

#include "minimise/candidates.h"

namespace jacfuzz {

Case with_plain_names(Case c) {
  const auto has_signature = [](const Step& step) {
    return step.op == call_op || step.op.find('.') != std::string::npos;
  };
  if (std::ranges::any_of(c.program, has_signature)) return c;

  std::map<std::string, std::string> renamed;
  std::map<std::string, int> uses;
  const auto define = [&](std::string& name, const std::string& stem) {
    const int use = uses[stem]++;
    name = renamed[name] = use == 0 ? stem : stem + std::to_string(use);
  };
  const auto follow = [&](std::string& name) { name = renamed.at(name); };
  for (Input& input : c.inputs) {
    const DType dtype = input.tensor.dtype;
    define(input.name, is_float(dtype) ? "x" : is_integer(dtype) ? "i" : "mask");
  }
  for (Step& step : c.program) {
    std::ranges::for_each(step.args, follow);
    for (std::string& name : step.out) define(name, "y");
  }
  std::ranges::for_each(c.outputs, follow);
  std::ranges::for_each(c.wrt, follow);
  for (auto& [name, axis] : c.vmap) follow(name);
  return c;
}

}  // namespace jacfuzz
