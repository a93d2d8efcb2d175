#include "minimise/triggers.h"

#include <Eigen/LU>
#include <algorithm>
#include <set>

#include "blame/diagnose.h"
#include "case/case_json.h"
#include "case/edit.h"
#include "oracle/decide/tolerances.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int most_freed = 24;
constexpr int most_varied = 20'000;
constexpr int fresh_calls = 5;
constexpr int most_draws = 2000;
constexpr int shortest_long_axis = 8;

bool is_float_argument(const Input& input) {
  return is_float(input.tensor.dtype) && input.role.is_argument();
}

// Of all float arguments, whether they are differentiated or not.
std::vector<double> floats_of(const Case& c) {
  std::vector<double> values;
  for (const Input& input : c.inputs) {
    if (is_float_argument(input))
      values.insert(values.end(), input.tensor.data.begin(), input.tensor.data.end());
  }
  return values;
}

// `change` takes an element and its position among the floats.
template <class Change>
Case with_floats(Case c, const Change& change) {
  int position = 0;
  for (Input& input : c.inputs) {
    if (!is_float_argument(input)) continue;
    for (double& x : input.tensor.data) {
      const double changed = round_to(input.tensor.dtype, change(x, position++));
      if (x != 0 || input.role.set != Set::sparse) x = changed;
    }
    move_into_its_set(input.role, input.tensor);
  }
  return c;
}

// Away from zero for a `side` of 1, by an amount of its own.
double perturbed(double x, int position, double side) {
  const double share = side * Random(position).uniform(0.02, 0.09);
  return x == 0 ? share : x * (1 + share);
}

// Different magnitudes from `least` on, with the same signs and in the same order.
Case with_plain_values(const Case& c, double least) {
  const std::vector<double> values = floats_of(c);
  std::vector<std::pair<double, int>> sorted;
  sorted.reserve(values.size());
  for (const double x : values) sorted.emplace_back(std::isnan(x) ? 0 : std::abs(x), sorted.size());
  std::ranges::sort(sorted);
  std::vector<double> sizes(values.size());
  for (std::size_t rank = 0; rank < sorted.size(); ++rank)
    sizes[sorted[rank].second] =
        least + 0.6 * (static_cast<double>(rank) + 0.37) / static_cast<double>(sorted.size());
  return with_floats(
      c, [&](double x, int position) { return x < 0 ? -sizes[position] : sizes[position]; });
}

bool has_a_tie(std::span<const double> values) {
  std::set<double> sizes;
  return std::ranges::any_of(values, [&](double x) {
    return x != 0 && !std::isnan(x) && !sizes.insert(std::abs(x)).second;
  });
}

bool has_a_singular_matrix(const Case& c) {
  constexpr int longest_side = 64;
  return std::ranges::any_of(c.inputs, [](const Input& input) {
    const auto& [dtype, shape, data] = input.tensor;
    if (!is_float(dtype) || shape.rank() < 2 || input.role != Role{}) return false;
    const int rows = shape.back();
    const int cols = shape[shape.rank() - 2];
    if (std::min(rows, cols) < 2 || std::max(rows, cols) > longest_side) return false;
    for (int first = 0; first < shape.size(); first += rows * cols) {
      const Eigen::Map<const Eigen::MatrixXd> matrix(&data[first], rows, cols);
      if (!matrix.isZero(0) && matrix.fullPivLu().rank() < std::min(rows, cols)) return true;
    }
    return false;
  });
}

bool is_ordinary(const Case& c) {
  return std::ranges::all_of(floats_of(c), [](double x) { return noise::is_ordinary(x); });
}

bool has_a_role(const Case& c) {
  return std::ranges::any_of(c.inputs, [](const Input& input) { return input.role != Role{}; });
}

Case contiguous(Case c) {
  for (Input& input : c.inputs) input.layout = Layout::contiguous;
  c.direction_layout = Layout::contiguous;
  return c;
}

// The trigger for a finding that depends on the shapes or options, and not on the values.
Trigger form_of(const Case& c) {
  int shortest = 1;
  int longest = 1;
  for (const Input& input : c.inputs) {
    if (input.role.weight) continue;
    for (const int size : input.tensor.shape) {
      shortest = std::min(shortest, size);
      longest = std::max(longest, size);
    }
  }
  if (shortest == 0) return Trigger::empty;
  return longest >= shortest_long_axis ? Trigger::large : Trigger::call;
}

class Search {
 public:
  Search(Target& target, const Finding& finding, const TriggerOptions& options)
      : target_(target),
        options_(options),
        wanted_(finding.judgement),
        case_(wanted_.culprit.value_or(finding.c)) {
    case_.order = wanted_.order;
    if (options.calls_of && !wanted_.op.empty()) calls_ = options.calls_of(wanted_.op);
  }

