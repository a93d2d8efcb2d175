// A target is whatever is being checked. It evaluates a case and its derivatives; it never judges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "case/case.h"
#include "target/matrix.h"
#include "target/script.h"

namespace jacfuzz {

enum class Mode : std::uint8_t { reverse, forward };
inline constexpr std::array both_modes{Mode::reverse, Mode::forward};
constexpr std::string_view name(Mode mode) { return mode == Mode::reverse ? "reverse" : "forward"; }

enum class Status : std::uint8_t {
  ok,
  unsupported,  // The target lacks the op, dtype or mode.
  raised,
  crashed,
  timed_out,
};

// The adapter of a target has failed, which says nothing about the function.
struct InternalError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// To the oracle a case is a function between flat vectors: from its `wrt` inputs (Case::point) to
// its float results, one after another. A level turns such a function g into another: a forward
// level into x -> J_g(x) direction, and a reverse level into x -> J_g(x)^T direction.
struct Level {
  Mode mode;
  const Matrix* directions;  // One row for each evaluation, or one row that all share.
};

// What a framework puts into memory that it hands out uninitialised.
enum class Fill : std::uint8_t { nothing, nan, zero };

// What else happens around the forward and the backward pass that are asked for.
enum class Sequence : std::uint8_t {
  alone,
  before_another,  // Both forward passes run, and then both backward passes. This one is first.
  after_another,   // The same, and this one is second.
  two_steps,       // Two whole steps accumulate the gradient, each for a part of the cotangent.
  written_input,   // An input is written to before the backward pass, which may then refuse.
};

// A way to call the outermost level. It replaces the case's `direction_layout`.
struct Convention {
  Layout direction_layout = Layout::contiguous;
  bool broadcast = false;  // Each tensor of the direction is one number, with strides of 0.
  // Answers with a second backward pass over the graph, if there can be one, and says what the
  // first has overwritten.
  bool twice = false;
  bool drops_zero_cotangents = false;  // A result whose cotangent is all zeros is not used at all.
  Fill fill = Fill::nothing;
  Sequence sequence = Sequence::alone;
  const Matrix* other_point = nullptr;  // Of the other call.
  int written = 0;                      // The position of that input in the case.
};

// For a reference: moves its inputs, its directions and the result of each inexact op by up to
// `unit` of their size. Below `least_normal`, numbers are first rounded to multiples of
// `subnormal`.
struct Noise {
  double unit;
  double least_normal;
  double subnormal;
  std::uint32_t seed;
};

struct Query {
  const Matrix* points = nullptr;  // One row for each evaluation, or one row that all share.
  std::span<const Level> levels;   // Innermost first. Without any, the plain function.
  // Treats every float dtype as f64. Otherwise points and directions are rounded to their dtypes.
  bool wide = false;
  // Sends the rows of the outermost directions through the target's vmap, not through a loop.
  bool batched = false;
  // The points are a finite-difference pass around the first one.
  bool differences = false;
  // For a function with an exact reference: if not 0, evaluates in MPFR with this many bits.
  int bits = 0;
  const Convention* convention = nullptr;
  const Noise* noise = nullptr;
  bool watches_range = false;  // Asks for Answer::overflowed.

  int count() const {
    int rows = points->rows;
    for (const Level& level : levels)
      rows = level.directions->rows != 1 ? level.directions->rows : rows;
    return rows;
  }
};

struct Answer {
  // In a finite-difference pass, a point after the first that raises or changes the results'
  // shapes gives a row of NaN and leaves this `ok`. Elsewhere the first failure ends the query.
  Status status = Status::ok;
  std::string message;
  Matrix results;  // A row for each evaluation.
  // What the outermost level computed, at the first point, as the value of the function that it
  // differentiates. Empty if the target cannot tell it apart from the plain value.
  std::vector<double> primal;
  // Set if a derivative came back in the wrong shape, which no Jacobian can hold.
  bool misshapen = false;
  std::vector<std::string> overwritten;  // Such as "its input x".
  std::string misuse;                    // How a hand-written derivative harms its caller's arrays.
  double peak = 0;                       // With noise: the largest finite number that was met.
  bool overflowed = false;               // The target has seen finite numbers give an infinite one.
  // The work of one row, if the derivative costs far more than the value.
  double rule_ops = 0;
  double rule_elements = 0;
};

// The results of a case at its own inputs, with their dtypes and shapes; integers and bools too.
struct Values {
  Status status = Status::ok;
  std::string message;
  std::vector<Tensor> tensors;
  // The positions of float results that the function declares not differentiable.
  std::vector<int> constant;
  std::vector<std::string> names;  // The user's own for each result, if the target knows them.
  std::vector<int> complex;        // Those of results with a last axis for their two parts.
  // The least precise float dtype that the function casts to inside, if a wide query lifts such
  // casts.
  DType inner = DType::f64;
  std::map<std::string, std::string> left_out;  // What the target does not differentiate, and why.
  // What it should differentiate and cannot, with the cause and the remedy. No run passes with any.
  std::map<std::string, std::string> unmet;
  // The ops that one plain call runs, and the elements that they compute, if the target counts
  // them.
  double ops = 0;
  double elements = 0;
  int recompiled = 0;  // The loops and branches that each eager call compiles again.

