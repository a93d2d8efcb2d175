// A case: a small program with its inputs, and all else that its check depends on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "case/recipe.h"
#include "case/role.h"
#include "jacfuzz/attrs.h"
#include "jacfuzz/tensor.h"

namespace jacfuzz {

inline constexpr int max_order = 3;
// The op that stands for a function which the caller binds.
inline constexpr std::string_view call_op = "call";

// How a target that has strides lays a tensor out in memory. The values are the same.
enum class Layout : std::uint8_t {
  contiguous,
  transposed,  // Column-major.
  strided,     // Every other element of a larger buffer, from an offset.
};

struct Input {
  std::string name;
  Tensor tensor;
  Layout layout = Layout::contiguous;
  std::optional<Recipe> recipe;  // What the data came from. An edit may have outdated it.
  Role role;
};

inline std::string tangent_name(const std::string& input) { return "delta " + input; }

// A tensor that is too large for a case stays with the caller. Such an input holds a few numbers
// that each move many of its elements, or none if it is a constant.
inline constexpr std::string_view folded_suffix = " (folded)";
inline bool is_folded(const Input& input) { return input.name.ends_with(folded_suffix); }

struct Step;

// A sub-program of a control-flow step. It sees its parameters and nothing else.
struct Body {
  std::vector<std::string> params;
  std::vector<Step> program;
  std::vector<std::string> outputs;  // Empty for the last step's results.
};

struct Step {
  std::vector<std::string> out;
  std::string op;
  std::vector<std::string> args;
  Attrs attrs;
  std::vector<Body> bodies;
};

// A mismatch that the user accepts: |derivative - reference| <= absolute + relative * |reference|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// How the samples, which lie along the first axis of every argument, are cut into micro-batches.
struct Cut {
  std::vector<int> sizes;  // Of the micro-batches, in order.
  int ranks = 1;
  // Every rank gets all the micro-batches. Otherwise each gets an equal share of them, in order.
  bool replicated = false;

  int shards() const { return replicated ? 1 : ranks; }
  int parts() const { return static_cast<int>(sizes.size()); }
  int parts_of_a_rank() const { return parts() / shards(); }
  bool is_even() const { return std::ranges::count(sizes, sizes[0]) == parts(); }
  bool operator==(const Cut&) const = default;
};

struct Case {
  std::string note;
  std::vector<Input> inputs;
  std::vector<Step> program;
  std::vector<std::string> outputs;  // Empty for the last step's results.
  std::vector<std::string> wrt;      // Explicit: readers fill in the default.
  int order = 1;
  std::vector<std::pair<std::string, int>> vmap;  // An input's name and its axis, from 0.
  // Also sends all tangents, and all cotangents, through the target's vmap at once.
  bool batched_directions = false;
  // Takes the derivatives of the compiled function, and holds them against the eager one.
  bool compiled = false;
  std::string compiler;                          // One of the target's. Empty for its first.
  std::uint32_t probe_seed = 0;                  // Of the random tangents and cotangents.
  Layout direction_layout = Layout::contiguous;  // Of every tangent and cotangent.
  Tolerance tolerance;
  // If set, the function is a training step, whose results are the gradients of its weights.
  std::optional<Cut> cut;

  // Null if no input has this name.
  const Input* find_input(std::string_view name) const;
  Input* find_input(std::string_view name);
  // Itself, or through its tangent.
  bool is_differentiated(const Input& input) const;
  std::optional<int> mapped_axis(std::string_view name) const;
  const std::vector<std::string>& result_names() const {
    return outputs.empty() ? program.back().out : outputs;
  }
  // The elements of the `wrt` inputs, one input after another.
  std::vector<double> point() const;
  std::size_t point_size() const;
  // Rounds to each input's dtype.
  void set_point(std::span<const double> point);
  // Every op that the case names, in bodies too, once each.
  std::vector<std::string> ops() const;
};

inline bool has_a_folded_argument(const Case& c) {
  return std::ranges::any_of(c.inputs,
                             [](const Input& x) { return is_folded(x) && !x.role.weight; });
}

}  // namespace jacfuzz
