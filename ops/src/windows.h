// The sliding windows of convolution and pooling, over the last one or two axes of a tensor.
#pragma once

#include <vector>

#include "jacfuzz/op.h"

namespace jacfuzz {

// How a window slides along one axis.
struct Slide {
  int length = 0;  // Of the axis, without padding.
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;  // The padding.
  int after = 0;
  bool ceil_mode = false;  // Keeps a last window that overhangs the padding.

  std::int64_t extent() const { return std::int64_t{taps - 1} * dilation + 1; }
  // The number of windows. Throws BadInput if there is none.
  int count() const;
  // Where a tap of a window lies on the axis: outside [0, length) in the padding.
  std::int64_t place(int window, int tap) const {
    return std::int64_t{window} * stride + std::int64_t{tap} * dilation - before;
  }
};
using Slides = std::vector<Slide>;

// An attribute that is one number for all axes or one for each, of at least `least`.
Shape per_axis(const Attrs& attrs, std::string_view name, const Shape& fallback, int least);
// Reads stride, dilation, padding and ceil_mode. The padding may also be "valid" or "same".
Slides read_slides(Array x, const Shape& taps, const Shape& default_stride, const Attrs& attrs);
// The shape of the grid of windows.
Shape window_counts(const Slides& slides);
// Replaces the sliding axes of x by two: the window, and the tap within it. Padding is 0.
Array windows(Array x, const Slides& slides);

}  // namespace jacfuzz
