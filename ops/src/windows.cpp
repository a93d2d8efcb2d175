#include "windows.h"

#include "jacfuzz/linear.h"

namespace jacfuzz {
namespace {

Shape filled(int rank, int size) {
  Shape shape;
  while (shape.rank() < rank) shape.push_back(size);
  return shape;
}

void pad_by_name(Slide& slide, const std::string& name) {
  if (name == "valid") return;
  require(name == "same", R"(padding must be "valid", "same" or numbers)");
  require(slide.stride == 1, R"(padding "same" needs a stride of 1)");
  require(slide.extent() <= Graph::max_elements, "the dilated kernel is too large");
  const auto total = static_cast<int>(slide.extent() - 1);
  slide.before = total / 2;
  slide.after = total - slide.before;
}

// The flat position of a tap of a window among the sliding axes, or -1 in the padding.
int position(const Slides& slides, const Shape& counts, int window, int tap) {
  int flat = 0;
  int stride = 1;
  for (int axis = counts.rank() - 1; axis >= 0; --axis) {
    const Slide& slide = slides[axis];
    const std::int64_t place = slide.place(window % counts[axis], tap % slide.taps);
    if (place < 0 || place >= slide.length) return -1;
    flat += static_cast<int>(place) * stride;
    stride *= slide.length;
    window /= counts[axis];
    tap /= slide.taps;
  }
  return flat;
}

}  // namespace

int Slide::count() const {
  const std::int64_t room = std::int64_t{length} + before + after - extent();
  const std::int64_t reach = ceil_mode ? room + stride - 1 : room;
  require(reach >= 0, "the kernel is larger than the padded input");
  const auto last = static_cast<int>(reach / stride);
  // No window starts in the padding at the end.
  return ceil_mode && place(last, 0) >= length ? last : last + 1;
}

Shape per_axis(const Attrs& attrs, std::string_view name, const Shape& fallback, int least) {
  if (!attrs.has(name)) return fallback;
  const Shape given = attrs.shape(name);
  if ((given.rank() != 1 && given.rank() != fallback.rank()) || std::ranges::min(given) < least) {
    throw BadInput("attribute \"" + std::string(name) + "\" must be one number or one per axis, " +
                   "and at least " + std::to_string(least));
  }
  return given.rank() == 1 ? filled(fallback.rank(), given[0]) : given;
}

Slides read_slides(Array x, const Shape& taps, const Shape& default_stride, const Attrs& attrs) {
  const int rank = taps.rank();
  const Attr* padding = attrs.find("padding");
  const std::string* named = padding != nullptr ? std::get_if<std::string>(padding) : nullptr;
  const Shape stride = per_axis(attrs, "stride", default_stride, 1);
  const Shape dilation = per_axis(attrs, "dilation", filled(rank, 1), 1);
  const Shape pads =
      named != nullptr ? filled(rank, 0) : per_axis(attrs, "padding", filled(rank, 0), 0);
  Slides slides;
  for (int axis = 0; axis < rank; ++axis) {
    Slide slide{x.shape()[x.rank() - rank + axis],
                taps[axis],
                stride[axis],
                dilation[axis],
                pads[axis],
                pads[axis],
                attrs.flag("ceil_mode", false)};
    require(slide.length > 0 && slide.taps > 0, "a sliding axis of x or of the kernel is empty");
    if (named != nullptr) pad_by_name(slide, *named);
    slides.push_back(slide);
  }
  return slides;
}

Shape window_counts(const Slides& slides) {
  Shape counts;
  for (const Slide& slide : slides) counts.push_back(slide.count());
  return counts;
}

Array windows(Array x, const Slides& slides) {
  const Shape counts = window_counts(slides);
  Shape taps;
  for (const Slide& slide : slides) taps.push_back(slide.taps);
  const int outer_rank = x.rank() - counts.rank();
  const Shape plane{counts.size(), taps.size()};
  const Shape shape = x.shape().slice(0, outer_rank) + plane;
  const std::span<int> source = x.graph().allocate_indices(shape.size());
  const int plane_size = plane.size();
  const int input_size = x.shape().slice(outer_rank, x.rank()).size();
  for (int i = 0; i < std::ssize(source); ++i) {
    if (i < plane_size) {
      source[i] = position(slides, counts, i / plane[1], i % plane[1]);
    } else {
      source[i] = source[i - plane_size] < 0 ? -1 : source[i - plane_size] + input_size;
    }
  }
  return rearrange(x, shape, source);
}

}  // namespace jacfuzz
