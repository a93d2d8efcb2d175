#include "oracle/probe/subject.h"

#include <algorithm>

#include "oracle/decide/tolerances.h"

namespace jacfuzz {

Subject::Subject(Function& function, const Case& c, Target* target)
    : function_(&function), case_(&c), target_(target) {
  include_named(c.program);
  point_.data = c.point();
  point_.rows = 1;
  point_.cols = static_cast<int>(point_.data.size());
  for (const std::string& name : c.wrt) {
    const Tensor& tensor = c.find_input(name)->tensor;
    input_dtypes_.insert(input_dtypes_.end(), tensor.data.size(), tensor.dtype);
  }
  for (const Input& input : c.inputs) include(input.tensor.dtype);
  const Values& values = function.values();
  include(values.inner);
  for (std::size_t k = 0; k < values.tensors.size(); ++k) {
    const Tensor& tensor = values.tensors[k];
    if (values.outputs_of(k) < std::ssize(tensor.data)) continue;
    include(tensor.dtype);
    value_.insert(value_.end(), tensor.data.begin(), tensor.data.end());
    output_dtypes_.insert(output_dtypes_.end(), tensor.data.size(), tensor.dtype);
  }
  measure_inputs();
}

void Subject::include(DType dtype) {
  if (!is_float(dtype) || dtype == dtype_) return;
  const FloatLimits type = limits(dtype);
  if (type.epsilon > range_.epsilon) dtype_ = dtype;
  range_ = {std::max(range_.epsilon, type.epsilon), std::max(range_.min_normal, type.min_normal),
            std::min(range_.max, type.max)};
}

void Subject::include_named(const std::vector<Step>& program) {
  for (const Step& step : program) {
    for (const auto& [name, value] : step.attrs) {
      if (const auto* text = std::get_if<std::string>(&value))
        include(parse_dtype(*text).value_or(dtype_));
    }
    for (const Body& body : step.bodies) include_named(body.program);
  }
}

void Subject::measure_inputs() {
  smallest_input_ = largest_input_ = 1;
  const auto measure = [this](std::span<const double> values) {
    for (const double x : values) {
      finite_inputs_ = finite_inputs_ && std::isfinite(x);
      if (x == 0 || !std::isfinite(x)) continue;
      smallest_input_ = std::min(smallest_input_, std::abs(x));
      largest_input_ = std::max(largest_input_, std::abs(x));
    }
  };
  measure(point_.data);
  for (const Input& input : case_->inputs) {
    if (is_float(input.tensor.dtype) && std::ranges::count(case_->wrt, input.name) == 0) {
      measure(input.tensor.data);
    }
  }
}

void Subject::evaluate() {
  Answer answer = values_at(point_, false);
  const bool fits = !answer.misshapen && answer.results.cols == std::ssize(output_dtypes_);
  status_ = answer.status == Status::ok && !fits ? Status::raised : answer.status;
  value_ = std::move(answer.results.data);
  spread_between_calls_.reset();
}

Subject Subject::derived(Mode mode) const {
  Random stream = random(-1);
  return derived(mode, random_directions(mode, 1, stream));
}

Subject Subject::derived(Mode mode, Matrix direction) const {
  Subject next = *this;
  next.levels_.emplace_back(mode, std::move(direction));
  if (mode == Mode::reverse) next.output_dtypes_ = input_dtypes_;
  next.evaluate();
  return next;
}

Subject Subject::with_direction_times(double factor) const {
  Subject next = *this;
  next.levels_.back().second = times(levels_.back().second, factor);
  next.evaluate();
  return next;
}

Subject Subject::moved(std::span<const double> point) const {
  Subject next = *this;
  for (int j = 0; j < inputs(); ++j) next.point_.data[j] = round_to(input_dtypes_[j], point[j]);
  next.moved_ = true;
  next.measure_inputs();
  next.evaluate();
  return next;
}

std::optional<Subject> Subject::neighbour(int purpose) const {
  Subject next = moved(beside(point(), dtype_, random(purpose)));
  const auto as_finite = [](double a, double b) { return std::isfinite(a) || !std::isfinite(b); };
  if (next.status_ != Status::ok || !std::ranges::equal(next.value_, value_, as_finite)) return {};
  return next;
}

Subject Subject::on(Function& function, const Case& c) const {
  Subject next = *this;
  next.case_ = &c;
  next.function_ = &function;
  return next;
}

std::optional<Subject> Subject::with_constants(const std::function<double(double)>& change) const {
  const auto owned = std::make_shared<std::pair<Case, std::unique_ptr<Function>>>(*case_, nullptr);
  auto& [c, function] = *owned;
  bool changed = false;
  for (Input& input : c.inputs) {
    if (!is_float(input.tensor.dtype) || c.is_differentiated(input) || input.role.set != Set::any)
      continue;
    for (double& x : input.tensor.data) {
      const double other = round_to(input.tensor.dtype, change(x));
      changed = std::exchange(x, other) != other || changed;
    }
  }
  if (!changed || target_ == nullptr) return std::nullopt;
  function = target_->bind(c);
  if (function->values().status != Status::ok) return std::nullopt;
  Subject next = on(*function, c);
  next.owned_ = owned;
  return next;
}

std::optional<Subject> Subject::with_inputs_near_one() const {
  if (largest_input_ <= 2 && smallest_input_ >= 0.5) return std::nullopt;
  std::vector<double> point = point_.data;
  std::ranges::transform(point, point.begin(), moderate);
  Subject next = with_constants(moderate).value_or(*this).moved(point);
  return next.status() == Status::ok ? std::optional(std::move(next)) : std::nullopt;
}

Subject Subject::underived() const {
  Matrix storage;
  return Subject(*function_, *case_, target_).moved(spread(point_, storage).data);
}

Subject Subject::tied(std::vector<Tie> ties) const {
  Subject next = *this;
  const int count = std::ranges::max(ties, {}, &Tie::leader).leader + 1;
  next.point_ = Matrix(1, count);
  next.input_dtypes_.resize(count);
  for (int j = 0; j < inputs(); ++j) {
    next.point_.data[ties[j].leader] = ties[j].sign * point_.data[j];
    next.input_dtypes_[ties[j].leader] = input_dtypes_[j];
  }
  next.ties_ = std::move(ties);
  return next;
}

std::vector<Part> Subject::arguments() const {
  if (has_ties()) return {{"", {inputs()}, {0, inputs()}}};
  std::vector<Part> parts;
  for (const std::string& name : case_->wrt) {
    const Shape& shape = case_->find_input(name)->tensor.shape;
    const int first = parts.empty() ? 0 : parts.back().range.last;
    if (shape.size() > 0)
      parts.push_back({name, shape, {first, first + static_cast<int>(shape.size())}});
  }
  return parts;
}

std::vector<Part> Subject::output_parts() const {
  if (std::ranges::count(nesting(Mode::forward), Mode::reverse) > 0) return arguments();
  const std::vector<Tensor>& tensors = results().tensors;
  std::vector<Part> parts;
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    const std::string name = tensors.size() == 1 ? "out" : "out[" + std::to_string(k) + "]";
    const int first = parts.empty() ? 0 : parts.back().range.last;
    const int size = results().outputs_of(k);
    if (size > 0) parts.push_back({name, tensors[k].shape, {first, first + size}});
  }
  return parts;
}

