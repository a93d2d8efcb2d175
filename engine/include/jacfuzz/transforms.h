// The function transforms. They nest in any order.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "jacfuzz/op.h"

namespace jacfuzz {

struct Derived {
  Arrays values;
  Arrays derivatives;  // Zeros where nothing is connected.
};

// A null tangent or cotangent is zero. A direction of the wrong shape throws BadInput.
Derived jvp(const ArrayFunction& f, const Arrays& primals, const Arrays& tangents);
Derived vjp(const ArrayFunction& f, const Arrays& primals, const Arrays& cotangents);

// The two modes on arrays that are traced already, from `inputs` to `outputs`. Results may be null.
Arrays push_forward(const Arrays& inputs, const Arrays& outputs, const Arrays& tangents);
Arrays pull_back(const Arrays& inputs, const Arrays& outputs, const Arrays& cotangents);

// Maps f over the given axis of each argument that has one, and stacks the results on axis 0.
using MappedAxes = std::vector<std::optional<int>>;
Arrays vmap(const ArrayFunction& f, const Arrays& args, const MappedAxes& axes);

// Calls f, with these rules as its derivatives. All that f depends on must be among `args`.
Arrays custom_gradient(ArrayFunction f, DerivativeRule jvp, DerivativeRule vjp, const Arrays& args);

// Runs host code on the flat operands. The engine cannot see inside, and takes the derivative to
// be zero unless a custom gradient says otherwise.
using HostFunction =
    std::function<void(std::span<const std::span<const double>> in, std::span<double> out)>;
Array host_callback(HostFunction function, DType dtype, const Shape& shape, const Arrays& args);

}  // namespace jacfuzz
