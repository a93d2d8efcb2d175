// Checks of a C++ function on plain tensors. jacfuzz.h makes such a function from Eigen code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

using Tensors = std::vector<Tensor>;

// What the C++ type of a parameter can hold.
struct ParameterType {
  static constexpr int any_size = -1;

  DType dtype = DType::f64;
  // None for a number and two for a matrix. One for a vector, which takes a tensor of any rank.
  std::vector<int> sizes;
};

struct Callable {
  std::vector<ParameterType> parameters;
  std::function<Tensors(const Tensors&)> run;
};

struct Linearisation {
  // One matrix for each float argument, or one for them all. Where an argument or a result is
  // itself a matrix, its elements count column by column.
  Tensors jacobians;
  Tensors results;  // What was computed on the way, if anything.
};

// A function with its derivative rules. It refuses an input by throwing.
struct BlackBox {
  std::string name;
  Callable value;
  // From the arguments and a tangent for each float one, to a tangent for each float result.
  Callable jvp;
  // From the arguments and a cotangent for each float result, to one for each float argument.
  Callable vjp;
  // Is judged as forward mode, or beside a jvp as reverse mode.
  std::function<Linearisation(const Tensors& args, const std::vector<bool>& wanted)> jacobian;
  // Whether `jacobian` heeds `wanted`. If so, fuzzing also holds some arguments constant.
  bool selective = false;
};

// The `jacobian` of the function `name`, from a rule that gives the matrices alone.
decltype(BlackBox::jacobian) jacobian_rule(const std::string& name, Callable rule);

struct CheckOptions {
  // Accepts a mismatch of up to atol + rtol * |true derivative|. Rounding needs neither.
  double rtol = 0;
  double atol = 0;
  // Runs the function in a forked child, so that a crash or a hang is a verdict. By default that is
  // done unless the process has several threads, which a fork would lose.
  std::optional<bool> isolate = {};
  double timeout = 10;  // The seconds after which one isolated call has hung.
};

struct FuzzOptions {
  // The run ends at whichever comes first. With neither, after 20,000 decided cases, or fewer
  // if the function is costly.
  std::optional<std::int64_t> runs = {};
  std::optional<double> seconds = {};
  std::uint64_t seed = 0;
  int min_size = 1;  // Of a named size.
  bool fail_fast = false;
  // If set, findings are saved in this folder, and the next run tries them first.
  std::filesystem::path reports = {};
  // As in CheckOptions.
  double rtol = 0;
  double atol = 0;
  std::optional<bool> isolate = {};
  double timeout = 10;
};

// The modes and dtypes that were decided, and what was left out and why.
struct CheckedParts {
  std::vector<std::string> modes;
  std::vector<std::string> dtypes;
  std::map<std::string, std::string> left_out;
  std::map<std::string, int> sizes;  // Of a run: the largest value of each that has passed.
};

struct CheckResult {
  std::string verdict;
  std::string severity;
  std::vector<std::string> modes;
  Tensors inputs;
  std::string text;  // For people, with the inputs of a finding as code.
  std::string json;  // The report.
  std::vector<std::string> trigger;
  CheckedParts checked;

  bool ok() const { return verdict == "ok"; }
};

struct FuzzResult {
  std::vector<CheckResult> errors;
  std::vector<CheckResult> warnings;
  std::int64_t runs = 0;
  std::uint64_t seed = 0;
  std::map<std::string, std::int64_t> verdicts;
  CheckedParts checked;
};

std::ostream& operator<<(std::ostream& out, const CheckResult& result);
std::ostream& operator<<(std::ostream& out, const FuzzResult& result);

// All three throw BadInput if the function, its rules, the inputs and the options do not fit.

// Checks one point, with respect to every float argument.
CheckResult check_tensors(const BlackBox& f, Tensors args, const CheckOptions& options = {});

// Checks inputs drawn from a signature, such as "x: float[n d], ids: int[n] in 0..3", and minimises
// each finding. Without an error, it also throws unless every rule has passed on enough inputs.
FuzzResult fuzz(const BlackBox& f, std::string_view signature, const FuzzOptions& options = {});

// Checks the case of a saved report.
CheckResult replay(const BlackBox& f, const std::filesystem::path& report,
                   const CheckOptions& options = {});

}  // namespace jacfuzz
