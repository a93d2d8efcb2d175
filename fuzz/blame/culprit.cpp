// Finds the op to blame for what a case shows as a whole.
#include <algorithm>
#include <set>

#include "blame/diagnose.h"
#include "blame/parts.h"
#include "case/batch.h"
#include "case/edit.h"
#include "oracle/decide/tolerances.h"
#include "oracle/properties/combine.h"

namespace jacfuzz {
namespace {

constexpr std::size_t most_emitted_calls = 200;

bool is_singular(Verdict verdict) {
  return verdict == Verdict::kink || verdict == Verdict::out_of_domain;
}

// One op, with an input of its own for each argument, and no sub-program.
bool is_plain_step(const Case& c) {
  if (c.program.size() != 1 || !c.program[0].bodies.empty()) return false;
  const std::vector<std::string>& args = c.program[0].args;
  return c.program[0].op == call_op || std::set(args.begin(), args.end()).size() == args.size();
}

bool has_ordinary_values(const Case& c) {
  return std::ranges::all_of(c.inputs, [](const Input& input) {
    return std::ranges::all_of(input.tensor.data, [](double x) { return noise::is_ordinary(x); });
  });
}

class Blame {
 public:
  Blame(Target& target, const DiagnoseOptions& options)
      : target_(target), options_{options.effort, options.screens} {}

  // `whole` is the finding that `c` shows as one function.
  Judgement blame(const Case& c, Judgement whole) {
    if (whole.flaky || whole.intermittent) {
      if (c.program.size() == 1) whole.op = c.program[0].op;
      return whole;
    }
    if (whole.culprit) {
      const Case slice = *std::exchange(whole.culprit, {});
      return within(slice, blame(slice, std::move(whole)));
    }
    if (is_plain_step(c)) return blame_step(c, std::move(whole));
    if (!is_error(whole.verdict)) return blame_warning(c, std::move(whole));

    Case lowest = c;
    lowest.order = whole.order;
    const bool has_bodies = c.program.size() == 1 && !c.program[0].bodies.empty();
    std::vector<Case> parts = has_bodies ? bodies_of(lowest) : steps_of(target_, lowest);
    if (has_bodies) std::ranges::move(emitted(lowest, whole), std::back_inserter(parts));
    Judgement innocent;
    std::optional<Verdict> singular;
    for (const Case& part : parts) {
      Judgement judgement = judge_part(part);
      if (is_error(judgement.verdict)) return within(part, std::move(judgement));
      if (is_singular(judgement.verdict) && !singular) singular = judgement.verdict;
      if (!singular && flips(part)) singular = Verdict::kink;
      combine(innocent, std::move(judgement));
    }
    // A wrong value can come from a step that nothing is differentiated through.
    for (const Case& constant : parts) {
      if (whole.verdict != Verdict::wrong_value || !constant.wrt.empty()) continue;
      Case part = constant;
      for (const Input& input : part.inputs) {
        if (is_float(input.tensor.dtype)) part.wrt.push_back(input.name);
      }
      Judgement judgement = judge_part(part);
      if (judgement.verdict == Verdict::wrong_value) return within(part, std::move(judgement));
    }
    // An operand that comes through a flat op has no tangent, and takes a constant's code path.
    for (const Case& part : parts) {
      for (std::size_t k = 0; !singular && part.wrt.size() > 1 && k < part.wrt.size(); ++k) {
        Case held = part;
        held.wrt.erase(held.wrt.begin() + static_cast<std::ptrdiff_t>(k));
        Judgement judgement = judge_part(held);
        if (is_error(judgement.verdict)) return within(held, std::move(judgement));
      }
    }
    // Sound steps can compose into a function that varies too fast for finite differences. A real
    // fault of the transform would show on ordinary values too. A chain of steps also keeps every
    // calling convention that each step keeps, unless a step breaks a tie.
    const bool in_a_chain = !whole.convention.empty() && c.program.size() > 1;
    if (innocent.verdict == Verdict::ok && whole.verdict == Verdict::wrong_gradient &&
        (in_a_chain || !std::ranges::all_of(parts, has_ordinary_values))) {
      innocent = inconclusive("every step is sound on its own");
    }
    return blame_transform(c, std::move(whole), innocent, singular);
  }

 private:
  static Judgement within(const Case& part, Judgement judgement) {
    if (!judgement.culprit && is_finding(judgement.verdict)) judgement.culprit = part;
    judgement.witness.reset();  // Its positions are those of the part.
    return judgement;
  }

  Judgement judge_alone(const Case& part, const DiagnoseOptions& options) {
    try {
      return diagnose_whole(target_, part, options);
    } catch (const BadInput&) {
      return nothing_checked();  // An op may emit a call in a form that no case can state.
    }
  }

  Judgement judge_part(const Case& part) {
    Judgement judgement = judge_alone(part, options_);
    return is_error(judgement.verdict) ? blame(part, std::move(judgement)) : judgement;
  }

  // An op is not to blame if one that it or its rules emit fails alone.
  Judgement blame_step(const Case& c, Judgement whole) {
    whole.op = c.program[0].op;
    if (!is_error(whole.verdict) || is_fatal(whole.verdict)) return whole;
    for (const Case& call : emitted(c, whole)) {
      if (call.program[0].op == whole.op) continue;
      Judgement judgement = judge_alone(call, quickly());
      if (!is_error(judgement.verdict)) continue;
      judgement.op = call.program[0].op;
      // The rule of a rule may be at fault.
      if (judgement.order < whole.order) judgement = blame_step(call, std::move(judgement));
      return within(call, std::move(judgement));
    }
    return whole;
  }

