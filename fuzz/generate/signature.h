// Signatures, which say what a function takes: "x: float[n d], ids: int[n] in 0..3".
// docs/signatures.md describes the language.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "case/role.h"
#include "jacfuzz/draw.h"

namespace jacfuzz {

class ArgumentDomain;

struct Signature {
  // A sum of products of sizes, such as 2*g*c + k - 1.
  struct Term {
    struct Product {
      int factor = 1;
      std::vector<int> sizes;  // Indices into Signature::sizes.
      bool operator==(const Product&) const = default;
    };
    std::vector<Product> products;
    double offset = 0;
    bool whole = true;  // It is written without a decimal point.

    double value(std::span<const int> sizes) const;
    bool uses(int size) const;
    bool operator==(const Term&) const = default;
  };

  struct Range {
    Term low{.offset = Domain{}.low};  // Inclusive, like `high`.
    Term high{.offset = Domain{}.high};

    Domain domain(std::span<const int> sizes) const {
      return {low.value(sizes), high.value(sizes)};
    }
  };

  // One entry of a shape: an axis, or a group of any number of them.
  struct Axes {
    Term length;
    int group = -1;  // An index into Signature::groups; negative for one axis.
    bool broadcasts = false;
  };

  // One entry of a list of integers: a number from a range, or the sizes of a group.
  struct Item {
    Range range;
    int group = -1;
  };

  // One alternative of an option. Axes are those of the first tensor.
  struct Choice {
    enum class Kind : std::uint8_t { literal, number, list, axis, axes, permutation };
    Kind kind = Kind::literal;
    Attr literal;
    std::vector<Item> items;  // One for a number.
    int size = -1;            // For "axis of n", which is the first axis of that size.
  };

  enum class Kind : std::uint8_t { real, integer, boolean, option };

  struct Parameter {
    std::string name;
    bool optional = false;
    Kind kind = Kind::real;
    std::optional<DType> dtype;  // Absent for `float` and `int`.
    std::vector<Axes> shape;
    Range range;
    bool has_range = false;
    // The magnitudes from the first to the second are ordinary too, since an example has such.
    std::pair<double, double> example_sizes{1, 1};
    std::shared_ptr<const ArgumentDomain> domain;  // Null for an option.
    bool is_plain = true;                          // Its domain is any numbers in its range.
    bool is_paired = false;                        // It has a partner, or is one.
    Role role;  // The shape of a complex one has the axis of its two parts.
    // Its range is in terms of pi, as that of an angle or a rotation vector is.
    bool turns = false;
    // If set, a sparse matrix has entries only below, on or above its diagonal, as these say.
    std::optional<std::array<bool, 3>> bands;
    bool fixed = false;  // Neither differentiated nor mapped.
    std::vector<Choice> choices;

    bool is_tensor() const { return kind != Kind::option; }
  };

  // What a named size may be.
  struct Limits {
    int least = 0;
    int most = INT32_MAX;
    int step = 1;  // It is a multiple of this.

    bool allow(int size) const { return size >= least && size <= most && size % step == 0; }
  };

  std::vector<Parameter> parameters;
  std::vector<std::string> sizes;  // In order of first use, like `groups`.
  std::vector<std::string> groups;
  std::vector<Limits> limits;  // For each size.
};

// Throws BadInput, with the column and the cause.
Signature parse_signature(std::string_view text);
// For a function that the caller binds, which is given every tensor and nothing else.
Signature parse_signature_of_tensors(std::string_view text);
// For one that has weights, and so needs no float among its parameters.
Signature parse_signature_of_a_module(std::string_view text);

}  // namespace jacfuzz
