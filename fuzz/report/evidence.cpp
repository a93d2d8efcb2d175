#include "report/evidence.h"

#include <algorithm>

#include "case/case_json.h"
#include "jacfuzz/big_float.h"
#include "oracle/decide/tolerances.h"
#include "oracle/judge.h"
#include "oracle/measure/choice.h"
#include "oracle/measure/comparison.h"
#include "oracle/measure/second_differences.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int most_subjects = 400;  // Of the unit directions that the inner levels take.
constexpr int longest_side = 2000;
constexpr std::size_t most_refined_rows = 128;
constexpr int most_refined_entries = 1024;
constexpr int probes = 3;
constexpr double exact_seconds = 2;

// Where a higher derivative is NaN, the one below is often flat with rounding, as for sinc at 0.
bool zero_may_be_rounding(const Comparison& comparison, int row, int col) {
  return comparison.subject().order() > 1 && std::ranges::any_of(both_modes, [&](Mode mode) {
           return comparison.has(mode) && !std::isfinite(comparison.native({mode, row, col}));
         });
}

// As `claim`. Another direction goes first, since a batch of one, or its first item, hides what
// mixes the items up.
Answer claim_in_a_batch(const Subject& subject, Mode mode) {
  const bool forward = mode == Mode::forward;
  const int length = forward ? subject.inputs() : subject.outputs();
  Matrix directions(length + 1, length);
  for (int k = 0; k < length; ++k) {
    directions(0, k) = 3;
    directions(k + 1, k) = 1;
  }
  Answer answer = subject.derivative(mode, directions, {.batched = true});
  if (!usable(answer)) return answer;
  Matrix entries(subject.inputs(), subject.outputs());
  for (int j = 0; j < entries.rows; ++j) {
    for (int i = 0; i < entries.cols; ++i)
      entries(j, i) = forward ? answer.results(j + 1, i) : answer.results(i + 1, j);
  }
  answer.results = std::move(entries);
  return answer;
}

// Whether a batch of directions gives the results of a plain loop, in another order.
bool mixes_items(const Subject& subject, Mode mode) {
  Random random = subject.random(0);
  const Matrix directions = subject.random_directions(mode, probes, random);
  const Answer looped = subject.derivative(mode, directions);
  const Answer batched = subject.derivative(mode, directions, {.batched = true});
  if (!usable(looped) || !usable(batched) || looped.results.data == batched.results.data)
    return false;
  std::vector<std::vector<double>> rows;
  std::vector<std::vector<double>> of_the_batch;
  for (int k = 0; k < probes; ++k) {
    rows.emplace_back(looped.results.row(k).begin(), looped.results.row(k).end());
    of_the_batch.emplace_back(batched.results.row(k).begin(), batched.results.row(k).end());
  }
  return std::ranges::is_permutation(rows, of_the_batch);
}

class Gatherer {
 public:
  Gatherer(Function& function, const Case& c, const Judgement& judgement, const Target& target)
      : function_(function),
        case_(c),
        judgement_(judgement),
        base_(function, c),
        order_(is_finding(judgement.verdict) ? judgement.order : 1),
        judgeable_(differences_can_judge(target, c)),
        costly_calls_(target.traits().costly_calls) {}

  void gather(Evidence& evidence) {
    if (case_.cut) return;  // Its results are gradients already.
    fill(evidence, false);
    add_expected_value(evidence);
    if (arithmetic().batched && evidence.mismatch.worst)
      evidence.mixes_items = mixes_items(base_, evidence.mismatch.worst->mode);
    // Unit vectors do not show a rule that is not linear.
    const bool about_numbers = judgement_.verdict <= Verdict::nonfinite_gradient;
    if (!about_numbers || evidence.mismatch.worst || judgement_.witness || evidence.directional ||
        base_.inputs() == 0 || base_.outputs() == 0)
      return;
    Evidence along_directions;
    fill(along_directions, true);
    if (along_directions.mismatch.worst) evidence.mismatch = along_directions.mismatch;
  }

