#include "target/native/black_box_target.h"

#include <algorithm>
#include <cfenv>
#include <limits>

#include "support/deadline.h"
#include "target/native/advice.h"
#include "target/native/input_code.h"
#include "target/native/jacobian.h"
#include "target/native/parameters.h"

namespace jacfuzz {
namespace {

// In the seconds that they usually take, with the oracle's own work.
constexpr double work_of_a_call = 5e-6;
constexpr double work_of_an_element = 100e-9;
constexpr double work_of_an_entry = 10e-9;  // Of a Jacobian.

using Row = std::span<const double>;
using Flat = std::vector<double>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Row row_or_shared(const Matrix& matrix, int row) { return matrix.row(matrix.rows == 1 ? 0 : row); }

// Tensors like the float ones among `like`, filled from `flat` and rounded.
Tensors unflatten(const Tensors& like, Row flat) {
  Tensors tensors;
  auto next = flat.begin();
  for (const Tensor& model : like) {
    if (!is_float(model.dtype)) continue;
    for (double& x : tensors.emplace_back(model).data) x = round_to(model.dtype, *next++);
  }
  return tensors;
}

// Empty unless the float tensors match those of `like`. A vector matches by its length alone.
std::optional<Flat> flatten(const Tensors& like, const Tensors& tensors) {
  const auto floating = [](const Tensor& tensor) { return is_float(tensor.dtype); };
  Flat flat;
  auto next = tensors.begin();
  for (const Tensor& model : like) {
    if (!floating(model)) continue;
    next = std::find_if(next, tensors.end(), floating);
    if (next == tensors.end() || next->data.size() != model.data.size() ||
        (next->shape.rank() == 2 && model.shape.rank() == 2 && next->shape != model.shape)) {
      return std::nullopt;
    }
    flat.insert(flat.end(), next->data.begin(), next->data.end());
    ++next;
  }
  return std::none_of(next, tensors.end(), floating) ? std::optional(flat) : std::nullopt;
}

bool is_by_the_jacobian(const BlackBox& f, Mode mode) {
  return !(mode == Mode::forward ? f.jvp : f.vjp).run;
}

class BoundCall final : public Function {
 public:
  using Jacobian = decltype(BlackBox::jacobian);

  BoundCall(BlackBoxTarget& target, const BlackBox& f, const Jacobian& jacobian, const Case& c,
            std::int64_t binding)
      : target_(target),
        f_(f),
        jacobian_rule_(jacobian),
        case_(c),
        binding_(binding),
        chart_(f, c),
        origin_(c.point()),
        wanted_(chart_.arguments().size()) {
    for (const Chart::Variable& variable : chart_.variables())
      wanted_[variable.argument] = variable.first >= 0;
  }

  const Values& values() override {
    if (!values_) {
      Values values;
      values.status = attempt(values.message, [&] {
        const Tensors results = f_.value.run(chart_.arguments());
        values.tensors = chart_.measured(results, results);
      });
      values_ = std::move(values);
    }
    return *values_;
  }

  Answer evaluate(const Query& query) override {
    const Values& plain = values();
    if (plain.status != Status::ok) return {plain.status, plain.message};
    if (const char* reason = refusal(query)) return {Status::unsupported, reason};
    int width = 0;
    for (std::size_t k = 0; k < plain.tensors.size(); ++k) width += plain.outputs_of(k);
    const Level* level = query.levels.empty() ? nullptr : query.levels.data();
    if (level != nullptr && level->mode == Mode::reverse) width = query.points->cols;

    Answer answer{.results = Matrix(query.count(), width, not_a_number)};
    if (query.watches_range) std::feclearexcept(FE_OVERFLOW);
    for (int i = 0; i < answer.results.rows; ++i) {
      Deadline::check();
      count_work(work_of_a_call + work_of_an_element * (query.points->cols + width));
      std::optional<Flat> row;
      std::string message;
      const Status status = attempt(message, [&] {
        row = level == nullptr ? value_at(*query.points, i)
                               : derivative_at(*query.points, *level, i, answer);
      });
      if (row) {
        std::ranges::copy(*row, answer.results.row(i).begin());
      } else if (level != nullptr && status == Status::ok) {
        answer.misshapen = true;
      } else if (level != nullptr || !query.differences || i == 0) {
        if (status == Status::ok) return {Status::raised, "the results changed their shape"};
        return {status, message};
      }
    }
    answer.overflowed = query.watches_range && std::fetestexcept(FE_OVERFLOW) != 0;
    return answer;
  }