  Triggers run() {
    Triggers triggers = of_the_call();
    // A fault that the eager function shares has already been moved to that, so this one needs the
    // compiler.
    if (case_.compiled && !target_.traits().compilers.empty()) triggers.add(Trigger::compiled);
    return triggers;
  }

 private:
  enum class Outcome : std::uint8_t { recurs, cured, unknown };

  Triggers of_the_call() {
    // Each experiment would take the whole time limit.
    if (wanted_.verdict == Verdict::timeout) return {form_of(case_)};
    if (!wanted_.convention.empty()) {
      const bool of_memory =
          wanted_.convention == "transposed" || wanted_.convention.starts_with("stride");
      return {of_memory ? Trigger::layout : Trigger::call};
    }
    try {
      const Triggers traits = traits_of(case_);
      if (traits.has(Trigger::layout) && cures(contiguous(case_))) found_.add(Trigger::layout);
      if (traits.has(Trigger::low_precision) && cures(widened(case_)))
        found_.add(Trigger::low_precision);
      // Plain values from a recipe are no trigger.
      const auto count = std::ssize(floats_of(case_));
      if (count > 0 && count <= most_varied &&
          std::ranges::none_of(case_.inputs, follows_its_recipe))
        try_other_values();
      if (found_.empty() && needs_its_form()) found_.add(form_of(case_));
    } catch (const OutOfTime&) {
      if (found_.empty()) found_.add(form_of(case_));
    }
    return found_;
  }

  Outcome outcome_of(const Case& c) const {
    if (options_.on_experiment) options_.on_experiment();
    Judgement judgement;
    try {
      judgement = diagnose(target_, c, options_for(wanted_, false));
    } catch (const BadInput&) {
      return Outcome::unknown;
    }
    const bool same_mode = !wanted_.modes.any() || (judgement.modes & wanted_.modes).any();
    if (same_mode && (judgement.verdict == wanted_.verdict ||
                      (is_error(judgement.verdict) && is_error(wanted_.verdict))))
      return Outcome::recurs;
    // Where all slopes are zero, a wrong factor has nothing to show on.
    const Modes passed = judgement.checked.passed;
    const bool right =
        judgement.checked.orders >= c.order &&
        (!wanted_.modes.any() || wanted_.modes.vmap || (passed & wanted_.modes).any());
    const bool telling = judgement.checked.has_slopes || wanted_.verdict != Verdict::wrong_gradient;
    return right && telling ? Outcome::cured : Outcome::unknown;
  }

  // A change that the finding survives is kept. A user's function is given only values that its
  // signature allows.
  Outcome attempt(Case c, bool new_values = true) {
    if (new_values && calls_ && wanted_.op == call_op && !calls_->admits(c))
      return Outcome::unknown;
    const Outcome outcome = outcome_of(c);
    if (outcome == Outcome::recurs &&
        (new_values || !calls_ || wanted_.op != call_op || calls_->admits(c)))
      case_ = std::move(c);
    return outcome;
  }
  bool cures(Case c) { return attempt(std::move(c), false) == Outcome::cured; }

  void try_other_values() {
    if (!is_ordinary(case_)) {
      const Case clamped =
          with_floats(case_, [](double x, int) { return noise::nearest_ordinary(x); });
      if (attempt(clamped) != Outcome::recurs) found_.add(Trigger::extreme);
    }
    Outcome outcome = Outcome::unknown;
    for (const double side : {1.0, -1.0}) {
      if (outcome != Outcome::unknown) break;
      side_ = side;
      outcome = attempt(with_floats(case_, [&](double x, int k) { return perturbed(x, k, side); }));
    }
    if (found_.has(Trigger::extreme)) return;
    const Triggers traits = traits_of(case_);
    const bool special =
        traits.has(Trigger::zero) || traits.has(Trigger::tie) || traits.has(Trigger::exact);
    if (outcome == Outcome::cured && special) {
      name_the_point();
    } else if (outcome == Outcome::cured || needs_its_range()) {
      found_.add(Trigger::range);
    }
  }

  bool needs_its_range() {
    Outcome outcome = attempt(with_plain_values(case_, 0.3));
    if (outcome == Outcome::unknown) outcome = attempt(with_plain_values(case_, 1.2));
    if (outcome == Outcome::recurs)
      outcome = attempt(with_floats(case_, [](double x, int) { return -x; }));
    return outcome == Outcome::cured;
  }