  void fill(Evidence& evidence, bool along_directions) {
    const double n = base_.inputs();
    const double m = base_.outputs();
    const double rows = m * std::pow(n, order_ - 1);
    evidence.directional = along_directions || rows * n > max_jacobian_entries ||
                           std::max(n, m) > longest_side ||
                           std::pow(std::max(n, m), order_ - 1) > most_subjects;
    // Differences of so large a function would cost much, and tell less than the witness.
    if (base_.is_huge() || (evidence.directional && judgement_.by_the_reference)) return;
    const Matrix blank = evidence.directional ? Matrix(probes, probes, NAN)
                                              : Matrix(static_cast<int>(rows), base_.inputs(), NAN);
    numeric_ = slack_ = blank;
    for (const Mode mode : both_modes) {
      if (!died(mode)) claimed(mode) = blank;
    }
    const Nesting reverse = inner_modes(Mode::reverse);
    const Nesting forward = inner_modes(Mode::forward);
    if (reverse == forward) {
      visit(reverse, {true, true}, evidence.directional);
    } else {
      visit(forward, {.forward = true}, evidence.directional);
      visit(reverse, {.reverse = true}, evidence.directional);
    }
    evidence.reverse = claimed(Mode::reverse);
    evidence.forward = claimed(Mode::forward);
    evidence.numeric = numeric_;
    evidence.mismatch = mismatch(evidence.directional);
  }

  // The entry that was refuted stands for the finding, unless its place is along random directions
  // and the Jacobians show another.
  void add_witness(Mismatch& mismatch) const {
    if (judgement_.shapes) mismatch = {1, std::max(mismatch.total, 1), INFINITY, INFINITY};
    if (!judgement_.witness) return;
    const Witness& witness = *judgement_.witness;
    if (witness.inputs.empty() || judgement_.verdict == Verdict::wrong_value) {
      const double error = std::abs(witness.got - witness.expected);
      mismatch = {1, base_.outputs(), std::isfinite(error) ? error : INFINITY, 1};
      if (std::isfinite(error))
        mismatch.max_rel = error / std::max(std::abs(witness.got), std::abs(witness.expected));
      mismatch.worst = {.mode = witness.mode,
                        .row = std::max(witness.output, 0),
                        .column = 0,
                        .got = witness.got,
                        .expected = witness.expected,
                        .of_a_value = true};
      if (order_ == 1 && witness.output >= 0)
        mismatch.worst->output = output_element(witness.output);
      return;
    }
    const bool is_an_entry = order_ == 1 && witness.output != along_a_direction &&
                             witness.inputs[0] != along_a_direction;
    if (mismatch.worst && (order_ > 1 || (!is_an_entry && judgement_.modes.vmap))) return;
    Mismatch::Entry entry{.mode = witness.mode,
                          .row = std::max(witness.output, 0),
                          .column = std::max(witness.inputs[0], 0),
                          .got = witness.got,
                          .expected = witness.expected,
                          .in_f64 = witness.in_f64};
    if (order_ == 1) name_elements(entry);
    entry.inputs.resize(order_);
    entry.inputs.back() =
        witness.inputs[0] == along_a_direction ? Element{} : input_element(entry.column);
    if (witness.output == along_a_direction) entry.output = {};
    for (const int input : std::span(witness.inputs).subspan(1))
      entry.tied.push_back(input_element(input));
    entry.positions.insert(entry.positions.end(), witness.inputs.begin() + 1, witness.inputs.end());
    if (!is_an_entry) entry.positions.clear();
    if (mismatch.count == 0) {
      const double error = std::abs(entry.got - entry.expected);
      const bool finite = std::isfinite(error);
      mismatch = {
          1, std::max(mismatch.total, 1), finite ? error : INFINITY,
          finite ? error / std::max(std::abs(entry.got), std::abs(entry.expected)) : INFINITY};
    }
    mismatch.worst = std::move(entry);
  }

  // Differences of a gradient that is itself spoiled give no second derivative, but values can.
  void add_expected_value(Evidence& evidence) const {
    std::optional<Mismatch::Entry>& worst = evidence.mismatch.worst;
    if (order_ != 2 || !judgeable_ || !worst || !std::isnan(worst->expected) ||
        worst->positions.size() != 3)
      return;
    const std::vector<int>& at = worst->positions;
    worst->expected = second_derivative(base_, at[0], at[1], at[2]);
    if (evidence.numeric) (*evidence.numeric)(worst->row, worst->column) = worst->expected;
  }

 private:
  // Where a subject's outputs lie among the rows: an index for the case's output and one for each
  // inner level, of which one runs over the subject's outputs.
  struct Place {
    std::vector<int> indices{0};
    std::size_t running = 0;
  };

