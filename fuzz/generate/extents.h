// The values of a signature's named sizes and groups of axes: drawn, or read back from shapes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "generate/signature.h"

namespace jacfuzz {

struct Extents {
  std::vector<int> sizes;
  std::vector<Shape> groups;
};

// The shape of a tensor before any axis is left to broadcasting.
Shape full_shape(const Signature::Parameter& tensor, const Extents& extents);
Shape draw_shape(const Signature::Parameter& tensor, const Extents& extents, Draw& d);

class ExtentSpace {
 public:
  // The signature must outlive this. Throws BadInput if no sizes fit `most_elements`.
  ExtentSpace(const Signature& signature, int min_size, int most_elements);

  Extents draw(Draw& d, bool with_zeros) const;
  // Every axis about this long, with no batch. Empty if that does not fit.
  std::optional<Extents> even(int length) const;
  Extents powers_of_two(Random& random) const;
  // The groups count on from the sizes, and each stands for its last axis. Empty if no value up to
  // `length` fits.
  std::optional<Extents> with_size(Extents extents, std::size_t size, int length) const;
  // Shortens axes at random until the tensors have about so many elements together.
  void shrink(Extents& extents, int elements, Random& random) const;
  // The first extents that give these shapes and that `accept` takes. There is a shape for each
  // parameter, which is absent for an option and for a tensor that is left out.
  std::optional<Extents> match(const std::vector<std::optional<Shape>>& shapes,
                               const std::function<bool(const Extents&)>& accept) const;

 private:
  class Matcher;

  bool fits(const Extents& extents) const;
  double elements(const Extents& extents) const;
  void find_floors();
  // The nearest that its limits allow, from below where there is one.
  int allowed(std::size_t size, int length) const;

  const Signature& signature_;
  int min_size_;
  int most_elements_;
  // For each size. One that an option states, such as the width of a kernel, is never 0, and nor
  // is one that only lengthens an axis.
  std::vector<int> least_;
  Extents floors_;
};

}  // namespace jacfuzz