std::vector<int> Subject::followers(int j) const {
  if (!has_ties()) return {j};
  std::vector<int> positions;
  for (int k = 0; k < std::ssize(ties_); ++k) {
    if (ties_[k].leader == j) positions.push_back(k);
  }
  return positions;
}

const Matrix& Subject::spread(const Matrix& rows, Matrix& storage) const {
  if (!has_ties()) return rows;
  storage = Matrix(rows.rows, static_cast<int>(ties_.size()));
  for (int row = 0; row < rows.rows; ++row) {
    for (int k = 0; k < storage.cols; ++k)
      storage(row, k) = ties_[k].sign * rows(row, ties_[k].leader);
  }
  return storage;
}

Nesting Subject::nesting(Mode outer) const {
  Nesting modes{outer};
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level)
    modes.push_back(level->first);
  return modes;
}

Random Subject::random(int purpose) const {
  return Random(Random(case_->probe_seed).bits() + Random(16 * purpose + order()).bits());
}

Matrix Subject::random_directions(Mode mode, int rows, Random& random) const {
  const bool forward = mode == Mode::forward;
  const std::vector<DType>& dtypes = forward ? input_dtypes_ : output_dtypes_;
  const std::vector<double>& owners = forward ? point_.data : value_;
  Matrix directions(rows, static_cast<int>(dtypes.size()));
  for (int row = 0; row < rows; ++row) {
    for (int k = 0; k < directions.cols; ++k) {
      const double signed_unit = random.uniform(-1, 1);
      const double direction = signed_unit + std::copysign(0.5, signed_unit);
      if (std::isfinite(owners[k])) directions(row, k) = round_to(dtypes[k], direction);
    }
  }
  return directions;
}

Matrix Subject::proportional_directions(int count, int purpose) const {
  Random stream = random(purpose);
  Matrix directions(count, inputs());
  for (int row = 0; row < count; ++row) {
    for (int j = 0; j < inputs(); ++j) {
      const double x = std::abs(point_.data[j]);
      const double sign = stream.sign();
      if (std::isfinite(x)) directions(row, j) = sign * stream.uniform(0.25, 1) * (x > 0 ? x : 1);
    }
  }
  return directions;
}

Matrix Subject::ring(const Matrix& directions, double radius) const {
  Matrix points = repeated(point(), 2 * directions.rows);
  for (int k = 0; k < points.rows; ++k) {
    for (int j = 0; j < points.cols; ++j)
      points(k, j) += (k % 2 == 0 ? radius : -radius) * directions(k / 2, j);
  }
  return points;
}

