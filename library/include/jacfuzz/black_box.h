// Checks of a C++ function on plain tensors. jacfuzz.h makes such a function from Eigen code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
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
  // "Eigen::Quaternion", "Eigen::Isometry", "std::vector" or "std::array", for those.
  std::string spelling = {};
  int multiple = 1;                      // Of the length of a vector of any size.
  int other_size = 0;                    // Another length that a vector may have.
  std::vector<ParameterType> item = {};  // That of a std::vector or a std::array.
};

struct Callable {
  std::vector<ParameterType> parameters;
  std::function<Tensors(const Tensors&)> run;
};

struct Linearisation {
  // One matrix for each float argument, or one for them all. Where an argument or a result is
  // itself a matrix, its elements count column by column. A sparse one has the dtype `extended`,
  // and its data are the row, the column and the value of each entry.
  Tensors jacobians;
  Tensors results;  // What was computed on the way, if anything.
};

// A function with its derivative rules. It refuses an input by throwing.
struct BlackBox {
  BlackBox();
  BlackBox(std::string function_name, Callable function);
  BlackBox(const BlackBox&);
  BlackBox(BlackBox&&) noexcept;
  BlackBox& operator=(const BlackBox&);
  BlackBox& operator=(BlackBox&&) noexcept;
  ~BlackBox();

  // From a rule that gives the matrices alone.
  void set_jacobian(Callable rule);
  // Both throw BadInput if they cannot fit. See Differentiable.
  void set_plus(int argument, Callable move, int tangent_size);
  void set_minus(int result, Callable measure);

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
  decltype(jacobian) precise_jacobian;  // The same formula with less rounding, if there is one.
  // By position. One without `run` stands for addition or subtraction.
  std::vector<Callable> plus;
  std::vector<Callable> minus;
  std::string jacobian_name = "Jacobian";  // In messages.
  bool fills_a_buffer = false;             // `jacobian` starts from one that holds NaN.
  // The gradient as a function, whose Jacobian is the Hessian. It is checked if this one passes.
  std::shared_ptr<const BlackBox> gradient;
};

namespace detail {

// Gives the new tensor's elements, to be filled in.
double* add_tensor(Tensors& tensors, DType dtype, const Shape& shape);
// The items of a list make one argument.
void append_argument(Tensors& args, Tensors items);
int fixed_size_of(const ParameterType& type);
Tensor item_of(const Tensor& list, const ParameterType& type, std::size_t position);
Tensor product(const Tensor& a, const Tensor& b);
Tensor full_of_nan(DType dtype, const Shape& shape);

}  // namespace detail

struct CheckOptions {
  // Accepts a mismatch of up to atol + rtol * |true derivative|. Rounding needs neither.
  double rtol = 0;
  double atol = 0;
  // Runs the function in a forked child, so that a crash or a hang is a verdict. By default that is
  // done unless the process has several threads, which a fork would lose.
  std::optional<bool> isolate = {};
  double timeout = 10;          // The seconds after which one isolated call has hung.
  std::vector<int> fixed = {};  // The positions of float arguments that are not differentiated.
};

struct FuzzOptions {
  // The run ends at whichever comes first. With neither, after 5,000 decided cases, or fewer
  // if the function is costly.
  std::optional<std::int64_t> runs = {};
  std::optional<double> seconds = {};
  std::uint64_t seed = 0;
  int min_size = 1;  // Of a named size.
  bool fail_fast = false;
  // If set, findings are saved in this folder, and the next run tries them first.
  std::filesystem::path reports = {};
  std::filesystem::path baseline = {};  // A file of accepted findings, which are then no errors.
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
  std::string summary;  // What was found, in one line.

  bool ok() const { return verdict == "ok"; }
};

struct FuzzResult {
  std::vector<CheckResult> errors;
  std::vector<CheckResult> warnings;
  std::int64_t runs = 0;
  std::uint64_t seed = 0;
  std::map<std::string, std::int64_t> verdicts;
  CheckedParts checked;
  std::vector<CheckResult> accepted = {};  // The findings that the baseline has.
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
