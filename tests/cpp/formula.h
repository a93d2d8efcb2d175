// A black box of a few numbers, written out with its gradient.
#pragma once

#include <cfenv>
#include <functional>
#include <numeric>

#include "cases.h"

namespace jacfuzz::on_engine {

// Has one result and first derivatives. `wide` tells the function that it is to compute in f64.
class Formula final : public Target {
 public:
  using Value = std::function<double(const Numbers& x, bool wide)>;
  using Gradient = std::function<Numbers(const Numbers& x, bool wide)>;

  Formula(Value value, Gradient gradient)
      : value_(std::move(value)), gradient_(std::move(gradient)) {}

  bool refuses_f64 = false;

  TargetInfo info() const override { return {"formula"}; }
  const std::vector<OpInfo>& ops() const override { return ops_; }
  std::unique_ptr<Function> bind(const Case& c) override {
    return std::make_unique<Call>(*this, c.inputs[0].tensor);
  }
  TargetTraits traits() const override { return {.costly_calls = true}; }

 private:
  class Call final : public Function {
   public:
    Call(const Formula& formula, const Tensor& x) : formula_(formula), dtype_(x.dtype) {
      values_.tensors = {scalar(formula.value_(x.data, dtype_ == DType::f64), dtype_)};
    }

    const Values& values() override { return values_; }

    Answer evaluate(const Query& query) override {
      if (query.levels.size() > 1) return {Status::unsupported, "no higher order"};
      if (query.wide && formula_.refuses_f64) return {Status::raised, "no f64"};
      const DType dtype = query.wide ? DType::f64 : dtype_;
      Answer answer;
      std::feclearexcept(FE_OVERFLOW);
      for (int k = 0; k < query.count(); ++k) {
        Numbers result = evaluate_row(query, k, dtype);
        round_to(dtype, result);
        if (k == 0) answer.results = Matrix(query.count(), static_cast<int>(result.size()));
        std::ranges::copy(result, answer.results.row(k).begin());
      }
      answer.overflowed = std::fetestexcept(FE_OVERFLOW) != 0;
      return answer;
    }

   private:
    static Numbers row_of(const Matrix& matrix, int k, DType dtype) {
      const auto row = matrix.row(matrix.rows == 1 ? 0 : k);
      return vector_of({row.begin(), row.end()}, dtype).data;
    }

    Numbers evaluate_row(const Query& query, int k, DType dtype) const {
      const Numbers x = row_of(*query.points, k, dtype);
      if (query.levels.empty()) return {formula_.value_(x, dtype == DType::f64)};
      Numbers gradient = formula_.gradient_(x, dtype == DType::f64);
      const Numbers direction = row_of(*query.levels[0].directions, k, dtype);
      if (query.levels[0].mode == Mode::forward)
        return {std::inner_product(direction.begin(), direction.end(), gradient.begin(), 0.0)};
      for (double& entry : gradient) entry *= direction[0];
      return gradient;
    }

    const Formula& formula_;
    DType dtype_;
    Values values_;
  };

  Value value_;
  Gradient gradient_;
  std::vector<OpInfo> ops_{{.name = std::string(call_op)}};
};

inline Case call_at(const Numbers& x, DType dtype = DType::f64) {
  return call_of(std::string(call_op), {vector_of(x, dtype)});
}

}  // namespace jacfuzz::on_engine