  std::string advice(const WrongEntry& entry) {
    if (values().status != Status::ok) return {};
    Answer unused;
    std::string message;
    point_ = chart_.arguments();
    attempt(message, [&] { linearise(unused); });
    return advice_on_a_jacobian(f_, chart_, values().tensors,
                                jacobian_ && jacobian_->came_in_blocks(), entry);
  }

 private:
  template <class Call>
  Status attempt(std::string& message, const Call& call) {
    if (target_.before_call) target_.before_call(case_, binding_);
    try {
      call();
      return Status::ok;
    } catch (const Misuse& error) {
      target_.misuse = std::current_exception();
      message = error.what();
      return Status::unsupported;
    } catch (const std::exception& error) {
      message = error.what();
    } catch (...) {
      message = "an exception that is no std::exception";
    }
    return Status::raised;
  }

  const char* refusal(const Query& query) {
    const auto is_f32 = [](const auto& typed) { return typed.dtype == DType::f32; };
    if (query.wide && (std::ranges::any_of(f_.value.parameters, is_f32) ||
                       std::ranges::any_of(values().tensors, is_f32))) {
      return "the function computes in float";
    }
    if (query.levels.size() > 1 || query.batched) return "rules in C++ do not nest";
    if (query.levels.empty()) return nullptr;
    if (query.levels[0].mode == Mode::forward)
      return f_.jvp.run || f_.jacobian ? nullptr : "no jvp";
    return f_.vjp.run || (f_.jvp.run && f_.jacobian) ? nullptr : "no vjp";
  }

  std::optional<Flat> value_at(const Matrix& points, int row) {
    if (row == 0) point_ = chart_.moved(chart_.arguments(), origin_, points.row(0));
    Tensors results =
        f_.value.run(row == 0 ? point_ : chart_.moved(point_, points.row(0), points.row(row)));
    if (row == 0 && chart_.measures_results()) centre_ = results;
    return flatten(values().tensors, chart_.measured(std::move(results), centre_));
  }

  std::optional<Flat> derivative_at(const Matrix& points, const Level& level, int row,
                                    Answer& answer) {
    const bool by_the_jacobian = is_by_the_jacobian(f_, level.mode);
    if (row == 0 || points.rows > 1) {
      point_ = chart_.moved(chart_.arguments(), origin_, points.row(row));
      if (by_the_jacobian) linearise(answer);
    }
    const bool forward = level.mode == Mode::forward;
    const Row given = row_or_shared(*level.directions, row);
    Flat direction(given.begin(), given.end());
    if (forward) keep_along_the_sets(direction, false);
    std::optional<Flat> result;
    if (!by_the_jacobian) {
      result = forward ? by_the_jvp(direction) : by_the_vjp(direction);
    } else if (jacobian_) {
      jacobian_->multiply(!forward, direction, result.emplace(answer.results.cols));
    }
    if (result && !forward) keep_along_the_sets(*result, true);
    return result;
  }

  void keep_along_the_sets(Flat& vector, bool is_cotangent) const {
    for (const Chart::Variable& variable : chart_.variables()) {
      if (variable.first >= 0)
        Chart::keep_along(variable, point_,
                          std::span(vector).subspan(variable.first, variable.size()), is_cotangent);
    }
  }

