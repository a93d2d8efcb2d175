#include "minimise/minimise.h"

#include <algorithm>
#include <unordered_set>

#include "case/case_bytes.h"
#include "case/validate.h"
#include "minimise/candidates.h"
#include "oracle/oracle.h"

namespace jacfuzz {
namespace {

class Minimiser {
 public:
  Minimiser(Target& target, Finding finding, const MinimiseOptions& options)
      : target_(target), best_(std::move(finding)), options_(options), admits_(options.admits) {}

  Finding run() && {
    move_to_culprit();
    if (best_.c.order > best_.judgement.order) {
      Case lower = best_.c;
      lower.order = best_.judgement.order;
      attempt(std::move(lower));
    }
    // Rounder values can free further axes, and fewer axes further values.
    for (bool changed = true; changed && !exhausted();) {
      while (shrink_structure()) continue;
      changed = round_values();
    }
    return std::move(best_);
  }

 private:
  bool exhausted() const {
    return checks_ >= options_.max_checks || (options_.stop && options_.stop());
  }

  void move_to_culprit() {
    if (!best_.judgement.culprit) return;
    Case culprit = *best_.judgement.culprit;
    // The culprit may be an op that the campaign's own ops emit.
    if (admits_ && !admits_(culprit)) admits_ = nullptr;
    if (!holds(std::move(culprit))) admits_ = options_.admits;
  }

  // Keeps the case if it shows the same finding.
  bool holds(Case c) {
    ++checks_;
    Judgement judgement;
    try {
      judgement = judge(target_, c);
    } catch (const BadInput&) {
      return false;
    }
    const Judgement& wanted = best_.judgement;
    if (judgement.verdict != wanted.verdict || judgement.op != wanted.op ||
        (is_error(wanted.verdict) &&
         (judgement.modes != wanted.modes || judgement.order != wanted.order))) {
      return false;
    }
    c.note.clear();
    best_ = {std::move(c), std::move(judgement)};
    return true;
  }

  bool attempt(Case c) {
    if (exhausted() || c.program.empty() || c.wrt.empty()) return false;
    try {
      check_structure(c);
    } catch (const BadInput&) {
      return false;
    }
    if (!tried_.insert(std::hash<std::string>()(encode_case(c))).second) return false;
    return (!admits_ || admits_(c)) && holds(std::move(c));
  }

  bool shrink_structure() {
    const Case c = best_.c;
    const Offer offer = [this](Case candidate) { return attempt(std::move(candidate)); };
    return !exhausted() &&
           (offer_shorter_programs(target_, c, offer) || offer_simpler_settings(c, offer) ||
            offer_smaller_shapes(c, offer) || offer_simpler_attributes(c, offer));
  }

  bool round_values() {
    bool changed = false;
    for (std::size_t input = 0; input < best_.c.inputs.size(); ++input) {
      const std::size_t size = best_.c.inputs[input].tensor.data.size();
      for (std::size_t k = 0; k < size && !exhausted(); ++k) {
        // Equal values change together first, since a tie may be the trigger.
        changed = round_element(input, k, true) || round_element(input, k, false) || changed;
      }
    }
    return changed;
  }

  bool round_element(std::size_t input, std::size_t position, bool with_its_equals) {
    const DType dtype = best_.c.inputs[input].tensor.dtype;
    const double x = best_.c.inputs[input].tensor.data[position];
    for (const double rounder : rounder_values(x, dtype)) {
      Case next = best_.c;
      next.inputs[input].tensor.data[position] = rounder;
      for (Input& other : next.inputs) {
        if (with_its_equals && other.tensor.dtype == dtype)
          std::ranges::replace(other.tensor.data, x, rounder);
      }
      if (attempt(std::move(next))) return true;
    }
    return false;
  }

  Target& target_;
  Finding best_;
  const MinimiseOptions& options_;
  std::function<bool(const Case&)> admits_;
  std::unordered_set<std::size_t> tried_;
  int checks_ = 0;
};

}  // namespace

Finding minimise(Target& target, Finding finding, const MinimiseOptions& options) {
  return Minimiser(target, std::move(finding), options).run();
}

}  // namespace jacfuzz