  std::optional<Matrix>& claimed(Mode mode) { return claims_[static_cast<int>(mode)]; }
  const std::optional<Matrix>& claimed(Mode mode) const { return claims_[static_cast<int>(mode)]; }

  bool died(Mode mode) const {
    return is_fatal(judgement_.verdict) && (judgement_.modes[mode] || judgement_.modes.vmap);
  }

  // Innermost first: those under which this mode failed, or else those of any failure.
  Nesting inner_modes(Mode outer) const {
    Nesting modes(order_, Mode::reverse);
    const auto own = std::ranges::find(judgement_.nestings, outer,
                                       [](const Nesting& nesting) { return nesting[0]; });
    if (!judgement_.nestings.empty())
      modes = own != judgement_.nestings.end() ? *own : judgement_.nestings[0];
    return {modes.rbegin(), modes.rend() - 1};
  }

  void visit(std::span<const Mode> inner, Modes modes, bool directional) {
    if (!directional) {
      descend(base_, inner, modes, {});
      return;
    }
    Subject subject = base_;
    for (const Mode mode : inner) {
      if (subject.status() == Status::ok) subject = subject.derived(mode);
    }
    if (subject.status() == Status::ok) probe(subject, modes);
  }

  void descend(const Subject& subject, std::span<const Mode> inner, Modes modes,
               const Place& place) {
    if (subject.status() != Status::ok) return;
    if (inner.empty()) {
      compare(subject, modes, place);
      return;
    }
    const bool forward = inner[0] == Mode::forward;
    const int length = forward ? subject.inputs() : subject.outputs();
    for (int k = 0; k < length; ++k) {
      Place next = place;
      next.indices.push_back(k);
      if (!forward) next.indices[std::exchange(next.running, place.indices.size())] = k;
      descend(subject.derived(inner[0], unit_vectors(std::array{k}, length)), inner.subspan(1),
              modes, next);
    }
  }

  int row_of(Place place, int output) const {
    place.indices[place.running] = output;
    int row = 0;
    for (const int index : place.indices) row = row * base_.inputs() + index;
    return row;
  }

  Query arithmetic() const {
    return {.batched = case_.batched_directions && case_.vmap.empty() && judgement_.modes.vmap};
  }

  void compare(const Subject& subject, Modes modes, const Place& place) {
    if (subject.inputs() == 0 || subject.outputs() == 0) return;
    Block everything;
    for (int j = 0; j < subject.inputs(); ++j) everything.inputs.push_back(j);
    std::vector<int> rows;
    for (int i = 0; i < subject.outputs(); ++i) {
      everything.outputs.push_back(i);
      rows.push_back(row_of(place, i));
    }
    const Block block = whole_block(subject);
    const std::unique_ptr<Reference> reference = suitable_reference(subject);
    Comparison comparison(*reference, block);
    for (const Mode mode : both_modes) {
      if (!modes[mode] || !claimed(mode)) continue;
      const Answer answer =
          arithmetic().batched ? claim_in_a_batch(subject, mode) : claim(subject, mode, everything);
      if (!usable(answer)) {
        claimed(mode).reset();
        continue;
      }
      Matrix finite(block.rows(), block.cols());
      for (int j = 0; j < subject.inputs(); ++j) {
        for (int i = 0; i < subject.outputs(); ++i)
          (*claimed(mode))(rows[i], j) = answer.results(j, i);
      }
      for (int a = 0; a < block.rows(); ++a) {
        for (int b = 0; b < block.cols(); ++b)
          finite(a, b) = answer.results(block.inputs[a], block.outputs[b]);
      }
      comparison.enter(mode, std::move(finite));
    }
    if (block.rows() > 0 && block.cols() > 0 && judgeable_ && comparison.take_first_look()) {
      record_reference(comparison, rows);
    }
  }

