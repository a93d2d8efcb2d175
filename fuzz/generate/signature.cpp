#include "generate/signature.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "case/limits.h"

#include "support/number.h"

namespace jacfuzz {
namespace {

using Kind = Signature::Kind;
using Parameter = Signature::Parameter;
using Term = Signature::Term;

constexpr double max_size = 1e6;
constexpr std::size_t max_parameters = 64;
constexpr std::size_t max_quoted_length = 200;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_whole(double x) { return x == std::floor(x); }

// signature = parameter {"," parameter} [","]
// parameter = name ":" type "[" {term [","]} "]" ["in" term ".." term]
// term      = number | [number "*"] name [("+" | "-") number]
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Signature parse() {
    do {
      parameter();
    } while (accept(",") && !at_end());
    if (!at_end()) fail("expected a comma before the next parameter");
    for (std::size_t size = 0; size < signature_.sizes.size(); ++size) {
      if (!uses_[size].in_shape) {
        fail_at(uses_[size].first, "no shape has the size '" + signature_.sizes[size] + "'");
      }
    }
    if (std::ranges::count(signature_.parameters, Kind::real, &Parameter::kind) == 0) {
      fail_at(0, "no parameter is a float, so there is nothing to differentiate");
    }
    return std::move(signature_);
  }

 private:
  struct Use {
    std::size_t first;
    bool in_shape;
  };

  void parameter() {
    const std::size_t start = skip_spaces();
    Parameter p{.name = word("a parameter such as 'x: float[n d]'")};
    if (std::ranges::count(signature_.parameters, p.name, &Parameter::name) > 0) {
      fail_at(start, "two parameters are named '" + p.name + "'");
    }
    if (signature_.parameters.size() == max_parameters) fail_at(start, "too many parameters");
    if (!accept(":")) fail("expected ':' and a type after '" + p.name + "'");
    type(p);
    if (!accept("[")) fail("expected a shape such as [n d], or [] for a scalar");
    while (!accept("]")) {
      if (at_end()) fail("expected ']'");
      // One axis is left for vmap.
      if (std::ssize(p.shape) + 1 == max_case_rank) fail("too many axes");
      p.shape.push_back(size());
      accept(",");
    }
    if (accept_word("in")) range(p);
    signature_.parameters.push_back(std::move(p));
  }

  void type(Parameter& p) {
    const std::size_t start = skip_spaces();
    const std::string text = word("a type such as float, int or bool");
    if (text == "float") return;
    if (text == "int") {
      p.kind = Kind::integer;
      return;
    }
    p.dtype = parse_dtype(text);
    if (!p.dtype || *p.dtype == DType::extended) {
      fail_at(start, "unknown type '" + text +
                         "'; the types are float, int, bool, f16, bf16, f32, f64, i32 and i64");
    }
    if (!is_float(*p.dtype)) p.kind = is_integer(*p.dtype) ? Kind::integer : Kind::boolean;
  }

  Term size() {
    const std::size_t start = skip_spaces();
    const Term size = term("a size (a name or a number) or ']'", true);
    if (!is_whole(size.offset) || std::abs(size.offset) > max_size ||
        (size.size < 0 && size.offset < 0)) {
      fail_at(start, "a size must be a whole number from 0 to 1000000");
    }
    return size;
  }

  void range(Parameter& p) {
    const std::size_t start = skip_spaces();
    if (p.kind == Kind::boolean) fail("a bool takes no range");
    p.low = term("a range such as 0..3", false);
    if (!accept("..")) fail("expected '..' between the bounds");
    p.high = term("an upper bound", false);
    const bool comparable = p.low.size == p.high.size && p.low.factor == p.high.factor;
    if ((comparable && p.low.offset > p.high.offset) || p.low.offset == Domain{}.high ||
        p.high.offset == Domain{}.low) {
      fail_at(start, "the range of '" + p.name + "' is empty");
    }
    for (const double bound : {p.low.offset, p.high.offset}) {
      if (p.kind == Kind::integer && (!is_whole(bound) || std::abs(bound) > 1e9)) {
        fail_at(start, "the bounds of an int must be whole numbers within 1e9 of zero");
      }
    }
  }

  Term term(const std::string& expected, bool in_shape) {
    const std::size_t start = skip_spaces();
    const int sign = accept("-") ? -1 : 1;
    if (accept_word("inf")) return {.offset = sign * Domain{}.high};
    Term term{.factor = sign};
    if (!starts_name(peek())) {
      const double value = sign * number(expected);
      if (!accept("*")) return {.offset = value};
      if (!is_whole(value) || value == 0 || std::abs(value) > max_size) {
        fail_at(start, "a size can only be multiplied by a small whole number");
      }
      term.factor = static_cast<int>(value);
    }
    if (in_shape && term.factor < 0) fail_at(start, "a size cannot be negative");
    term.size = size_named(word("the name of a size"), start, in_shape);
    if (accept("+")) {
      term.offset = number("a number");
    } else if (accept("-")) {
      term.offset = -number("a number");
    }
    return term;
  }

  int size_named(const std::string& name, std::size_t place, bool in_shape) {
    std::vector<std::string>& sizes = signature_.sizes;
    const auto index = std::ranges::find(sizes, name) - sizes.begin();
    if (index == std::ssize(sizes)) {
      sizes.push_back(name);
      uses_.push_back({place, false});
    }
    uses_[index].in_shape = uses_[index].in_shape || in_shape;
    return static_cast<int>(index);
  }

  double number(const std::string& expected) {
    std::string_view rest = text_.substr(skip_spaces());
    rest = rest.substr(0, rest.find(".."));
    double value = 0;
    const std::size_t length = read_number(rest, value);
    if (length == 0 || !(is_digit(peek()) || peek() == '.')) fail("expected " + expected);
    place_ += length;
    if (starts_name(peek())) fail("expected a space or '*' after the number");
    return value;
  }

  std::string word(const std::string& expected) {
    const std::size_t start = skip_spaces();
    if (!starts_name(peek())) fail("expected " + expected);
    while (starts_name(peek()) || is_digit(peek())) ++place_;
    return std::string(text_.substr(start, place_ - start));
  }

  bool accept_word(std::string_view text) {
    const std::size_t start = skip_spaces();
    if (starts_name(peek()) && word("") == text) return true;
    place_ = start;
    return false;
  }

  bool accept(std::string_view token) {
    if (!text_.substr(skip_spaces()).starts_with(token)) return false;
    place_ += token.size();
    return true;
  }

  std::size_t skip_spaces() {
    while (std::isspace(static_cast<unsigned char>(peek())) != 0) ++place_;
    return place_;
  }
  char peek() const { return place_ < text_.size() ? text_[place_] : '\0'; }
  bool at_end() { return skip_spaces() == text_.size(); }

  [[noreturn]] void fail(const std::string& cause) const { fail_at(place_, cause); }
  [[noreturn]] void fail_at(std::size_t place, const std::string& cause) const {
    throw BadInput("signature \"" + std::string(text_.substr(0, max_quoted_length)) +
                   "\", column " + std::to_string(place + 1) + ": " + cause);
  }

  std::string_view text_;
  std::size_t place_ = 0;
  Signature signature_;
  std::vector<Use> uses_;  // One for each size.
};

}  // namespace

Signature parse_signature(std::string_view text) { return Parser(text).parse(); }

}  // namespace jacfuzz
