// The values that one kind of argument may hold. Each file in domains/ adds a kind: it defines a
// subclass, and a function read_FILENAME that takes the kind's clause from a signature.
#pragma once

#include "case/case.h"
#include "generate/signature.h"

namespace jacfuzz {

// What a tensor's values depend on within one call.
struct Setting {
  const Signature::Parameter& parameter;
  Domain range;
  const Tensor* partner = nullptr;
  double partner_filler = 0;
};

// This one is plain numbers within the parameter's range.
class ArgumentDomain {
 public:
  virtual ~ArgumentDomain() = default;

  // A member, which is now and then one of the hard points. The dtype decides what is drawn, so a
  // float parameter can be given integers.
  virtual Tensor draw(const Setting& setting, DType dtype, const Shape& shape, Draw& d) const;
  // Moves a tensor to a member nearby, after a mutation or after the minimiser has shortened it.
  // A member stays as it is.
  virtual void repair(const Setting& /*setting*/, Tensor& /*tensor*/) const {}
  virtual bool contains(const Setting& setting, const Tensor& tensor) const;
  // Whether any member has this shape.
  virtual bool has_room(const Domain& /*range*/, const Shape& /*shape*/) const { return true; }

  std::string partner;           // An integer or bool parameter that this one is drawn with.
  std::optional<double> filler;  // A value that may stand outside the range.
  Set set = Set::any;            // Beside an example, finite differences keep to it.
};

// What follows a tensor's range in a signature.
class Clause {
 public:
  virtual ~Clause() = default;
  virtual bool accept_word(std::string_view text) = 0;
  virtual std::string word(const std::string& expected) = 0;
  virtual double whole_number() = 0;
  // Throws BadInput with the clause's column unless the condition holds.
  virtual void require(bool condition, const std::string& cause) const = 0;
};

// Null if the clause is of no known kind.
std::shared_ptr<ArgumentDomain> read_domain(Clause& clause, Signature::Parameter& p);

// Whether the last `count` entries of a shape, before any axis of complex parts, are single axes.
bool ends_with_axes(const Signature::Parameter& p, std::size_t count);

// The rows along the last axis.
std::vector<std::span<double>> rows_of(Tensor& tensor);

// Gives the input new plain values of this shape, from a recipe where it can. It keeps its dtype,
// and its recipe's seed and sign. False if its kind is too costly to draw at this size.
bool refill(Input& input, const Setting& setting, const Shape& shape);

// Makes singular matrices and repeated eigenvalues, which independent entries almost never give.
void plant_degenerate_matrices(Tensor& tensor, bool complex, Draw& d);
// Gives most rotation vectors along the last axis no angle, a small one, or about a half turn.
void plant_hard_turns(Tensor& tensor, const Domain& range, Draw& d);
// 0, 1 or 2, for an element below, on or above the diagonal of its matrix.
int band_of(int position, const Shape& shape);

}  // namespace jacfuzz
