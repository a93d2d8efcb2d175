#include "minimise/circumstances.h"

#include <algorithm>

#include "blame/diagnose.h"
#include "minimise/sizes.h"
#include "minimise/split.h"
#include "oracle/decide/tolerances.h"
#include "support/deadline.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

class Circumstances {
 public:
  Circumstances(Target& target, const Generator* generator, Finding& finding, Triggers& triggers)
      : target_(target),
        generator_(generator),
        case_(finding.c),
        found_(finding.judgement),
        triggers_(triggers) {}

  void note_layouts() {
    const auto how = [](Layout layout) {
      return layout == Layout::transposed ? " to be transposed in memory" : " not to be contiguous";
    };
    for (std::size_t k = 0; k < case_.inputs.size(); ++k) {
      Case plain = case_;
      const Layout layout = std::exchange(plain.inputs[k].layout, Layout::contiguous);
      if (layout != Layout::contiguous && passes(plain))
        add("It needs " + plain.inputs[k].name + how(layout));
    }
    Case plain = case_;
    if (std::exchange(plain.direction_layout, Layout::contiguous) != Layout::contiguous &&
        passes(plain))
      add(std::string("It needs the ") + (found_.modes.reverse ? "cotangent" : "tangent") +
          how(case_.direction_layout));
  }

  void note_constants() {
    for (const Input& input : case_.inputs) {
      if (!is_float(input.tensor.dtype) || case_.is_differentiated(input)) continue;
      Case more = case_;
      more.wrt.push_back(input.name);
      if (admits(more) && passes(more))
        add("It needs " + input.name + " not to require a gradient");
    }
  }

  void note_imaginary_parts() {
    Case real = case_;
    for (Input& input : real.inputs) {
      std::vector<double>& parts = input.tensor.data;
      for (std::size_t k = 1; input.role.complex && k < parts.size(); k += 2) parts[k] = 0;
    }
    if (real.point() != case_.point() && passes(real))
      add("It is right where the imaginary parts are zero, so look for a missing conjugate");
  }

  void note_sizes() {
    const std::vector<int> lengths = generator_->sizes_of(case_);
    for (std::size_t size = 0; size < lengths.size(); ++size) {
      if (lengths[size] <= longest_small_size) continue;
      const std::optional<Case> head = cropped(*generator_, case_, size, lengths[size] - 1, false);
      const std::optional<Case> tail = cropped(*generator_, case_, size, lengths[size] - 1, true);
      if (!head || !tail) continue;
      // If one value were the cause, either the first or the last elements would still hold it.
      const Judgement below = judged(*head);
      if (is_error(below) || is_error(judged(*tail))) continue;
      const int length = generator_->sizes_of(*head).at(size);
      triggers_.add(Trigger::large);
      std::string note = (found_.wrong_part.empty() ? "It" : found_.wrong_part) +
                         " is wrong from " + generator_->size_names(case_)[size] + " = " +
                         std::to_string(lengths[size]) + " on";
      if (below.verdict == Verdict::ok) note += ", and right at " + std::to_string(length);
      found_.notes.insert(found_.notes.begin(), std::move(note));
    }
  }

  void note_dtype() {
    const DType own = case_.find_input(case_.wrt[0])->tensor.dtype;
    std::vector<std::string> sound;
    for (const DType dtype : float_dtypes) {
      Case other = case_;
      for (Input& input : other.inputs) {
        if (input.tensor.dtype == own) round_to(input.tensor.dtype = dtype, input.tensor.data);
      }
      if (dtype == own || !admits(other)) continue;
      const Judgement judgement = judged(other);
      if (is_error(judgement)) return;
      // A coarser dtype may only hide the error.
      if (judgement.verdict == Verdict::ok &&
          relative_error() > noise::margin * noise::resolution(dtype))
        sound.emplace_back(name(dtype));
    }
    if (sound.empty()) return;
    if (own != DType::f64) triggers_.add(Trigger::low_precision);
    add("It shows in " + std::string(name(own)) + " only, and not in " + join(sound, " or "));
  }

 private:
  double relative_error() const {
    const auto& witness = found_.witness;
    const double error = witness ? std::abs(witness->got / witness->expected - 1) : NAN;
    return std::isnan(error) ? INFINITY : error;
  }
  void add(std::string sentence) { found_.notes.push_back(std::move(sentence)); }
  bool admits(const Case& c) const { return generator_ == nullptr || generator_->admits(c); }
  Judgement judged(const Case& c) const {
    try {
      return diagnose(target_, c, options_for(found_, false));
    } catch (const BadInput&) {
      return {.verdict = Verdict::inconclusive};
    }
  }
  bool passes(const Case& c) const { return judged(c).verdict == Verdict::ok; }

  Target& target_;
  const Generator* generator_;
  const Case& case_;
  Judgement& found_;
  Triggers& triggers_;
};

}  // namespace

void add_circumstances(Target& target, const Generator* generator, Finding& finding,
                       Triggers& triggers) {
  if (!is_error(finding.judgement) || is_fatal(finding.judgement.verdict) ||
      finding.judgement.intermittent)
    return;
  Judgement& found = finding.judgement;
  if (found.detail.starts_with("NotImplementedError") && found.checked.passed.forward) {
    found.notes.emplace_back(
        "Forward mode is right. If the function has no other, pass modes=[\"forward\"]");
  }
  Circumstances circumstances(target, generator, finding, triggers);
  try {
    if (finding.c.cut) {
      std::ranges::move(notes_on_the_split(target, finding), std::back_inserter(found.notes));
      return;
    }
    if (generator != nullptr) circumstances.note_sizes();
    circumstances.note_layouts();
    circumstances.note_constants();
    circumstances.note_imaginary_parts();
    if (generator != nullptr) circumstances.note_dtype();
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the notes so far stand.
  }
}

}  // namespace jacfuzz