  std::vector<Case> emitted(const Case& c, const Judgement& whole) {
    // Under vmap even the ops that the outermost rule emits are batched.
    const int depth = whole.order + (whole.modes.vmap ? 1 : 0);
    std::vector<Case> calls;
    if (c.vmap.empty()) {
      calls = target_.emitted_calls(c, depth);
    } else if (batch_size(c) > 0) {
      const std::vector<Case> first = target_.emitted_calls(slice_of(c, 0), depth);
      const std::vector<Case> last = target_.emitted_calls(slice_of(c, batch_size(c) - 1), depth);
      for (std::size_t k = 0; k < first.size() && first.size() == last.size(); ++k) {
        calls.push_back(stacked(std::array{first[k], last[k]}));
      }
    }
    if (calls.size() > most_emitted_calls) calls.resize(most_emitted_calls);
    for (Case& call : calls) {
      call.order = whole.order;
      call.probe_seed = c.probe_seed;
    }
    // A batch of directions maps the calls that a rule makes, over any of their operands.
    for (std::size_t k = 0, count = calls.size();
         c.batched_directions && c.vmap.empty() && whole.modes.vmap && k < count; ++k) {
      calls.push_back(stacked(std::array{calls[k], calls[k]}));
    }
    return calls;
  }

  Judgement blame_warning(const Case& c, Judgement whole) {
    if (c.program.size() == 1) whole.op = c.program[0].op;
    if (options_.screens || c.program.size() == 1) return whole;
    for (const Case& part : steps_of(target_, c)) {
      Judgement judgement = judge_part(part);
      if (judgement.verdict == Verdict::precision_loss) judgement.op = part.program[0].op;
      if (is_finding(judgement.verdict)) return within(part, std::move(judgement));
    }
    return whole;
  }

  // Every part is sound on its own.
  Judgement blame_transform(const Case& c, Judgement whole, const Judgement& parts,
                            std::optional<Verdict> singular) {
    if (c.program.size() == 1) whole.op = c.program[0].op;
    if (is_fatal(whole.verdict)) return whole;
    Judgement rough{.verdict = singular.value_or(Verdict::kink),
                    .order = whole.order,
                    .detail = "a step is not smooth at its inputs"};
    // A step that takes one tensor twice is always at a tie, and has to get that right.
    const bool aliased = c.program.size() == 1 && c.program[0].bodies.empty();
    if (!aliased && (singular || whole.verdict == Verdict::wrong_at_kink)) return rough;
    if (whole.verdict == Verdict::wrong_at_kink) return whole;
    if (whole.verdict == Verdict::nonfinite_gradient) {
      if (singular) return rough;
      if (c.compiled && has_ordinary_values(c) &&
          !is_finding(diagnose_whole(target_, uncompiled(c), options_).verdict))
        return whole;
      whole.verdict = Verdict::precision_loss;
      whole.formula_is_right = true;
      whole.detail = "a tangent or cotangent overflows on its way through sound steps";
      return whole;
    }
    if (parts.verdict == Verdict::precision_loss && whole.verdict == Verdict::wrong_gradient) {
      whole.verdict = Verdict::precision_loss;
      return whole;
    }
    if (parts.verdict == Verdict::inconclusive) return parts;
    return persists(c) ? whole : rough;
  }

  // A comparison that flips beside the point is a jump that no step's derivative shows.
  bool flips(const Case& part) {
    if (part.wrt.empty()) return false;
    Case c = widened(part);
    const auto discrete_results = [&] {
      const auto function = target_.bind(c);
      std::vector<std::vector<double>> results;
      for (const Tensor& tensor : function->values().tensors) {
        if (!is_float(tensor.dtype)) results.push_back(tensor.data);
      }
      return results;
    };
    try {
      const auto here = discrete_results();
      if (here.empty()) return false;
      const std::vector<double> point = c.point();
      std::vector<double> moved = beside(point, DType::f64, Random(c.probe_seed));
      c.set_point(moved);
      if (discrete_results() != here) return true;
      for (std::size_t j = 0; j < point.size(); ++j) moved[j] = 2 * point[j] - moved[j];
      c.set_point(moved);
      return discrete_results() != here;
    } catch (const BadInput&) {
      return false;
    }
  }

  // Whether the error stays when the inputs are perturbed, which rules out a flipped comparison
  // inside a loop. In low precision a perturbation can land on new ties, so it is tried several
  // times, and in f64 if the error shows there.
  bool persists(Case c) {
    if (is_error(diagnose_whole(target_, widened(c), options_).verdict)) c = widened(c);
    const DType dtype = Subject(*target_.bind(c), c).dtype();
    const std::vector<double> point = c.point();
    Random random(c.probe_seed);
    for (int move = 0; move < 3; ++move) {
      c.set_point(beside(point, dtype, Random(random.bits())));
      if (!is_error(diagnose_whole(target_, c, options_).verdict)) return false;
    }
    return true;
  }

  Target& target_;
  DiagnoseOptions options_;
};

}  // namespace

Judgement find_culprit(Target& target, const Case& c, Judgement whole,
                       const DiagnoseOptions& options) {
  return Blame(target, options).blame(c, std::move(whole));
}

}  // namespace jacfuzz
