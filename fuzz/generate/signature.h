// Signatures, which say what a user's function takes: "x: float[n d], ids: int[n] in 0..3".
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jacfuzz/draw.h"

namespace jacfuzz {

struct Signature {
  // factor * size + offset, or the offset alone.
  struct Term {
    int size = -1;  // An index into `sizes`; negative for none.
    int factor = 1;
    double offset = 0;

    double value(std::span<const int> sizes) const {
      return size < 0 ? offset : static_cast<double>(factor) * sizes[size] + offset;
    }
  };

  enum class Kind : std::uint8_t { real, integer, boolean };

  struct Parameter {
    std::string name;
    Kind kind = Kind::real;
    std::optional<DType> dtype;  // Absent for `float` and `int`.
    std::vector<Term> shape;
    Term low{.offset = Domain{}.low};  // Inclusive, like `high`.
    Term high{.offset = Domain{}.high};
  };

  std::vector<Parameter> parameters;
  std::vector<std::string> sizes;  // In order of first use.
};

// Throws BadInput, with the column and the cause.
Signature parse_signature(std::string_view text);

}  // namespace jacfuzz
