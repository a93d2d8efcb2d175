// The op interface: an op's value, derivative rules and random inputs stand together in one Op.
#pragma once

#include <deque>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jacfuzz/draw.h"
#include "jacfuzz/graph.h"

namespace jacfuzz {

// One use of an op, as its rules see it.
struct Call {
  Arrays args;
  const Attrs& attrs;
  const std::vector<ArrayFunction>& bodies;
  const void* state;
  Arrays results;  // Empty while `value` runs.
  // In a vjp, bit i says that argument i needs a cotangent. Computing others is harmless.
  std::uint64_t wanted = ~std::uint64_t{0};

  Array operator[](int i) const { return args[i]; }
  Array result() const { return results[0]; }
  bool wants(int i) const { return i >= 64 || ((wanted >> static_cast<unsigned>(i)) & 1U) != 0; }
};

// A jvp maps a tangent per argument to one per result; a vjp maps a cotangent per result to one
// per argument. Null or missing entries are zero, and at least one of those given is not null.
using DerivativeRule = std::function<Arrays(const Call&, const Arrays&)>;

// What a sub-program takes and gives: the op's float arguments, to the like or to one bool.
enum class BodyKind : std::uint8_t { map, predicate };

struct Op {
  std::string name;
  // "bias?" is optional, and "arrays..." takes one or more.
  std::vector<std::string> args;
  std::vector<std::string> attrs;
  std::vector<BodyKind> bodies;

  // A random valid call. The fuzzer needs nothing else to generate the op.
  std::function<Sample(Draw&)> draw;

  // Computes in DType::extended, for an op whose intermediates need more range than its results.
  bool extended = false;
  // Promotes and broadcasts the arguments. The engine differentiates this part.
  std::function<void(Arrays&)> prepare;
  // Checks the arguments, with `require`, and builds the results from kernels or other ops.
  std::function<Arrays(const Call&)> value;

  // Give both rules or neither. Without them, the ops that `value` calls are differentiated.
  DerivativeRule jvp;
  DerivativeRule vjp;
  // Arguments flagged in the list, and all results, have the batch on axis 0. Without this rule the
  // engine loops the kernels over the batch, and maps both derivative rules.
  std::function<Arrays(const Call&, const std::vector<bool>& batched)> batch;

  std::source_location where = std::source_location::current();
};

// The rule of an op whose derivative is zero wherever it exists.
inline Arrays no_derivative(const Call& /*call*/, const Arrays& /*directions*/) { return {}; }

// Calls an op. Throws BadInput if the arguments do not suit it.
Arrays apply(const Op& op, Arrays args, Attrs attrs = {}, std::vector<ArrayFunction> bodies = {});

// The ops that cases can name.
class Catalogue {
 public:
  struct Entry {
    const Op* op;
    std::string family;
  };

  // The op must outlive the catalogue. Throws BadInput if it is incomplete or its name is taken.
  void add(std::string_view family, const Op& op);
  void add(std::string_view family, std::initializer_list<const Op*> ops);
  // Null if there is none.
  const Op* find(std::string_view name) const;
  const std::vector<Entry>& entries() const { return entries_; }

  // A copy in which `changed` stands in for the op of its name, also where other ops call it.
  Catalogue with(Op changed) const;
  const Op& resolve(const Op& op) const {
    for (const auto& [original, changed] : changes_) {
      if (original == &op) return *changed;
    }
    return op;
  }

 private:
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, const Op*> by_name_;
  std::vector<std::pair<const Op*, std::shared_ptr<const Op>>> changes_;
};

}  // namespace jacfuzz
