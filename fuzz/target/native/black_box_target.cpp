#include "target/native/black_box_target.h"

#include <algorithm>
#include <limits>

#include "process/deadline.h"
#include "target/native/input_code.h"
#include "target/native/jacobian.h"
#include "target/native/parameters.h"

namespace jacfuzz {
namespace {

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

class BoundCall final : public Function {
 public:
  BoundCall(BlackBoxTarget& target, const BlackBox& f, const Case& c, std::int64_t binding)
      : target_(target), f_(f), case_(c), binding_(binding) {
    require(c.program.size() == 1 && c.program[0].op == call_op && c.vmap.empty(),
            "the case is not one call of a user's function");
    const std::vector<std::string>& names = c.program[0].args;
    std::vector<int> starts;
    for (const std::string& name : names) {
      const Tensor& arg = args_.emplace_back(c.find_input(name)->tensor);
      wanted_.push_back(std::ranges::count(c.wrt, name) > 0);
      starts.push_back(static_cast<int>(floats_.size()));
      if (is_float(arg.dtype)) floats_.insert(floats_.end(), arg.data.begin(), arg.data.end());
    }
    check_arguments(f.value, args_, f.name);
    for (const std::string& name : c.wrt) {
      require(std::ranges::count(names, name) == 1, "each input must be passed once");
      const auto k = std::ranges::find(names, name) - names.begin();
      for (int i = 0; i < args_[k].shape.size(); ++i) columns_.push_back(starts[k] + i);
    }
  }

  const Values& values() override {
    if (!values_) {
      Values values;
      values.status = attempt(values.message, [&] { values.tensors = f_.value.run(args_); });
      values_ = std::move(values);
    }
    return *values_;
  }

  Answer evaluate(const Query& query) override {
    const Values& plain = values();
    if (plain.status != Status::ok) return {plain.status, plain.message};
    if (const char* reason = refusal(query)) return {Status::unsupported, reason};
    int width = 0;
    for (const Tensor& result : plain.tensors) {
      if (is_float(result.dtype)) width += result.shape.size();
    }
    const Level* level = query.levels.empty() ? nullptr : query.levels.data();
    if (level != nullptr && level->mode == Mode::reverse) width = query.points->cols;

    Answer answer{.results = Matrix(query.count(), width, not_a_number)};
    for (int i = 0; i < answer.results.rows; ++i) {
      Deadline::check();
      std::optional<Flat> row;
      const bool moved = i == 0 || query.points->rows > 1;
      if (moved) move_to(query.points->row(i));
      std::string message;
      const Status status = attempt(message, [&] {
        if (level == nullptr) {
          row = flatten(plain.tensors, f_.value.run(point_));
        } else if ((level->mode == Mode::forward ? f_.jvp : f_.vjp).run) {
          row = by_rule(level->mode, row_or_shared(*level->seeds, i));
        } else {
          if (moved) linearise(i == 0 ? &answer.primal : nullptr);
          row = by_jacobian(level->mode, row_or_shared(*level->seeds, i));
        }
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
    return answer;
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
    const auto narrow = [](const auto& typed) { return typed.dtype == DType::f32; };
    if (query.wide && (std::ranges::any_of(f_.value.parameters, narrow) ||
                       std::ranges::any_of(values().tensors, narrow))) {
      return "the function computes in float";
    }
    if (query.levels.size() > 1 || query.batched) return "rules in C++ do not nest";
    if (query.levels.empty()) return nullptr;
    if (query.levels[0].mode == Mode::forward)
      return f_.jvp.run || f_.jacobian ? nullptr : "no jvp";
    return f_.vjp.run || (f_.jvp.run && f_.jacobian) ? nullptr : "no vjp";
  }

  // Puts a vector over the `wrt` inputs into one over all float arguments.
  Flat spread(Row part, Flat whole) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) whole[columns_[i]] = part[i];
    return whole;
  }

  void move_to(Row point) {
    point_ = args_;
    const Flat flat = spread(point, floats_);
    auto next = flat.begin();
    for (Tensor& arg : point_) {
      if (!is_float(arg.dtype)) continue;
      for (double& x : arg.data) x = round_to(arg.dtype, *next++);
    }
  }

  std::optional<Flat> by_rule(Mode mode, Row seed) {
    const Tensors& results = values().tensors;
    const bool forward = mode == Mode::forward;
    Tensors operands = point_;
    std::ranges::move(
        forward ? unflatten(args_, spread(seed, Flat(floats_.size()))) : unflatten(results, seed),
        std::back_inserter(operands));
    const Callable& rule = forward ? f_.jvp : f_.vjp;
    check_arguments(rule, operands, (forward ? "the jvp of " : "the vjp of ") + f_.name);
    std::optional<Flat> whole = flatten(forward ? results : args_, rule.run(operands));
    if (forward || !whole) return whole;
    Flat part;
    for (const int column : columns_) part.push_back((*whole)[column]);
    return part;
  }

  void linearise(Flat* primal) {
    const Tensors& results = values().tensors;
    const Linearisation given = f_.jacobian(point_, wanted_);
    jacobian_ = assemble_jacobian(f_, args_, results, given.jacobians);
    if (primal != nullptr) *primal = flatten(results, given.results).value_or(Flat());
  }

  // Zero seeds are skipped, so that one entry's NaN does not spread to others.
  std::optional<Flat> by_jacobian(Mode mode, Row seed) const {
    if (!jacobian_) return std::nullopt;
    const bool forward = mode == Mode::forward;
    Flat product(forward ? jacobian_->rows : columns_.size());
    for (int s = 0; s < std::ssize(seed); ++s) {
      if (seed[s] == 0) continue;
      for (int p = 0; p < std::ssize(product); ++p) {
        product[p] +=
            seed[s] * (forward ? (*jacobian_)(p, columns_[s]) : (*jacobian_)(s, columns_[p]));
      }
    }
    return product;
  }

  BlackBoxTarget& target_;
  const BlackBox& f_;
  const Case& case_;
  std::int64_t binding_;
  Tensors args_;
  std::vector<bool> wanted_;
  Flat floats_;               // The elements of all float arguments.
  std::vector<int> columns_;  // Where among them each element of the `wrt` inputs stands.
  std::optional<Values> values_;
  Tensors point_;  // The arguments of the current evaluation.
  std::optional<Matrix> jacobian_;
};

}  // namespace

std::unique_ptr<Function> BlackBoxTarget::bind(const Case& c) {
  return std::make_unique<BoundCall>(*this, f_, c, ++bindings_);
}

std::string BlackBoxTarget::script(const Case& c, const ScriptSubject& /*subject*/) {
  return input_code(f_, c);
}

}  // namespace jacfuzz