  void record_reference(Comparison& comparison, std::span<const int> rows) {
    const Block& block = comparison.block();
    // If calls are cheap, every estimate is refined, so that the report shows exact numbers.
    const bool refines_all = !costly_calls_ && block.rows() <= most_refined_entries / block.cols();
    std::vector<int> refined;
    for (int a = 0; a < block.rows(); ++a) {
      if (!comparison.refined(a) &&
          (refines_all || comparison.doubt(a, every_mode) != Comparison::none))
        refined.push_back(a);
    }
    try {
      const math::BigFloat::Budget budget(exact_seconds /
                                          std::pow(base_.inputs() + base_.outputs(), order_ - 1));
      comparison.refine(std::span(refined).first(std::min(refined.size(), most_refined_rows)));
    } catch (const math::BigFloat::OverBudget&) {  // NOLINT(bugprone-empty-catch)
      // The rows in doubt stay undecided.
    }
    for (int a = 0; a < block.rows(); ++a) {
      if (!comparison.refined(a) && comparison.doubt(a, every_mode) > Comparison::tiny_entry)
        continue;
      for (int b = 0; b < block.cols(); ++b) {
        const Estimate& estimate = comparison.estimates()(a, b);
        const auto [value, radius] = estimate.slope;
        if (!estimate.smooth() || radius > noise::gross * std::max(comparison.largest(), 1.0))
          continue;
        const int row = rows[block.outputs[b]];
        // What lies within its own error of zero is shown as zero.
        const double zero = zero_may_be_rounding(comparison, a, b) ? NAN : 0;
        numeric_(row, block.inputs[a]) = estimate.slope.admits(0) ? zero : value;
        slack_(row, block.inputs[a]) =
            radius + comparison.allowance({Mode::reverse, a, b}, comparison.native_dtype());
      }
    }
  }

  void probe(const Subject& subject, Modes modes) {
    Random random = subject.random(0);
    const Matrix tangents = subject.random_directions(Mode::forward, probes, random);
    const Matrix cotangents = subject.random_directions(Mode::reverse, probes, random);
    const auto dot = [](std::span<const double> direction, std::span<const double> other) {
      double sum = 0;
      for (std::size_t k = 0; k < direction.size(); ++k)
        sum += direction[k] != 0 ? direction[k] * other[k] : 0;
      return sum;
    };
    for (const Mode mode : both_modes) {
      if (!modes[mode] || !claimed(mode)) continue;
      const bool forward = mode == Mode::forward;
      const Answer answer = subject.derivative(mode, forward ? tangents : cotangents, arithmetic());
      if (!usable(answer)) claimed(mode).reset();
      for (int k = 0; k < probes * probes && usable(answer); ++k) {
        const int a = k / probes;
        const int b = k % probes;
        (*claimed(mode))(a, b) = forward ? dot(cotangents.row(a), answer.results.row(b))
                                         : dot(tangents.row(b), answer.results.row(a));
      }
    }
    if (!judgeable_) return;
    const std::unique_ptr<Reference> reference = suitable_reference(subject);
    const double resolution =
        std::max(noise::resolution(subject.dtype()), noise::resolution(reference->precision()));
    const std::vector<int> outputs = whole_block(subject).outputs;
    const std::optional<Estimates> slopes = reference->look_along(tangents, outputs);
    for (int b = 0; b < probes && slopes; ++b) {
      std::vector<double> values(subject.outputs());
      double slack = 0;
      for (int k = 0; k < slopes->cols; ++k) {
        const auto [value, radius] = (*slopes)(b, k).slope;
        values[outputs[k]] = value;
        slack = std::hypot(slack, noise::margin * resolution * std::abs(value) + 2 * radius);
      }
      for (int a = 0; a < probes; ++a) {
        numeric_(a, b) = dot(cotangents.row(a), values);
        slack_(a, b) = slack;
      }
    }
  }

  Mismatch mismatch(bool directional) const {
    Mismatch found{.total = numeric_.rows * numeric_.cols};
    double worst = -1;
    for (int k = 0; k < found.total; ++k) {
      const double expected = numeric_.data[k];
      bool off = false;
      for (const Mode mode : both_modes) {
        if (!claimed(mode)) continue;
        const double got = claimed(mode)->data[k];
        const double error = std::isfinite(got) ? std::abs(got - expected) : INFINITY;
        const bool blamed = !std::isfinite(got) && !judgeable_ && judgement_.modes[mode];
        if (!blamed && !(error > slack_.data[k])) continue;
        off = true;
        found.max_abs = std::max(found.max_abs, error);
        found.max_rel = std::max(
            found.max_rel,
            std::isfinite(error) ? error / std::max(std::abs(expected), std::abs(got)) : error);
        // The entry that stands for the finding is one of its kind, in a mode at fault.
        const bool fitting =
            judgement_.modes[mode] &&
            std::isfinite(got) != (judgement_.verdict == Verdict::nonfinite_gradient);
        const double weight = (fitting ? 2 : 0) + std::atan(error) / 2;
        if (weight <= worst) continue;
        worst = weight;
        found.worst = {mode, k / numeric_.cols, k % numeric_.cols, {}, {}, got, expected};
      }
      found.count += off ? 1 : 0;
    }
    if (found.worst && !directional) name_elements(*found.worst);
    if (found.worst && !directional && judgement_.verdict == Verdict::wrong_gradient &&
        judgement_.convention.empty() && !judgement_.by_the_reference)
      found.pattern = pattern(found.worst->mode);
    return found;
  }

