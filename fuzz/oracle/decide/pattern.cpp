#include "oracle/decide/pattern.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

namespace jacfuzz {
namespace {

constexpr double least_telling_change = 0.01;

// Empty unless few enough of them are wrong for that to be a clue.
std::string which(const std::set<int>& wrong, int count, const std::string& noun,
                  const std::string& name) {
  const int first = *wrong.begin();
  if (wrong.size() == 1 && count > 3) {
    const std::string one = first == count - 1 ? "the last " + noun
                                               : (first == 0 ? "the first " + noun
                                                             : noun + " " + std::to_string(first));
    return "Only " + one + " of " + name + " is wrong";
  }
  if (first < 2 || 2 * std::ssize(wrong) <= count - first) return {};
  return "Only the " + noun + "s of " + name + " from " + std::to_string(first) + " on are wrong";
}

std::string as_a_factor(double factor) {
  if (factor == 0) return "is zero";
  if (std::abs(factor + 1) < 0.02) return "has the wrong sign";
  std::ostringstream text;
  text.precision(std::abs(factor - 1) < 0.1 ? 3 : 2);
  text << "is " << factor << (factor > 1 ? " times too large" : " times what it should be");
  return text.str();
}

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
    if (std::string text = by_a_factor(); !text.empty()) return text;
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
    if (!has_slope(largest) || !shown || !(std::abs(factor - 1) > least_telling_change) ||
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

std::vector<std::string> describe_mistake(const std::string& name, const Shape& shape,
                                          std::span<const double> got,
                                          std::span<const double> truth,
                                          std::span<const double> allowed) {
  const int count = static_cast<int>(got.size());
  const int length = shape.rank() > 0 ? shape.back() : 1;
  std::vector<int> wrong;
  std::set<int> rows;
  std::set<int> columns;
  double product = 0;
  double square = 0;
  for (int k = 0; k < count; ++k) {
    if (!std::isfinite(allowed[k]) || std::abs(got[k] - truth[k]) <= allowed[k]) continue;
    wrong.push_back(k);
    rows.insert(k / length);
    columns.insert(k % length);
    product += got[k] * truth[k];
    square += truth[k] * truth[k];
  }
  if (wrong.empty()) return {};
  std::vector<std::string> sentences;
  std::string place = which(rows, count / length, "row", name);
  if (place.empty()) place = which(columns, length, shape.rank() > 1 ? "column" : "element", name);
  if (!place.empty()) sentences.push_back(place);

  const double factor = product / square;
  if (!(std::abs(factor - 1) > least_telling_change)) return sentences;
  const auto follows = [&](int k) { return !(std::abs(got[k] - factor * truth[k]) > allowed[k]); };
  bool throughout = std::isfinite(factor);
  for (int k = 0; k < count; ++k) throughout = throughout && follows(k);
  if (throughout && place.empty()) {
    sentences.push_back(name + " " + as_a_factor(factor));
  } else if (!place.empty() && std::isfinite(factor) && (factor == 0 || wrong.size() > 1) &&
             std::ranges::all_of(wrong, follows)) {
    sentences.push_back("There it " + as_a_factor(factor));
  }
  return sentences;
}

}  // namespace jacfuzz
