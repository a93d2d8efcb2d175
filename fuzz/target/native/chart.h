// The coordinates in which a C++ function is differentiated.
//
// An argument with a plus, or in a set, stays a constant of its case. An input of zeros, its
// tangent, is differentiated in its place. Steps are taken from the first point of a query, and
// results are measured from the value there, so that a rule and its differences share one chart at
// every point.
#pragma once

#include <span>

#include "case/case.h"
#include "jacfuzz/black_box.h"

namespace jacfuzz {

// Gives each differentiated argument that needs one its tangent.
Case with_tangents(const BlackBox& f, Case c);
Case without_tangents(const Case& c);

class Chart {
 public:
  // A float argument.
  struct Variable {
    int argument;
    std::string name;
    Tensor tangent;      // Zeros, shaped as the rules take it.
    bool by_columns;     // A Jacobian counts its elements column by column.
    int first = -1;      // Its position in the case's point, or -1 for a constant.
    bool moves = false;  // Its coordinates are those of a step, and not its own elements.
    Set set = Set::any;  // If it has no plus, its rules are those of the space around this.

    int size() const { return tangent.shape.size(); }
  };

  // Throws BadInput if the case does not fit the function.
  Chart(const BlackBox& f, const Case& c);

  const Tensors& arguments() const { return args_; }
  const std::vector<Variable>& variables() const { return variables_; }

  // From the arguments at one point, to those at another.
  Tensors moved(Tensors args, std::span<const double> from, std::span<const double> to) const;
  // Drops the part of a variable's tangent, or cotangent, that leaves its set.
  static void keep_along(const Variable& variable, const Tensors& args, std::span<double> tangent,
                         bool is_cotangent);

  bool measures_results() const { return !f_.minus.empty(); }
  Tensors measured(Tensors results, const Tensors& at) const;

 private:
  const BlackBox& f_;
  Tensors args_;
  std::vector<Variable> variables_;
};

}  // namespace jacfuzz
