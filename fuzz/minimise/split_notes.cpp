// Most mistakes only give the micro-batches the wrong weights. So the gradient is written as a
// weighted sum of those that each micro-batch has alone, and so is that of the whole batch.
#include <Eigen/QR>

#include "case/cut.h"
#include "minimise/split.h"
#include "oracle/properties/split.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

using Eigen::VectorXd;

constexpr double close = 0.02;  // Leaves room for half precision.

VectorXd as_one_vector(const Gradients& gradients, int rank) {
  std::vector<double> all;
  for (int k = 0; gradients.values.status == Status::ok && k < gradients.weights(); ++k)
    all.insert(all.end(), gradients.of(rank, k).begin(), gradients.of(rank, k).end());
  return Eigen::Map<VectorXd>(all.data(), std::ssize(all));
}

// Empty unless one is a multiple of the other.
std::optional<double> factor_between(const VectorXd& got, const VectorXd& wanted) {
  const double factor = got.dot(wanted) / wanted.squaredNorm();
  const double left = (got - factor * wanted).norm();
  return left <= close * std::abs(1 - factor) * got.norm() ? std::optional(factor) : std::nullopt;
}

std::string times(double factor) {
  if (std::abs(factor - 0.5) < close / 2) return "half of";
  return std::abs(factor - 2) < 2 * close ? "twice" : number_text(factor, 3) + " times";
}

class SplitNotes {
 public:
  SplitNotes(Target& target, const Case& c, const Cut& cut)
      : target_(target),
        case_(c),
        cut_(cut),
        parts_(micro_batches_of(cut)),
        whole_(gradients_of(target, uncut(c))),
        truth_(as_one_vector(whole_, 0)),
        alone_(Eigen::MatrixXd::Zero(truth_.size(), cut.parts())) {
    for (int k = 0; k < cut.parts(); ++k) {
      const VectorXd own =
          as_one_vector(gradients_of(target, uncut(with_micro_batches(c, {parts_[k]}))), 0);
      if (own.size() == truth_.size() && own.allFinite()) alone_.col(k) = own;
    }
  }

  std::string of_a_failure() const {
    for (int k = 0; k < cut_.parts(); ++k) {
      if (alone_.col(k).isZero(0))
        return "One of the micro-batches has no gradient of its own, as when all its labels are "
               "ignored";
    }
    return {};
  }

  std::string of_a_wrong_number() const {
    const Gradients split = gradients_of(target_, case_);
    const VectorXd got = as_one_vector(split, 0);
    if (got.size() != truth_.size()) return {};
    for (int rank = 1; rank < cut_.ranks; ++rank) {
      if ((as_one_vector(split, rank) - got).norm() > close * (got - truth_).norm())
        return "The ranks disagree, so look for a reduction that is missing";
    }
    const auto solver = alone_.completeOrthogonalDecomposition();
    const auto is_a_sum = [&](const VectorXd& gradient) {
      return (alone_ * solver.solve(gradient) - gradient).norm() <
             2 * close * (got - truth_).norm();
    };
    const bool is_weighted = is_a_sum(got) && is_a_sum(truth_);
    const VectorXd shares = solver.solve(got);
    const VectorXd wanted = solver.solve(truth_);
    std::string note = is_weighted ? of_wrong_shares(shares, wanted) : "";
    if (note.empty()) note = of_a_factor(split);
    if (note.empty() && is_weighted) note = compared(shares, wanted);
    // A loss that is shared between ranks may be meant to mix their samples.
    if (!note.empty() || is_a_sum(truth_) || cut_.parts_of_a_rank() == 1) return note;
    return "The gradient of the whole batch is no weighted sum of those of its parts, so the "
           "samples of a batch affect each other";
  }

  bool needs_unequal_sizes() const {
    MicroBatches cropped = parts_;
    for (std::vector<int>& part : cropped) part.resize(std::ranges::min(cut_.sizes));
    return !cut_.is_even() && !fails_with(cropped);
  }