  std::optional<Flat> by_the_jvp(Row direction) {
    Tensors operands = point_;
    // If neither count of tangents fits, the message is about all.
    const auto covered = covered_by(chart_, f_.jvp.parameters.size() - point_.size());
    for (const Chart::Variable* variable :
         covered ? *covered : *covered_by(chart_, chart_.variables().size())) {
      Tensor& tangent = operands.emplace_back(variable->tangent);
      if (variable->first >= 0)
        std::ranges::copy(direction.subspan(variable->first, variable->size()),
                          tangent.data.begin());
      round_to(tangent.dtype, tangent.data);
    }
    check_arguments(f_.jvp, operands, "the jvp of " + f_.name);
    return flatten(values().tensors, f_.jvp.run(operands));
  }

  std::optional<Flat> by_the_vjp(Row direction) {
    Tensors operands = point_;
    std::ranges::move(unflatten(values().tensors, direction), std::back_inserter(operands));
    check_arguments(f_.vjp, operands, "the vjp of " + f_.name);
    Tensors parts = f_.vjp.run(operands);
    std::erase_if(parts, [](const Tensor& part) { return !is_float(part.dtype); });
    const auto covered = covered_by(chart_, parts.size());
    Flat gradient(origin_.size());
    for (std::size_t k = 0; covered && k < parts.size(); ++k) {
      const Chart::Variable& variable = *(*covered)[k];
      const std::optional<Flat> part = flatten({variable.tangent}, {parts[k]});
      if (!part) return std::nullopt;
      if (variable.first >= 0) std::ranges::copy(*part, gradient.begin() + variable.first);
    }
    return covered ? std::optional(std::move(gradient)) : std::nullopt;
  }

  void linearise(Answer& answer) {
    const Tensors& results = values().tensors;
    const Linearisation given = jacobian_rule_(point_, wanted_);
    for (const Tensor& block : given.jacobians)
      count_work(work_of_an_entry * static_cast<double>(block.data.size()));
    if (std::ranges::count(given.jacobians, DType::extended, &Tensor::dtype) == 0)
      target_.has_dense_jacobian = true;
    jacobian_ = GivenJacobian::assemble(chart_, results, given.jacobians, answer.message);
    if (answer.primal.empty() && !chart_.measures_results())
      answer.primal = flatten(results, given.results).value_or(Flat());
  }

  BlackBoxTarget& target_;
  const BlackBox& f_;
  const Jacobian& jacobian_rule_;
  const Case& case_;
  std::int64_t binding_;
  Chart chart_;
  Flat origin_;  // The case's own point.
  std::vector<bool> wanted_;
  std::optional<Values> values_;
  Tensors point_;   // The arguments of the current evaluation, or at its first point.
  Tensors centre_;  // The results there.
  std::optional<GivenJacobian> jacobian_;
};

}  // namespace

BlackBoxTarget::BlackBoxTarget(const BlackBox& f, BlackBoxTarget* owner) : f_(f), owner_(owner) {
  if (owner == nullptr && f.precise_jacobian) precise_.reset(new BlackBoxTarget(f, this));
}

std::unique_ptr<Function> BlackBoxTarget::bind(const Case& c) {
  BlackBoxTarget& watched = owner_ != nullptr ? *owner_ : *this;
  return std::make_unique<BoundCall>(
      watched, f_, owner_ != nullptr ? f_.precise_jacobian : f_.jacobian, c, ++watched.bindings_);
}

double BlackBoxTarget::work(const Case& c) {
  if (!has_dense_jacobian) return 0;
  double inputs = 0;
  for (const Input& input : c.inputs) inputs += input.tensor.shape.size();
  double outputs = 0;
  const std::unique_ptr<Function> function = bind(c);
  for (const Tensor& result : function->values().tensors) outputs += result.shape.size();
  return inputs * outputs;
}

std::string BlackBoxTarget::advice(const Case& c, Mode mode, const WrongEntry* entry) {
  if (!is_by_the_jacobian(f_, mode)) return {};
  return entry == nullptr ? "check its " + f_.jacobian_name
                          : BoundCall(*this, f_, f_.jacobian, c, ++bindings_).advice(*entry);
}

std::string BlackBoxTarget::script(const Case& c, const ScriptSubject& /*subject*/) {
  return input_code(f_, c);
}

}  // namespace jacfuzz
