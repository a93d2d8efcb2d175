// Runs a traced graph.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "jacfuzz/big_float.h"
#include "jacfuzz/graph.h"

namespace jacfuzz {

// The data of one input. Lane k starts at data + k * lane_stride; with stride 0 all lanes share it.
template <class T>
struct Binding {
  Array input;
  const T* data;
  std::ptrdiff_t lane_stride = 0;
};

// What the values of a run were like.
struct RunProfile {
  double smallest = 1;  // Of the finite, non-zero magnitudes and 1.
  double largest = 1;
  double largest_saturating_operand = 0;
};

struct RunOptions {
  int lanes = 1;
  // Rounds each float result to its dtype. Otherwise all floats have the scalar's precision.
  bool round = true;
  // The lanes are a finite-difference pass around lane 0, whose held values they all share.
  bool hold = false;
  // Lets extended arrays overflow, which saves time where a non-finite result does no harm.
  bool doubles_only = false;
  RunProfile* profile = nullptr;
  // In doubles: may change each float input and result.
  const std::function<void(std::span<double>)>* after_each_op = nullptr;
};

// Fills `results` with a row per lane: the elements of all outputs, one output after another.
void evaluate(const Arrays& outputs, std::span<const Binding<double>> inputs,
              const RunOptions& options, std::span<double> results);
void evaluate(const Arrays& outputs, std::span<const Binding<math::BigFloat>> inputs,
              const RunOptions& options, std::span<math::BigFloat> results);

// One lane, as tensors.
std::vector<Tensor> evaluate(const Arrays& outputs, std::span<const Binding<double>> inputs = {},
                             const RunOptions& options = {});

int total_size(const Arrays& arrays);

// The largest binary exponent, of either sign, among the magnitudes in `profile`.
int exponent_span(const RunProfile& profile);

}  // namespace jacfuzz