Query Subject::complete(Query how, const Matrix& points, Levels& levels, Matrix& storage) const {
  for (std::size_t k = 0; k < levels_.size(); ++k)
    levels[k] = {levels_[k].first, &levels_[k].second};
  how.points = &spread(points, storage);
  how.levels = std::span(levels).first(levels_.size());
  how.wide = how.wide && is_low_precision();
  return how;
}

Answer Subject::ask(const Matrix& points, const Query& how) const {
  Levels levels{};
  Matrix storage;
  return function_->evaluate(complete(how, points, levels, storage));
}

Answer Subject::values_around(const Matrix& points, bool wide) const {
  Answer answer = ask(points, {.wide = wide, .differences = true});
  if (answer.status == Status::ok && (answer.misshapen || answer.results.cols != outputs())) {
    return {Status::raised, "the results change their shapes"};
  }
  return answer;
}

Answer Subject::derivative_at(const Matrix& points, Mode mode, const Matrix& directions,
                              const Query& how) const {
  Levels levels{};
  Matrix point_storage;
  Matrix direction_storage;
  Query outer = complete(how, points, levels, point_storage);
  const bool forward = mode == Mode::forward;
  levels[levels_.size()] = {mode, forward ? &spread(directions, direction_storage) : &directions};
  outer.levels = std::span(levels).first(levels_.size() + 1);
  Answer answer = function_->evaluate(outer);
  if (answer.status != Status::ok) return answer;
  if (answer.results.cols != (forward ? outputs() : outer.points->cols)) answer.misshapen = true;
  if (forward || !has_ties() || answer.misshapen) return answer;
  Matrix sums(answer.results.rows, inputs());
  Matrix sizes = sums;
  for (int row = 0; row < sums.rows; ++row) {
    for (int k = 0; k < answer.results.cols; ++k) {
      sums(row, ties_[k].leader) += ties_[k].sign * answer.results(row, k);
      sizes(row, ties_[k].leader) += std::abs(answer.results(row, k));
    }
  }
  // If the tied inputs' gradients cancel, what is left is the rounding of our own sum, and no fault
  // of the rule.
  for (std::size_t k = 0; k < sums.data.size(); ++k) {
    if (std::abs(sums.data[k]) < noise::roundings_of_a_value * DBL_EPSILON * sizes.data[k])
      sums.data[k] = 0;
  }
  answer.results = std::move(sums);
  return answer;
}

ExactFunction::Scale Subject::scale() const {
  Levels levels{};
  Matrix storage;
  return exact()->scale(complete({}, point_, levels, storage));
}

ExactFunction::Slopes Subject::slopes(const Matrix& directions, int bits, int step_bits) const {
  Levels levels{};
  Matrix point_storage;
  Matrix direction_storage;
  return exact()->slopes(complete({.bits = bits}, point_, levels, point_storage),
                         spread(directions, direction_storage), step_bits);
}

bool Subject::overflows_in(const Partial& partial) const {
  const int position = partial.mode == Mode::forward ? partial.input : partial.output;
  Random stream = random(0);
  Matrix direction = random_directions(partial.mode, 1, stream);
  if (position != along_a_direction) direction = unit_vectors({{position}}, direction.cols);
  const Query how{.wide = partial.wide, .watches_range = true};
  if (!derivative(partial.mode, direction, how).overflowed) return false;
  const Subject plain = underived();
  return !plain.ask(plain.point_, how).overflowed;
}

double Subject::spread_between_calls() const {
  if (exact() != nullptr || spread_between_calls_) return spread_between_calls_.value_or(0);
  constexpr int calls = 16;  // Enough to expose a function that is only seldom random.
  double spread = 0;
  const auto repeat = [&](std::span<const double> point, std::span<const double> known) {
    const Answer again = values_at(repeated(point, calls), false);
    if (!usable(again) && !known.empty()) spread = INFINITY;
    for (int k = 0; usable(again) && k < std::ssize(again.results.data); ++k) {
      const double first = (known.empty() ? again.results.row(0) : known)[k % again.results.cols];
      const double y = again.results.data[k];
      spread =
          std::isnan(y) != std::isnan(first) ? INFINITY : std::fmax(spread, std::abs(y - first));
    }
  };
  repeat(point(), value_);
  // At zero a random factor leaves no trace in the value.
  repeat(beside(point(), dtype_, random(0)), {});
  return spread_between_calls_.emplace(spread);
}

bool Subject::is_random() const {
  const double size = std::max(largest_magnitude(value_), noise::neighbour_distance(dtype_));
  return spread_between_calls() > std::max(noise::slight, noise::inherited(dtype_)) * size;
}

bool Subject::values_differ(std::span<const double> a, std::span<const double> b,
                            DType dtype) const {
  return jacfuzz::values_differ(a, b, dtype, 4 * largest_input_ * largest_input_, tolerance());
}

std::vector<double> beside(std::span<const double> point, DType dtype, Random random) {
  std::vector<double> moved(point.begin(), point.end());
  const double distance = noise::neighbour_distance(dtype);
  for (double& x : moved) {
    if (std::isfinite(x)) x += distance * random.uniform(1, 4) * (x != 0 ? std::abs(x) : 1);
  }
  return moved;
}

}  // namespace jacfuzz
