// Says in words what a mistake in a tensor looks like.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

// Sentences without their stops, such as "Only the last row of dx is wrong". The three lists are
// the tensor's elements, of which some are off by more than `allowed`.
std::vector<std::string> describe_mistake(const std::string& name, const Shape& shape,
                                          std::span<const double> got,
                                          std::span<const double> truth,
                                          std::span<const double> allowed);

// A factor that is nearer to 1 than this explains nothing.
inline constexpr double least_notable_change = 0.01;
// Such as "has the wrong sign".
std::string as_a_factor(double factor);

}  // namespace jacfuzz
