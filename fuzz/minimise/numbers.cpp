// Candidates with rounder numbers.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "minimise/candidates.h"
#include "support/number.h"

namespace jacfuzz {
namespace {

double with_digits(double x, int digits) {
  std::array<char, 40> text{};
  const char* end =
      std::to_chars(text.data(), text.data() + text.size(), x, std::chars_format::general, digits)
          .ptr;
  double rounded = x;
  read_number({text.data(), end}, rounded);
  return rounded;
}

// Simpler values for one element, the simplest first.
std::vector<double> rounder_values(double x, DType dtype) {
  std::vector<double> choices{0, 1};
  if (is_float(dtype)) {
    choices = {1, 0, 2, -1, 0.5, 3, -2};
    // A power of ten on the way to 1 shows how extreme the value has to be.
    const int exponent = std::isfinite(x) && x != 0 ? static_cast<int>(std::log10(std::abs(x))) : 0;
    for (const int fraction : {8, 4, 2, 1})
      choices.push_back(std::copysign(std::pow(10.0, exponent / fraction), x));
    for (const int digits : {1, 2, 3, 6}) choices.push_back(with_digits(x, digits));
  } else if (is_integer(dtype)) {
    choices.push_back(std::trunc(x / 2));
  }
  std::vector<double> simpler;
  for (const double choice : choices) {
    const double value = round_to(dtype, choice);
    if (value == x && std::signbit(value) == std::signbit(x)) break;
    if (std::isfinite(value) && std::ranges::count(simpler, value) == 0) simpler.push_back(value);
  }
  return simpler;
}

// Gives each element the value that `choose` finds for it, where that is simpler.
template <class Choose>
Case with_run_rounded(Case c, const Run& run, const Choose& choose) {
  Tensor& tensor = c.inputs[run.input].tensor;
  for (double& x : std::span(tensor.data).subspan(run.first, run.count)) {
    const double choice = round_to(tensor.dtype, choose(x));
    if (std::ranges::count(rounder_values(x, tensor.dtype), choice) > 0) x = choice;
  }
  return c;
}

// Counts from 1 in place of the ones, leaving out the numbers that are taken. Stops at one digit.
bool offer_counting(const Case& c, std::size_t first_input, std::size_t inputs,
                    const Offer& offer) {
  Case next = c;
  std::vector<double*> ones;
  std::vector<double> unused{1, 2, 3, 4, 5, 6, 7, 8, 9};
  for (Input& input : std::span(next.inputs).subspan(first_input, inputs)) {
    if (!is_float(input.tensor.dtype) || !input.role.is_argument()) continue;
    for (double& x : input.tensor.data) {
      if (x == 1) {
        ones.push_back(&x);
      } else {
        std::erase(unused, x);
      }
    }
  }
  if (ones.size() > unused.size()) return false;
  for (std::size_t k = 0; k < ones.size(); ++k) *ones[k] = unused[k];
  return offer(std::move(next));
}

}  // namespace

bool offer_rounder_run(const Case& c, const Run& run, const Offer& offer) {
  const Tensor& tensor = c.inputs[run.input].tensor;
  if (run.count > 1) {
    return offer(with_run_rounded(c, run, [](double) { return 1; })) ||
           offer(with_run_rounded(c, run, [](double) { return 0; })) ||
           offer(with_run_rounded(c, run, [](double x) { return with_digits(x, 1); }));
  }
  const double x = tensor.data[run.first];
  const std::vector<double> values = rounder_values(x, tensor.dtype);
  // Equal values change together first, since a tie may be the trigger.
  for (const bool with_its_equals : {true, false}) {
    for (const double rounder : values) {
      Case next = c;
      next.inputs[run.input].tensor.data[run.first] = rounder;
      for (Input& other : next.inputs) {
        if (with_its_equals && other.tensor.dtype == tensor.dtype && other.role.is_argument())
          std::ranges::replace(other.tensor.data, x, rounder);
      }
      if (offer(std::move(next))) return true;
    }
  }
  return false;
}

bool offer_fewer_ties(const Case& c, const Offer& offer) {
  if (offer_counting(c, 0, c.inputs.size(), offer)) return true;
  for (std::size_t input = 0; input < c.inputs.size(); ++input) {
    if (offer_counting(c, input, 1, offer)) return true;
  }
  return false;
}

}  // namespace jacfuzz