  std::string pattern(Mode mode) const {
    const std::optional<Matrix>& got = claimed(mode);
    if (!got) return {};
    JacobianMistake mistake{*got, numeric_, slack_, case_.point()};
    for (int j = 0; j < numeric_.cols; ++j) mistake.columns.push_back(input_element(j));
    for (int i = 0; i < numeric_.rows && order_ == 1; ++i)
      mistake.rows.push_back(output_element(i));
    return describe_mistake(mistake);
  }

  static Element element(std::string name, int position, const Shape& shape, bool complex) {
    if (!complex) return {std::move(name), unravel(position, shape)};
    const bool imaginary = position % 2 == 1;
    return {name + (imaginary ? ".imag" : ".real"),
            unravel(position / 2, shape.without(shape.rank() - 1)), imaginary};
  }

  void name_elements(Mismatch::Entry& entry) const {
    int position = entry.row;
    entry.inputs = {input_element(entry.column)};
    entry.positions = {entry.column};
    for (int level = 1; level < order_; ++level) {
      entry.inputs.insert(entry.inputs.begin(), input_element(position % base_.inputs()));
      entry.positions.insert(entry.positions.begin(), position % base_.inputs());
      position /= base_.inputs();
    }
    entry.positions.insert(entry.positions.begin(), position);
    entry.output = output_element(position);
  }

  Element output_element(int position) const {
    const std::vector<Tensor>& results = function_.values().tensors;
    const std::vector<std::string>& own = function_.values().names;
    const std::vector<std::string>& names =
        own.size() == results.size() ? own : case_.result_names();
    for (std::size_t k = 0; k < results.size(); ++k) {
      const int size = function_.values().outputs_of(k);
      if (position < size) {
        // A case has one name for all the results of a user's function.
        const std::string name =
            names.size() == results.size() ? names[k] : names[0] + "[" + std::to_string(k) + "]";
        return element(name, position, results[k].shape,
                       std::ranges::count(function_.values().complex, k) > 0);
      }
      position -= size;
    }
    return {};
  }

  Element input_element(int position) const {
    for (const std::string& name : case_.wrt) {
      const Input& input = *case_.find_input(name);
      const Shape& shape = input.tensor.shape;
      if (position < shape.size()) return element(name, position, shape, input.role.complex);
      position -= shape.size();
    }
    return {};
  }

  Function& function_;
  const Case& case_;
  const Judgement& judgement_;
  Subject base_;
  int order_;
  bool judgeable_;  // By finite differences.
  bool costly_calls_;
  std::array<std::optional<Matrix>, 2> claims_;
  Matrix numeric_;
  Matrix slack_;
};

}  // namespace

Evidence gather_evidence(Target& target, const Case& c, const Judgement& judgement) {
  Evidence evidence;
  if (is_fatal(judgement.verdict) && !judgement.modes.reverse && !judgement.modes.forward)
    return evidence;
  std::unique_ptr<Function> function;
  try {
    function = target.bind(c);
  } catch (const BadInput&) {
    return evidence;  // A batching rule that throws leaves nothing to show.
  }
  if (function->values().status != Status::ok) return evidence;
  for (const Tensor& value : function->values().tensors)
    evidence.values.push_back(
        value.shape.size() <= longest_listed_tensor ? value : Tensor{value.dtype, value.shape});
  Gatherer gatherer(*function, c, judgement, target);
  // Whatever is cut short here, the finding still has its witness.
  try {
    const math::BigFloat::Budget budget(exact_seconds);
    gatherer.gather(evidence);
  } catch (const math::BigFloat::OverBudget&) {  // NOLINT(bugprone-empty-catch)
  } catch (const OutOfTime&) {                   // NOLINT(bugprone-empty-catch)
  }
  gatherer.add_witness(evidence.mismatch);
  return evidence;
}

}  // namespace jacfuzz
