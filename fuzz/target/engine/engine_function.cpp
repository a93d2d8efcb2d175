#include "target/engine/engine_function.h"

#include <cmath>
#include <unordered_set>

#include "jacfuzz/kernel.h"
#include "jacfuzz/linear.h"
#include "jacfuzz/random.h"
#include "jacfuzz/transforms.h"
#include "target/engine/trace_case.h"

namespace jacfuzz {
namespace {

using math::BigFloat;

const double* as_doubles(const std::vector<double>& data) { return data.data(); }

// Converts numbers to MPFR, and keeps them for the length of a run.
class ExactNumbers {
 public:
  const BigFloat* operator()(const std::vector<double>& data) {
    return copies_.emplace_back(data.begin(), data.end()).data();
  }

 private:
  std::list<std::vector<BigFloat>> copies_;
};

// Binds arrays to consecutive parts of a row.
template <class T>
void bind_row(std::vector<Binding<T>>& bindings, const Arrays& arrays, const T* row,
              std::ptrdiff_t lane_stride) {
  for (const Array array : arrays) {
    bindings.push_back({array, row, lane_stride});
    row += array.size();
  }
}

std::ptrdiff_t lane_stride(const Matrix& rows) { return rows.rows == 1 ? 0 : rows.cols; }

}  // namespace

EngineFunction::EngineFunction(const Catalogue& catalogue, const Case& c,
                               std::vector<Graph::Record>* log)
    : case_(c), graph_(&catalogue), inputs_(declare_inputs(graph_, c)) {
  graph_.log = log;
  for (const std::string& name : c.wrt) {
    wrt_.push_back(inputs_[static_cast<int>(c.find_input(name) - c.inputs.data())]);
  }
  results_ = trace_case(catalogue, c, inputs_);
  for (const Array result : results_) {
    if (is_float(result.dtype())) plain_.outputs.push_back(result);
  }
  opaque_ = std::ranges::any_of(graph_.nodes(), [](const Graph::Node& node) {
    return node.kernel != nullptr && node.kernel->kind == Kernel::Kind::opaque;
  });
}

const Values& EngineFunction::values() {
  if (values_) return *values_;
  std::vector<Binding<double>> bindings;
  bindings.reserve(case_.inputs.size());
  for (int i = 0; i < inputs_.size(); ++i) {
    bindings.push_back({inputs_[i], case_.inputs[i].tensor.data.data()});
  }
  try {
    return values_.emplace(
        Values{.tensors = jacfuzz::evaluate(results_, bindings, {.profile = &profile_})});
  } catch (const std::exception& error) {
    return values_.emplace(Values{Status::raised, error.what()});
  }
}

Arrays EngineFunction::derive(const Stage& inner, Mode mode, const Arrays& directions) const {
  const bool forward = mode == Mode::forward;
  Arrays outputs = forward ? push_forward(wrt_, inner.outputs, directions)
                           : pull_back(wrt_, inner.outputs, directions);
  for (int i = 0; i < outputs.size(); ++i) {
    outputs[i] = or_zeros(outputs[i], forward ? inner.outputs[i] : wrt_[i]);
  }
  return outputs;
}

const EngineFunction::Stage& EngineFunction::stage_for(std::span<const Level> levels) {
  if (levels.empty()) return plain_;
  const Stage& inner = stage_for(levels.first(levels.size() - 1));
  const Mode mode = levels.back().mode;
  for (const Stage& stage : stages_) {
    if (stage.inner == &inner && stage.mode == mode) return stage;
  }
  Arrays directions;
  for (const Array owner : mode == Mode::forward ? wrt_ : inner.outputs) {
    directions.push_back(graph_.input(owner.dtype(), owner.shape()));
  }
  return stages_.emplace_back(Stage{&inner, mode, directions, derive(inner, mode, directions)});
}

template <class T, class Numbers>
std::vector<Binding<T>> EngineFunction::bind(const Stage& stage, const Query& query,
                                             Numbers numbers) const {
  std::vector<Binding<T>> bindings;
  bindings.reserve(2 * case_.inputs.size() + 4);
  for (int i = 0; i < inputs_.size(); ++i) {
    bindings.push_back({inputs_[i], numbers(case_.inputs[i].tensor.data)});
  }
  // A later binding of an input replaces an earlier one.
  bind_row<T>(bindings, wrt_, numbers(query.points->data), lane_stride(*query.points));
  std::size_t level = query.levels.size();
  for (const Stage* outer = &stage; outer != &plain_; outer = outer->inner) {
    const Matrix& directions = *query.levels[--level].directions;
    bind_row<T>(bindings, outer->directions, numbers(directions.data), lane_stride(directions));
  }
  return bindings;
}

void EngineFunction::run(const Query& query, Answer& answer) {
  Matrix& results = answer.results;
  const Stage& stage = stage_for(query.levels);
  results = Matrix(query.count(), total_size(stage.outputs));
  const std::function<void(std::span<double>)> watch = [&](std::span<double> values) {
    answer.overflowed |= std::ranges::any_of(values, [](double x) { return std::isinf(x); });
  };
  const RunOptions options{.lanes = results.rows,
                           .round = !query.wide && query.bits == 0,
                           .hold = query.differences,
                           .doubles_only = query.differences && !opaque_,
                           .after_each_op = query.watches_range ? &watch : nullptr};
  if (query.bits == 0) {
    jacfuzz::evaluate(stage.outputs, bind<double>(stage, query, as_doubles), options, results.data);
    return;
  }
  const BigFloat::Precision precision(query.bits);
  ExactNumbers numbers;
  std::vector<BigFloat> exact(results.data.size());
  jacfuzz::evaluate(stage.outputs, bind<BigFloat>(stage, query, std::ref(numbers)), options, exact);
  std::ranges::transform(exact, results.data.begin(),
                         [](const BigFloat& value) { return static_cast<double>(value); });
}

void EngineFunction::run_with_noise(const Query& query, Answer& answer) {
  const Noise& noise = *query.noise;
  Random random(noise.seed);
  std::unordered_set<double> earlier;
  const std::function<void(std::span<double>)> perturb = [&](std::span<double> values) {
    const double shared = random.uniform(-0.5, 0.5) * noise.unit;
    for (double& x : values) {
      const double size = std::abs(x);
      // An op that only moves or chooses numbers is exact.
      if (!std::isfinite(x) || earlier.contains(x)) continue;
      answer.peak = std::max(answer.peak, size);
      if (size < noise.least_normal) x = std::round(x / noise.subnormal) * noise.subnormal;
      x += x * shared +
           (size * noise.unit + std::min(size, 4 * noise.subnormal)) * random.uniform(-1, 1);
    }
    earlier.insert(values.begin(), values.end());
  };
  const Stage& stage = stage_for(query.levels);
  answer.results = Matrix(query.count(), total_size(stage.outputs));
  jacfuzz::evaluate(stage.outputs, bind<double>(stage, query, as_doubles),
                    {.lanes = answer.results.rows,
                     .round = false,
                     .doubles_only = true,
                     .after_each_op = &perturb},
                    answer.results.data);
}

void EngineFunction::run_batched(const Query& query, Matrix& results) {
  Query inner_query = query;
  inner_query.levels = query.levels.first(query.levels.size() - 1);
  const Stage& inner = stage_for(inner_query.levels);
  const Mode mode = query.levels.back().mode;
  const Matrix& rows = *query.levels.back().directions;

  Arrays stacks;
  int offset = 0;
  for (const Array owner : mode == Mode::forward ? wrt_ : inner.outputs) {
    Tensor stack{owner.dtype(), Shape{rows.rows} + owner.shape(), {}};
    for (int row = 0; row < rows.rows; ++row) {
      const auto part = rows.row(row).subspan(offset, owner.size());
      stack.data.insert(stack.data.end(), part.begin(), part.end());
    }
    stacks.push_back(constant(graph_, std::move(stack)));
    offset += owner.size();
  }
  const Arrays outputs =
      vmap([&](const Arrays& directions) { return derive(inner, mode, directions); }, stacks,
           MappedAxes(stacks.size(), 0));

  results = Matrix(rows.rows, total_size(outputs) / rows.rows);
  offset = 0;
  for (const Tensor& stack : evaluate_arrays(outputs, inner_query)) {
    const int size = stack.shape.size() / rows.rows;
    for (int i = 0; i < stack.shape.size(); ++i)
      results(i / size, offset + i % size) = stack.data[i];
    offset += size;
  }
}

std::vector<Tensor> EngineFunction::evaluate_arrays(const Arrays& arrays, const Query& query) {
  return jacfuzz::evaluate(arrays, bind<double>(stage_for(query.levels), query, as_doubles),
                           {.round = !query.wide});
}

Answer EngineFunction::evaluate(const Query& query) {
  Answer answer;
  try {
    if (query.batched) {
      run_batched(query, answer.results);
    } else if (query.noise != nullptr && query.noise->unit > 0) {
      run_with_noise(query, answer);
    } else {
      run(query, answer);
    }
  } catch (const TooLarge& error) {
    return {Status::unsupported, error.what()};
  } catch (const std::exception& error) {
    if (!query.differences) return {Status::raised, error.what()};
    std::ranges::fill(answer.results.data, NAN);
  }
  return answer;
}

ExactFunction::Slopes EngineFunction::slopes(const Query& query, const Matrix& directions,
                                             int step_bits) {
  const BigFloat::Precision precision(query.bits);
  const Stage& stage = stage_for(query.levels);
  const int size = total_size(stage.outputs);
  const Matrix undefined(directions.rows, size, NAN);
  Slopes slopes{undefined, undefined, undefined};

  // The centre, then a step to the right and one to the left for each direction.
  const std::vector<double>& centre = query.points->data;
  std::vector<BigFloat> points(centre.begin(), centre.end());
  for (int row = 0; row < directions.rows; ++row) {
    for (const double side : {1.0, -1.0}) {
      for (int j = 0; j < directions.cols; ++j) {
        BigFloat& x = points.emplace_back(centre[j]);
        if (directions(row, j) != 0) x += ldexp(BigFloat(side * directions(row, j)), -step_bits);
      }
    }
  }
  ExactNumbers numbers;
  std::vector<Binding<BigFloat>> bindings = bind<BigFloat>(stage, query, std::ref(numbers));
  bind_row<BigFloat>(bindings, wrt_, points.data(), directions.cols);
  Grid<BigFloat> values(2 * directions.rows + 1, size);
  RunProfile profile;
  try {
    jacfuzz::evaluate(stage.outputs, bindings,
                      {.lanes = values.rows, .round = false, .hold = true, .profile = &profile},
                      values.data);
  } catch (const DomainError&) {
    return slopes;
  }
  slopes.largest_intermediate = profile.largest;

  for (int row = 0; row < directions.rows; ++row) {
    for (int i = 0; i < size; ++i) {
      const BigFloat right = ldexp(values(2 * row + 1, i) - values(0, i), step_bits);
      const BigFloat left = ldexp(values(0, i) - values(2 * row + 2, i), step_bits);
      if (!isfinite(right) || !isfinite(left)) continue;
      slopes.right(row, i) = static_cast<double>(right);
      slopes.left(row, i) = static_cast<double>(left);
      slopes.gap(row, i) = static_cast<double>(right - left);
    }
  }
  return slopes;
}

ExactFunction::Scale EngineFunction::scale(const Query& query) {
  values();
  RunProfile profile = profile_;
  // Rounding hides the magnitudes that overflow or underflow a low-precision dtype.
  const bool is_low_precision =
      std::ranges::any_of(inputs_, [](Array input) { return input.dtype() < DType::f64; });
  if (is_low_precision || !query.levels.empty()) {
    const Stage& stage = stage_for(query.levels);
    jacfuzz::evaluate(stage.outputs, bind<double>(stage, query, as_doubles),
                      {.round = false, .doubles_only = true, .profile = &profile});
  }
  const int exponent = exponent_span(profile);
  return {exponent, exponent > 24 || profile.largest_saturating_operand > 5};
}

}  // namespace jacfuzz
