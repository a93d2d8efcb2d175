#include "oracle/decide/pattern.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

namespace jacfuzz {
namespace {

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

}  // namespace

std::string as_a_factor(double factor) {
  if (factor == 0) return "is zero";
  if (std::abs(factor + 1) < 0.02) return "has the wrong sign";
  std::ostringstream text;
  text.precision(std::abs(factor - 1) < 0.1 ? 3 : 2);
  text << "is " << factor << (factor > 1 ? " times too large" : " times what it should be");
  return text.str();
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
  if (!(std::abs(factor - 1) > least_notable_change)) return sentences;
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
