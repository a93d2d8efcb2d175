// Random inputs for an op, with the awkward values planted on purpose.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "jacfuzz/attrs.h"
#include "jacfuzz/random.h"
#include "jacfuzz/tensor.h"

namespace jacfuzz {

// The interval in which an operand makes sense. Its edges are drawn now and then.
struct Domain {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  // The entries depend on each other, as in a positive definite matrix.
  bool structured = false;
};
inline constexpr Domain positive{.low = 0};

struct Operand : Tensor {
  Domain domain;
};

// One valid call of an op.
struct Sample {
  std::vector<Operand> args;
  Attrs attrs;
};

// The mood of a case: all its tensors share one, so that ties and cancellations span operands.
enum class Flavour : std::uint8_t {
  ordinary,    // Around 1.
  special,     // Ordinary, with zeros, ties and domain edges.
  round,       // Small whole numbers and halves.
  saturating,  // Where exponentials overflow or flatten out.
  wide,        // Many orders of magnitude.
  extreme,     // Up to the limits of the dtype.
  // These two are never picked at random. Their signs alternate, so a few values have both.
  small,  // From 0.001 to 0.1.
  large,  // In the millions, or as near as the dtype allows.
};

class Draw : public Random {
 public:
  // Picks the flavour and the typical size.
  Draw(std::uint64_t seed, DType float_dtype);

  DType dtype;  // Of the tensors that `reals` makes.
  Flavour flavour;
  // If its rank fits, the next `shape()` is this one, so that a step can follow another.
  std::optional<Shape> preferred_shape;

  // The length of an axis: mostly 1 to 4, sometimes 0 or past a block boundary.
  int size(int min = 0);
  Shape shape(int min_rank = 0, int max_rank = 4, int min_size = 0);
  // A shape that broadcasts to `shape`; often `shape` itself.
  Shape broadcastable(const Shape& shape);
  // Counts from the end half the time.
  int axis(int rank);
  // Distinct axes in any order.
  Integers axes(int rank);

  double real(const Domain& domain = {});
  Operand reals(const Shape& shape, const Domain& domain = {});
  // Integers in [low, high]: unsorted or sorted, with repeats and gaps.
  Operand integers(const Shape& shape, int low, int high);
  // Sometimes all false or all true, as a whole or in a row.
  Operand mask(const Shape& shape);

 private:
  double any_real();
  double magnitude();

  std::vector<double> drawn_;  // The source of ties.
  bool long_axis_;             // Spent on first use, which keeps tensors small.
  double exponent_;            // Where in its range a wide or extreme case lies, in (-1, 1).
};

}  // namespace jacfuzz
