// Small cases for tests, and what the engine makes of them.
#pragma once

#include <string>
#include <vector>

#include "blame/diagnose.h"
#include "jacfuzz/catalogue.h"
#include "oracle/probe/claim.h"
#include "target/engine/engine_target.h"

namespace jacfuzz::on_engine {

using Numbers = std::vector<double>;

inline Tensor scalar(double x, DType dtype = DType::f64) {
  return {dtype, {}, {round_to(dtype, x)}};
}

inline Tensor vector_of(Numbers data, DType dtype = DType::f64) {
  round_to(dtype, data);
  return {dtype, {static_cast<int>(data.size())}, std::move(data)};
}

// Inputs are named x0, x1, ..., and every float one is differentiated.
inline Case program_on(const std::vector<Tensor>& inputs, std::vector<Step> program) {
  Case c{.program = std::move(program)};
  for (const Tensor& tensor : inputs) {
    c.inputs.push_back({"x" + std::to_string(c.inputs.size()), tensor});
    if (is_float(tensor.dtype)) c.wrt.push_back(c.inputs.back().name);
  }
  return c;
}

inline Case call_of(const std::string& op, const std::vector<Tensor>& args, Attrs attrs = {}) {
  Case c = program_on(args, {{{"y"}, op, {}, std::move(attrs)}});
  for (const Input& input : c.inputs) c.program[0].args.push_back(input.name);
  return c;
}

inline Target& engine() {
  static const auto target = make_engine_target(builtin_catalogue());
  return *target;
}

inline Numbers value_of(const Case& c) { return engine().bind(c)->values().tensors.at(0).data; }

// A row for each output, from the rules alone.
inline Numbers jacobian_of(const Case& c, Mode mode) {
  const auto function = engine().bind(c);
  const Subject subject(*function, c);
  const Matrix entries = claim(subject, mode, whole_block(subject)).results;
  Numbers jacobian;
  for (int i = 0; i < entries.cols; ++i) {
    for (int j = 0; j < entries.rows; ++j) jacobian.push_back(entries(j, i));
  }
  return jacobian;
}

}  // namespace jacfuzz::on_engine