 private:
  bool fails_with(const MicroBatches& parts) const {
    return is_error(judge_split(target_, with_micro_batches(case_, parts)));
  }

  std::string of_wrong_shares(const VectorXd& got, const VectorXd& wanted) const {
    Eigen::Index fullest = 0;
    wanted.maxCoeff(&fullest);
    // Micro-batches that are all the same hide a wrong weighting, and no wrong total.
    if (!fails_with(MicroBatches(cut_.parts(), parts_[fullest]))) {
      return std::string(cut_.is_even() ? "It needs micro-batches with unequal token counts. "
                                        : "") +
             compared(got, wanted);
    }
    const int each = cut_.parts_of_a_rank();
    for (const int kept : {each - 1, 0}) {
      bool others_are_lost = each > 1 && got[kept] != 0;
      for (int k = 0; k < cut_.parts(); ++k) {
        const bool is_lost = wanted[k] > 0 && std::abs(got[k]) < close * wanted[k];
        others_are_lost = others_are_lost && (k % each == kept || is_lost);
      }
      if (others_are_lost)
        return std::string("Only the ") + (kept > 0 ? "last" : "first") + " micro-batch counts";
    }
    return {};
  }

  std::string compared(const VectorXd& got, const VectorXd& wanted) const {
    return std::string("In the sum, the ") +
           (cut_.parts_of_a_rank() > 1 ? "micro-batches" : "ranks") + " count for " + listed(got) +
           " instead of " + listed(wanted);
  }

  static std::string listed(const VectorXd& weights) {
    std::vector<std::string> numbers;
    for (const double x : weights)
      numbers.push_back(number_text(std::round(x * 1e3) / 1e3 + 0.0, 3));
    return "[" + join(numbers, ", ") + "]";
  }

  // Of all the weights, or of some while the others are right.
  std::string of_a_factor(const Gradients& split) const {
    const VectorXd got = as_one_vector(split, 0);
    std::string with = cut_.ranks > 1 ? counted(cut_.ranks, "rank") : "";
    if (const int each = cut_.parts_of_a_rank(); each > 1)
      with += (with.empty() ? "" : " and ") + std::to_string(each) + " micro-batches";
    const auto sentence = [&](const std::string& subject, double factor) {
      return subject + " is " + times(factor) + " the whole batch's" +
             (with.empty() ? "" : ", with " + with);
    };
    if (const auto factor = factor_between(got, truth_)) return sentence("Every gradient", *factor);
    VectorXd wrong = truth_;
    std::vector<std::string> names;
    for (Eigen::Index k = 0, first = 0; k < whole_.weights(); ++k) {
      const auto length = std::ssize(whole_.of(0, static_cast<int>(k)));
      if ((got - truth_).segment(first, length).norm() <=
          close * truth_.segment(first, length).norm()) {
        wrong.segment(first, length).setZero();
      } else if (names.size() < 4) {
        names.push_back(names.size() < 3 ? whole_.values.names.at(k) : "others");
      }
      first += length;
    }
    const auto factor = factor_between(got - truth_ + wrong, wrong);
    return factor ? sentence("The gradient of " + join(names, " and "), *factor) : "";
  }

  Target& target_;
  const Case& case_;
  const Cut& cut_;
  MicroBatches parts_;
  Gradients whole_;
  VectorXd truth_;
  Eigen::MatrixXd alone_;  // A column for each micro-batch. Zero if it has no gradient.
};

}  // namespace

std::vector<std::string> notes_on_the_split(Target& target, const Finding& finding) {
  if (!finding.c.cut) return {};
  const SplitNotes split(target, finding.c, *finding.c.cut);
  std::vector<std::string> notes{finding.judgement.verdict == Verdict::wrong_gradient
                                     ? split.of_a_wrong_number()
                                     : split.of_a_failure()};
  if (split.needs_unequal_sizes()) {
    notes.emplace_back(
        "It needs unequal numbers of samples. If your loader never gives those, pass "
        "equal_sizes=True");
  }
  std::erase(notes, "");
  return notes;
}

}  // namespace jacfuzz
