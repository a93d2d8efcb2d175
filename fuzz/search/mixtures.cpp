#include "search/mixtures.h"

#include <algorithm>

#include "oracle/probe/subject.h"

namespace jacfuzz {
namespace {

constexpr int ordinary_length = 3;

// The call with all those inputs in f64 that its signature lets be floats.
Case promoted(Case c, const Generator& generator) {
  for (Input& input : c.inputs) {
    const DType own = std::exchange(input.tensor.dtype, DType::f64);
    if (!is_float(own) && !generator.admits(c)) input.tensor.dtype = own;
  }
  return c;
}

bool is_mixed(const Case& c, const Case& wide) {
  std::optional<DType> first;
  for (std::size_t k = 0; k < c.inputs.size(); ++k) {
    const DType own = c.inputs[k].tensor.dtype;
    if (!is_float(wide.inputs[k].tensor.dtype)) continue;
    if (first.value_or(own) != own) return true;
    first = own;
  }
  return false;
}

bool promotes(Target& target, const Case& c, const Case& wide) {
  const auto mixed = target.bind(c);
  const Status status = mixed->values().status;
  // A crash is a finding in any case.
  if (status != Status::ok) return status == Status::crashed;
  const Subject subject(*mixed, c);
  const auto plain = target.bind(wide);
  if (plain->values().status != Status::ok || !subject.is_finite()) return true;
  return !subject.values_differ(subject.value(), Subject(*plain, wide).value(), subject.dtype());
}

}  // namespace

bool Mixtures::is_an_accident(Target& target, const Generator& generator, const Case& c) {
  const auto differs = [&](const Input& x) { return x.tensor.dtype != c.inputs[0].tensor.dtype; };
  const std::size_t sizes =
      std::ranges::any_of(c.inputs, differs) ? generator.sizes_of(c).size() : 0;
  if (sizes == 0 || c.wrt.empty() || !is_mixed(c, promoted(c, generator))) return false;
  std::string key = c.program[0].op;
  for (const Input& input : c.inputs) key += name(input.tensor.dtype);
  const auto [known, is_new] = accidents_.try_emplace(key);
  if (!is_new) return known->second;
  Case ordinary = c;
  for (std::size_t k = 0; k < sizes; ++k)
    ordinary = generator.resized(ordinary, k, ordinary_length).value_or(ordinary);
  const Case wide = promoted(ordinary, generator);
  // If even the promoted call fails at these sizes, they show nothing.
  return known->second =
             target.bind(wide)->values().status == Status::ok && !promotes(target, ordinary, wide);
}

}  // namespace jacfuzz