  // Perturbs the elements that play no part, and names the trigger from those that remain.
  void name_the_point() {
    std::vector<double> pinned;
    const std::vector<double> values = floats_of(case_);
    for (int k = 0; k < std::ssize(values); ++k) {
      const auto free = [&](double x, int position) {
        return position == k ? perturbed(x, k, side_) : x;
      };
      if (std::ssize(values) == 1 || k >= most_freed ||
          attempt(with_floats(case_, free)) != Outcome::recurs)
        pinned.push_back(values[k]);
    }
    const bool singular = has_a_singular_matrix(case_);
    const bool zero = std::ranges::count(pinned, 0.0) > 0;
    const bool square = std::ranges::any_of(case_.inputs, [](const Input& input) {
      const Shape& shape = input.tensor.shape;
      return shape.rank() >= 2 && shape.back() == shape[shape.rank() - 2];
    });
    if (zero) found_.add(Trigger::zero);
    if (singular && (square || !zero) && wanted_.verdict != Verdict::wrong_at_kink) {
      found_.add(Trigger::singular);
    } else if (!zero) {
      found_.add(has_a_tie(pinned) ? Trigger::tie : Trigger::exact);
    }
  }

  // A call like the finding's in all that its modes and order say, on plain values.
  std::optional<Case> as_a_fresh_call(Case c) const {
    const auto differentiated = [&](const Input& input) {
      return !is_float(input.tensor.dtype) || c.is_differentiated(input);
    };
    const auto count = [](const Case& any) {
      return std::ranges::count_if(any.inputs, is_float,
                                   [](const Input& input) { return input.tensor.dtype; });
    };
    const Triggers traits = traits_of(c);
    if (c.program.size() != 1 || c.point().empty() || c.vmap.empty() != case_.vmap.empty() ||
        has_a_role(c) != has_a_role(case_) || !is_ordinary(c) || traits.has(Trigger::zero) ||
        traits.has(Trigger::tie) ||
        (!std::ranges::all_of(c.inputs, differentiated) &&
         std::ssize(c.wrt) < std::min(count(c), std::ssize(case_.wrt))))
      return std::nullopt;
    c.order = case_.order;
    c.batched_directions = case_.batched_directions;
    c.compiled = case_.compiled;
    c.compiler = case_.compiler;
    c.tolerance = case_.tolerance;
    return c;
  }

  bool needs_its_form() const {
    if (!calls_) return wanted_.op.empty() || options_.recorded.has(form_of(case_));
    if (form_of(case_) == Trigger::empty) return true;
    Random random(0);
    int recurred = 0;
    for (int draw = 0, tried = 0;
         draw < most_draws && recurred < fresh_calls && tried < 3 * fresh_calls; ++draw) {
      const std::optional<Case> c = as_a_fresh_call(calls_->draw(random));
      // A fault in one argument's derivative cannot show where that is a constant.
      const auto is_wanted = [&](const std::string& name) {
        return c->find_input(name) == nullptr || std::ranges::count(c->wrt, name) > 0;
      };
      if (!c || !std::ranges::all_of(case_.wrt, is_wanted)) continue;
      ++tried;
      const Outcome outcome = outcome_of(*c);
      if (outcome == Outcome::cured) return true;
      recurred += outcome == Outcome::recurs ? 1 : 0;
    }
    return recurred == 0;
  }

  Target& target_;
  const TriggerOptions& options_;
  const Judgement& wanted_;
  Case case_;
  std::unique_ptr<Generator> calls_;
  Triggers found_;
  double side_ = 1;
};

}  // namespace

Triggers traits_of(const Case& c) {
  Triggers traits;
  if (c.compiled) traits.add(Trigger::compiled);
  const std::vector<double> values = floats_of(c);
  if (std::ranges::count(values, 0.0) > 0) traits.add(Trigger::zero);
  if (has_a_singular_matrix(c)) traits.add(Trigger::singular);
  if (has_a_tie(values)) traits.add(Trigger::tie);
  const auto is_round = [](double x) { return std::fmod(x, 0.125) == 0; };
  if (std::ranges::any_of(values, is_round)) traits.add(Trigger::exact);
  for (const Input& input : c.inputs) {
    if (is_float(input.tensor.dtype) && input.tensor.dtype != DType::f64)
      traits.add(Trigger::low_precision);
    if (input.layout != Layout::contiguous || c.direction_layout != Layout::contiguous)
      traits.add(Trigger::layout);
  }
  return traits;
}

Triggers find_triggers(Target& target, const Finding& finding, const TriggerOptions& options) {
  return is_finding(finding.judgement.verdict) && !finding.judgement.intermittent
             ? Search(target, finding, options).run()
             : Triggers();
}

}  // namespace jacfuzz