  // The elements that result k has among the function's flat outputs.
  int outputs_of(std::size_t k) const {
    const bool varies = is_float(tensors[k].dtype) && std::ranges::count(constant, k) == 0;
    return varies ? tensors[k].shape.size() : 0;
  }
};

// What only the engine can offer, since it can run a case in MPFR.
class ExactFunction {
 public:
  struct Slopes {
    Matrix left;  // A row for each direction.
    Matrix right;
    Matrix gap;  // right - left, subtracted before rounding.
    double largest_intermediate = 1;
  };
  struct Scale {
    int exponent;     // No intermediate lies beyond 2^exponent or, unless zero, below 2^-exponent.
    bool saturating;  // A difference of doubles may be exactly zero where the derivative is not.
  };

  virtual ~ExactFunction() = default;
  // One-sided slopes at the query's only point, with a step of 2^-step_bits.
  virtual Slopes slopes(const Query& query, const Matrix& directions, int step_bits) = 0;
  virtual Scale scale(const Query& query) = 0;
};

// A case, bound to a target.
class Function {
 public:
  virtual ~Function() = default;
  // Evaluated once.
  virtual const Values& values() = 0;
  virtual Answer evaluate(const Query& query) = 0;
  // Null for a black box.
  virtual ExactFunction* exact() { return nullptr; }
};

struct TargetInfo {
  std::string name;
  std::string version;
  std::string fault;      // Empty unless one is planted.
  std::string functions;  // The file of a user's own table, if the ops come from one.
  std::map<std::string, std::pair<std::string, int>> sources;  // Their files and lines.
};

struct OpInfo {
  std::string name;
  std::string family;
  // False for an op that finite differences cannot judge, such as a sampler that redraws.
  bool differences = true;
  // For a function that the engine lacks: a signature for each form of calling it.
  std::vector<std::string> signatures;
};

struct Compiler {
  std::string name;
  double seconds = 0;  // That a small case takes it, roughly.
};

// What a target offers, and what that costs.
struct TargetTraits {
  bool exact = false;  // Its functions can run in MPFR.
  // Its backward pass is given buffers and cotangents that it could misuse.
  bool conventions = true;
  // A call costs far more than the oracle's own work, so cases are screened first.
  bool costly_calls = false;
  int highest_order = max_order;  // That is worth a campaign's time.
  bool layouts = false;           // Its tensors have strides, and can be written to.
  bool vmap = false;
  std::vector<Compiler> compilers;  // By which a case can be `compiled`.
  bool traces_each_shape = false;
  DType integer_dtype = DType::i64;  // The usual one of indices.
  // If derivatives are written by hand: what stands for reverse and forward mode, at each order.
  // They are then in the first argument alone.
  std::vector<std::pair<std::string, std::string>> rules;
};

// Of a Jacobian, whose matrices are null if it is too large.
struct WrongEntry {
  int row;
  int column;
  const Matrix* got;
  const Matrix* truth;
};

class Target {
 public:
  virtual ~Target() = default;
  virtual TargetInfo info() const = 0;
  virtual const std::vector<OpInfo>& ops() const = 0;
  // The case must outlive the function. Several functions may be in use at once.
  // Throws BadInput if the target can tell that the case is malformed.
  virtual std::unique_ptr<Function> bind(const Case& c) = 0;

  virtual TargetTraits traits() const { return {}; }
  // How many numbers one derivative of the case takes, if that can be far more than its inputs and
  // results have. Otherwise 0.
  virtual double work(const Case& /*c*/) { return 0; }
  // The ops that the case's steps and their rules emit up to `order`, innermost first: each as a
  // case of one step on its actual inputs.
  virtual std::vector<Case> emitted_calls(const Case& /*c*/, int /*order*/) { return {}; }
  // A stand-in that may cut corners for speed, such as by compiling without optimisation. What it
  // finds must be confirmed on this target.
  virtual Target& unoptimised() { return *this; }
  // A plain implementation of the same function that the user has given, if any. It takes f64.
  virtual Target* reference() { return nullptr; }
  // Forgets all state that earlier cases left, so that a finding can be confirmed afresh. The
  // unoptimised form keeps its own.
  virtual void restart() {}
  // The same function with the same rules in a higher precision, if the user has given those.
  virtual Target* with_precise_rules() { return nullptr; }
  // What to check, in the user's own terms, if that is not "the rule of this mode".
  virtual std::string advice(const Case& /*c*/, Mode /*mode*/, const WrongEntry* /*entry*/) {
    return {};
  }
  // A program that shows the finding without jacfuzz, if the target can write one.
  virtual std::string script(const Case& /*c*/, const ScriptSubject& /*subject*/) { return {}; }
};

}  // namespace jacfuzz
