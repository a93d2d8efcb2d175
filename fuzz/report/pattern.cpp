#include "report/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "oracle/decide/pattern.h"

namespace jacfuzz {
namespace {

class JacobianPattern {
 public:
  explicit JacobianPattern(const JacobianMistake& mistake) : m_(mistake), width_(mistake.got.cols) {
    for (int k = 0; k < std::ssize(m_.got.data); ++k) {
      if (std::isnan(truth(k))) continue;
      if (!std::isfinite(got(k))) finite_ = false;
      (near(k, truth(k)) ? right_ : wrong_).push_back(k);
    }
  }

  std::string describe() const {
    if (!finite_ || wrong_.empty()) return {};
    if (is_conjugated())
      return "Only signs of imaginary parts are wrong: a conjugate is missing, or one too many";
    if (is_transposed()) return "The Jacobian is transposed";
    std::string factor = by_a_factor();
    if (is_in_log_x()) {
      const std::string& input = input_of(wrong_[0]);
      return (factor.empty() ? "It is " + input + " times the true one" : factor) +
             ", as if it were taken in log " + input;
    }
    if (!factor.empty()) return factor;
    if (std::string text = by_a_term(); !text.empty()) return text;
    return by_its_place();
  }

 private:
  double got(int k) const { return m_.got.data[k]; }
  double truth(int k) const { return m_.truth.data[k]; }
  bool near(int k, double value) const { return std::abs(got(k) - value) <= m_.allowed.data[k]; }
  bool has_slope(int k) const { return std::abs(truth(k)) > m_.allowed.data[k]; }
  bool is_square() const { return !m_.rows.empty() && m_.got.rows == width_ && width_ > 1; }
  bool on_the_diagonal(int k) const { return k / width_ == k % width_; }
  const std::string& input_of(int k) const { return m_.columns[k % width_].name; }

  bool is_conjugated() const {
    return !m_.rows.empty() && std::ranges::all_of(wrong_, [&](int k) {
      return near(k, -truth(k)) &&
             (m_.rows[k / width_].imaginary || m_.columns[k % width_].imaginary);
    });
  }

  bool is_transposed() const {
    const auto mirrors = [&](int k) { return near(k, m_.truth(k % width_, k / width_)); };
    return is_square() && std::ranges::all_of(wrong_, mirrors) &&
           std::ranges::all_of(right_, mirrors);
  }

  bool is_in_log_x() const {
    const auto follows = [&](int k) { return near(k, m_.point[k % width_] * truth(k)); };
    const auto is_positive = [&](int k) { return m_.point[k % width_] > 0; };
    return !m_.rows.empty() && std::ranges::all_of(wrong_, is_positive) &&
           std::ranges::all_of(wrong_, follows) && std::ranges::all_of(right_, follows);
  }

  // Any one wrong number is some factor off, so it takes two to show an odd one.
  std::string by_a_factor() const {
    const int largest = std::ranges::max(wrong_, {}, [&](int k) { return std::abs(truth(k)); });
    const double factor = got(largest) / truth(largest);
    const std::string& input = input_of(largest);
    const auto follows = [&](int k) { return near(k, factor * truth(k)); };
    const auto same_input = [&](int k) { return input_of(k) == input; };
    const bool one_input = std::ranges::all_of(wrong_, same_input);
    const auto spared = [&](int k) { return has_slope(k) && (!one_input || same_input(k)); };
    const auto is = [&](double round) { return near(largest, round * truth(largest)); };
    const bool shown = std::ranges::any_of(std::array{0.0, -1.0, 2.0, 0.5}, is) ||
                       std::ranges::any_of(wrong_, [&](int k) { return !near(k, got(largest)); });
    if (!has_slope(largest) || !shown || !(std::abs(factor - 1) > least_notable_change) ||
        !std::ranges::all_of(wrong_, follows) || std::ranges::any_of(right_, spared))
      return {};
    const bool named = one_input && m_.columns.front().name != m_.columns.back().name;
    return (named ? "The derivative in " + input : "The whole derivative") + " " +
           as_a_factor(is(0) ? 0 : factor);
  }

  std::string by_a_term() const {
    if (!is_square() || wrong_.size() < 2) return {};
    const auto vanishes_beside = [&](int k) { return on_the_diagonal(k) || near(k, 0); };
    if (std::ranges::all_of(wrong_, vanishes_beside) &&
        std::ranges::all_of(right_, vanishes_beside) &&
        !std::ranges::all_of(wrong_, [&](int k) { return on_the_diagonal(k); }))
      return "It has only a diagonal, so the term that links the elements is missing";
    const bool has_links =
        std::ranges::any_of(right_, [&](int k) { return has_slope(k) && !on_the_diagonal(k); });
    const bool diagonal = std::ranges::all_of(wrong_, [&](int k) { return on_the_diagonal(k); });
    return diagonal && has_links ? "Only the diagonal is wrong, as if a term were missing there"
                                 : "";
  }

  std::string by_its_place() const {
    if (std::ranges::none_of(right_, [&](int k) { return has_slope(k); })) return {};
    if (wrong_.size() == 1) return "Only this entry is wrong";
    const auto all = [&](const auto& part) {
      return std::ranges::all_of(wrong_, [&](int k) { return part(k) == part(wrong_[0]); });
    };
    if (m_.got.rows > 1 && all([&](int k) { return k / width_; }))
      return "Only this row of the Jacobian is wrong";
    if (width_ > 1 && all([&](int k) { return k % width_; }))
      return "Only this column of the Jacobian is wrong";
    const bool one_input = all([&](int k) { return input_of(k); }) &&
                           m_.columns.front().name != m_.columns.back().name;
    return one_input ? "Only the derivative in " + input_of(wrong_[0]) + " is wrong" : "";
  }

  const JacobianMistake& m_;
  int width_;
  bool finite_ = true;
  std::vector<int> right_;
  std::vector<int> wrong_;
};

}  // namespace

std::string describe_mistake(const JacobianMistake& mistake) {
  return JacobianPattern(mistake).describe();
}

}  // namespace jacfuzz
