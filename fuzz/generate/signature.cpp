#include "generate/signature.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>
#include <numeric>

#include "case/limits.h"
#include "generate/domain.h"
#include "support/number.h"

namespace jacfuzz {
namespace {

using Choice = Signature::Choice;
using Kind = Signature::Kind;
using Parameter = Signature::Parameter;
using Term = Signature::Term;

constexpr double max_size = 1e6;
constexpr std::size_t max_parameters = 64;
constexpr std::size_t max_names = 64;
constexpr std::size_t max_quoted_length = 200;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_whole(double x) { return x == std::floor(x); }

// What an editor or a web page puts in place of a space or a minus.
std::string with_plain_characters(std::string_view text) {
  std::string plain(text);
  for (const auto& [fancy, simple] : {std::pair{"\uFEFF", " "},
                                      {"\u00A0", " "},
                                      {"\u202F", " "},
                                      {"\u2212", "-"},
                                      {"\u2013", "-"},
                                      {"\u03C0", "pi"}}) {
    for (std::size_t at = plain.find(fancy); at != std::string::npos; at = plain.find(fancy, at))
      plain.replace(at, std::string_view(fancy).size(), simple);
  }
  return plain;
}

// signature = (parameter | limits) {"," (parameter | limits)} [","]
// limits    = name ["in" number ".." number] ["multiple of" number]
// parameter = name ["?"] ":" (tensor | choice {"|" choice})
// tensor    = type "[" shape "]" ["in" range] [clause] ["fixed"]
// shape     = [axes {" " axes} | axes {"," axes} [","]]
// axes      = ["#"] term | "*" ["#"] name | "_" | "None"
// choice    = "flag" | "true" | "false" | "none" | text | "axis" ["of" name] | "axes" |
//             "permutation" | item | "(" {item [","]} ")"
// item      = term [".." term] | "*" name
// term      = ["-"] product {("+" | "-") product}
// product   = number | [number "*"] name {"*" name} | [number "*"] "pi" ["/" number]
class Parser final : Clause {
 public:
  Parser(std::string_view text, bool only_tensors)
      : plain_(with_plain_characters(text)), text_(plain_), only_tensors_(only_tensors) {}

  Signature parse(bool has_weights = false) {
    do {
      if (!size_limits()) parameter();
    } while (accept(",") && !at_end());
    if (!at_end()) fail("expected a comma before the next parameter");
    signature_.limits.resize(signature_.sizes.size());
    require_shapes(signature_.sizes, size_uses_);
    require_shapes(signature_.groups, group_uses_);
    for (const auto& [name, place] : partners_) {
      const auto other = std::ranges::find(signature_.parameters, name, &Parameter::name);
      if (other == signature_.parameters.end() || other->kind == Kind::real || !other->is_tensor())
        fail_at(place, "no int or bool parameter is named '" + name + "'");
      other->is_paired = true;
    }
    const auto varies = [](const Parameter& p) {
      return p.kind == Kind::real && !p.fixed && !p.optional;
    };
    if (!has_weights && std::ranges::none_of(signature_.parameters, varies)) {
      fail_at(0, "no parameter is a float, so there is nothing to differentiate");
    }
    return std::move(signature_);
  }

 private:
  struct Use {
    std::size_t first;
    bool in_shape;
  };

  void require_shapes(const std::vector<std::string>& names, const std::vector<Use>& uses) const {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!uses[i].in_shape) fail_at(uses[i].first, "no shape has the size '" + names[i] + "'");
    }
  }

  bool size_limits() {
    const std::size_t start = skip_spaces();
    const bool found =
        starts_name(peek()) && !word("").empty() && (accept_word("in") || accept_word("multiple"));
    place_ = start;
    if (!found) return false;
    const int named = size(false);
    signature_.limits.resize(signature_.sizes.size());
    auto& [least, most, step] = signature_.limits[named];
    if (accept_word("in")) {
      least = std::max(least, whole_size());
      if (!accept_dots()) fail("expected '..' between the bounds");
      if (!accept_word("inf")) most = std::min(most, whole_size());
    }
    if (accept_word("multiple")) {
      if (!accept_word("of")) fail("expected 'multiple of' and a number");
      const std::int64_t both = std::lcm<std::int64_t>(step, whole_size());
      if (both == 0 || both > max_size) fail_at(start, "a size can be a multiple of 1 to 1000000");
      step = static_cast<int>(both);
    }
    if (most / step * step < least)
      fail_at(start, "no value is left for the size '" + signature_.sizes[named] + "'");
    return true;
  }

  int whole_size() {
    const std::size_t start = skip_spaces();
    const double value = number("a whole number");
    if (!is_whole(value) || value > max_size)
      fail_at(start, "a size must be a whole number from 0 to 1000000");
    if (peek() == ',' && place_ + 1 < text_.size() && is_digit(text_[place_ + 1]))
      fail("a number has no comma in it; write 1000");
    return static_cast<int>(value);
  }

  void parameter() {
    const std::size_t start = skip_spaces();
    Parameter p{.name = word("a parameter such as 'x: float[n d]'")};
    if (std::ranges::count(signature_.parameters, p.name, &Parameter::name) > 0) {
      fail_at(start, "two parameters are named '" + p.name + "'");
    }
    if (signature_.parameters.size() == max_parameters) fail_at(start, "too many parameters");
    p.optional = !only_tensors_ && accept("?");
    if (!accept(":")) fail("expected ':' and a type after '" + p.name + "'");
    if (only_tensors_ || starts_tensor()) {
      tensor(p);
    } else {
      p.kind = Kind::option;
      do choice(p.choices);
      while (accept("|"));
    }
    signature_.parameters.push_back(std::move(p));
  }

  bool starts_tensor() {
    const std::size_t start = skip_spaces();
    const bool typed = starts_name(peek()) && !word("").empty() && accept("[");
    place_ = start;
    return typed;
  }

  void tensor(Parameter& p) {
    type(p);
    if (!accept("[")) fail("expected a shape such as [n d], or [] for a scalar");
    shape(p);
    if (accept_word("in")) range(p);
    if (p.role.complex) p.shape.push_back({.length = {.offset = 2}});
    clause_ = skip_spaces();
    p.domain = read_domain(*this, p);
    p.is_plain = p.domain == nullptr;
    if (p.is_plain) p.domain = std::make_shared<ArgumentDomain>();
    require(p.is_plain || !p.role.complex || !only_tensors_ || p.role.set == Set::unit,
            "a complex tensor can only be unit");
    p.is_paired = !p.domain->partner.empty();
    if (p.is_paired) partners_.emplace_back(p.domain->partner, clause_);
    p.fixed = accept_word("fixed");
  }

  double whole_number() override {
    const int sign = accept("-") ? -1 : 1;
    const double value = number("a whole number");
    require(is_whole(value) && value <= 1e9, "expected a whole number within 1e9 of zero");
    return sign * value;
  }

  void require(bool condition, const std::string& cause) const override {
    if (!condition) fail_at(clause_, cause);
  }

  void shape(Parameter& p) {
    std::vector<std::pair<std::size_t, std::string_view>> words;
    std::optional<bool> commas;
    while (!accept("]")) {
      if (at_end()) fail("expected ']'");
      // One axis is left for vmap.
      if (std::ssize(p.shape) + (p.role.complex ? 2 : 1) == max_case_rank) fail("too many axes");
      const std::size_t start = place_;
      p.shape.push_back(axes());
      const std::string_view word = text_.substr(start, place_ - start);
      words.emplace_back(start, word.substr(0, word.find_last_not_of(" \t\r\n") + 1));
      const bool comma = accept(",");
      if (text_.substr(skip_spaces()).starts_with("]") || at_end()) continue;
      if (commas.value_or(comma) != comma)
        fail_at(start,
                "separate all axes by spaces or all by commas, and write a number without either");
      commas = comma;
    }
    // As in [3 x 4], but not [batch x y].
    const auto is = [&](std::size_t k, std::string_view word) {
      return k < words.size() && words[k].second == word;
    };
    if (words.size() % 2 == 1 && words.size() > 1 && is(1, "x") && is(words.size() - 2, "x") &&
        !is(2, "y") && !is(0, "y") && !is(0, "x") && !is(2, "x"))
      fail_at(words[1].first,
              "this x would be an axis of its own; separate axes by spaces alone, or name it "
              "otherwise");
  }

  void type(Parameter& p) {
    const std::size_t start = skip_spaces();
    const std::string text = word("a type such as float, int or bool");
    p.role.complex = text == "complex" || text == "c64" || text == "c128";
    if (text == "c64" || text == "c128") p.dtype = text == "c64" ? DType::f32 : DType::f64;
    if (text == "float" || p.role.complex) return;
    if (text == "int") {
      p.kind = Kind::integer;
      return;
    }
    p.dtype = parse_dtype(text);
    if (!p.dtype || *p.dtype == DType::extended) {
      fail_at(
          start,
          "unknown type '" + text +
              "'; the types are float, complex, int, bool, f16, bf16, f32, f64, c64, c128, i8, u8, "
              "i32 and i64");
    }
    if (!is_float(*p.dtype)) p.kind = is_integer(*p.dtype) ? Kind::integer : Kind::boolean;
  }

  Signature::Axes axes() {
    const bool grouped = accept("*");
    Signature::Axes axes{.broadcasts = accept("#")};
    if (grouped) {
      axes.group = group(true);
      return axes;
    }
    const std::size_t start = skip_spaces();
    if (accept_word("_") || accept_word("None")) {
      axes.length.products = {{.sizes = {nameless_size(start)}}};
      return axes;
    }
    axes.length = term("a size (a name or a number) or ']'", true);
    if (text_.substr(start, place_ - start).find('.') != text_.npos || peek() == '.')
      fail_at(start, "a size is one whole number, without a point or a range");
    const double offset = axes.length.offset;
    if (!is_whole(offset) || std::abs(offset) > max_size ||
        (axes.length.products.empty() && offset < 0)) {
      fail_at(start, "a size must be a whole number from 0 to 1000000");
    }
    if (std::ranges::any_of(axes.length.products, [](const auto& p) { return p.factor < 0; }))
      fail_at(start, "a size cannot be negative");
    return axes;
  }

  void range(Parameter& p) {
    const std::size_t start = skip_spaces();
    p.range.low = term("a range such as 0..3", false);
    if (!accept_dots()) fail("expected '..' between the bounds");
    p.range.high = term("an upper bound", false);
    if (peek() == ',' && place_ + 1 < text_.size() && is_digit(text_[place_ + 1]))
      fail("a number has no comma in it; write 1000 or 0.5");
    p.has_range = true;
    p.turns = text_.substr(start, place_ - start).find("pi") != text_.npos &&
              p.range.high.products.empty();
    const auto& [low, high] = p.range;
    if (p.dtype && is_float(*p.dtype) &&
        (low.offset > limits(*p.dtype).max || high.offset < -limits(*p.dtype).max))
      fail_at(start, "the range of '" + p.name + "' does not fit its type");
    if ((low.products.empty() && high.products.empty() && low.offset > high.offset) ||
        low.offset == Domain{}.high || high.offset == Domain{}.low) {
      fail_at(start, "the range of '" + p.name + "' is empty");
    }
    for (const double bound : {low.offset, high.offset}) {
      if (p.kind == Kind::integer && (!is_whole(bound) || std::abs(bound) > 1e9)) {
        fail_at(start, "the bounds of an int must be whole numbers within 1e9 of zero");
      }
      if (p.kind != Kind::real && p.dtype && round_to(*p.dtype, bound) != bound)
        fail_at(start, "the range of '" + p.name + "' does not fit its type");
    }
  }

  void choice(std::vector<Choice>& choices) {
    if (accept_word("flag")) {
      choices.push_back({.literal = false});
      choices.push_back({.literal = true});
      return;
    }
    Choice& c = choices.emplace_back();
    if (accept_word("none")) return;
    if (const bool yes = accept_word("true"); yes || accept_word("false")) {
      c.literal = yes;
    } else if (accept("\"")) {
      const std::size_t end = text_.find('"', place_);
      if (end == std::string_view::npos) fail("expected a closing quote");
      c.literal = std::string(text_.substr(place_, end - place_));
      place_ = end + 1;
    } else if (accept_word("axis")) {
      c.kind = Choice::Kind::axis;
      if (accept_word("of")) c.size = size(false);
    } else if (accept_word("axes")) {
      c.kind = Choice::Kind::axes;
    } else if (accept_word("permutation")) {
      c.kind = Choice::Kind::permutation;
    } else if (accept("(")) {
      c.kind = Choice::Kind::list;
      while (!accept(")")) {
        c.items.push_back(accept("*") ? Signature::Item{.group = group(false)} : item(true));
        accept(",");
      }
    } else {
      c.kind = Choice::Kind::number;
      c.items.push_back(item(false));
    }
  }

  Signature::Item item(bool in_list) {
    const std::size_t start = skip_spaces();
    Signature::Range range{.low = term("a value such as 1, 0..n, flag or \"text\"", false)};
    const bool spans = accept_dots();
    range.high = spans ? term("an upper bound", false) : range.low;
    for (const Term* bound : {&range.low, &range.high}) {
      if (in_list && !bound->whole) fail_at(start, "a list holds whole numbers");
      if ((spans || bound->whole) && std::abs(bound->offset) > max_size)
        fail_at(start, "an option must lie within 1000000 of zero");
    }
    return {range};
  }

  Term term(const std::string& expected, bool in_shape) {
    int sign = accept("-") ? -1 : 1;
    if (accept_word("inf")) return {.offset = sign * Domain{}.high, .whole = false};
    Term term;
    add_product(term, sign, expected, in_shape);
    while (accept_sum(term, in_shape)) {
      sign = text_[place_ - 1] == '-' ? -1 : 1;
      add_product(term, sign, "a number or a size", in_shape);
    }
    return term;
  }

  // A term that starts with a number ends before a minus, as in (2 -1).
  bool accept_sum(const Term& term, bool in_shape) {
    const std::size_t end = place_;
    const bool spaced =
        skip_spaces() > end || std::isspace(static_cast<unsigned char>(text_[end - 1])) != 0;
    if (accept("+")) return true;
    if (term.products.empty() || !accept("-")) return false;
    if (in_shape && spaced && peek() != ' ')
      fail_at(place_ - 1, "this could be a negative size or a difference; write n-1 or n - 1");
    return true;
  }

  void add_product(Term& term, int sign, const std::string& expected, bool in_shape) {
    const std::size_t start = skip_spaces();
    if (!in_shape && accept_pi(term, sign)) return;
    Term::Product product{.factor = sign};
    if (!starts_name(peek())) {
      const double value = sign * number(expected);
      const bool whole = text_.substr(start, place_ - start).find_first_of(".eE") == text_.npos;
      if (!accept_times()) {
        term.offset += value;
        term.whole = term.whole && whole;
        return;
      }
      if (!in_shape && accept_pi(term, value)) return;
      if (!is_whole(value) || value == 0 || std::abs(value) > max_size) {
        fail_at(start, "a size can only be multiplied by a small whole number");
      }
      product.factor = static_cast<int>(value);
    }
    do {
      const int next = size(in_shape);
      if (in_shape && std::ranges::count(product.sizes, next) > 0)
        fail_at(start, "a size cannot be multiplied by itself");
      product.sizes.push_back(next);
    } while (accept_times());
    term.products.push_back(std::move(product));
  }

  // A size of that name stays one.
  bool accept_pi(Term& term, double factor) {
    if (std::ranges::count(signature_.sizes, "pi") > 0 || !accept_word("pi")) return false;
    const double divisor = accept("/") ? number("a number to divide by") : 1;
    if (divisor == 0) fail("cannot divide by 0");
    term.offset += factor * std::numbers::pi / divisor;
    term.whole = false;
    return true;
  }

  // In [n *rest] the star starts a group.
  bool accept_times() {
    const std::size_t start = place_;
    const bool spaced = skip_spaces() > start;
    if (accept("*") && !(spaced && (starts_name(peek()) || peek() == '#'))) return true;
    place_ = start;
    return false;
  }

  // Equal to no other.
  int nameless_size(std::size_t start) {
    if (signature_.sizes.size() == max_names) fail_at(start, "too many sizes");
    signature_.sizes.push_back("_ at column " + std::to_string(start + 1));
    size_uses_.push_back({start, true});
    return static_cast<int>(signature_.sizes.size()) - 1;
  }

  bool accept_dots() {
    if (!accept("..")) return false;
    if (peek() == '.')
      fail_at(place_ - 2,
              "a range has two dots, as in 0..1; a bound below 1 starts with 0, as in 0..0.1");
    return true;
  }

  int size(bool in_shape) { return named(signature_.sizes, size_uses_, in_shape); }
  int group(bool in_shape) { return named(signature_.groups, group_uses_, in_shape); }

  int named(std::vector<std::string>& names, std::vector<Use>& uses, bool in_shape) {
    const std::size_t start = skip_spaces();
    const std::string name = word("the name of a size");
    const auto index = std::ranges::find(names, name) - names.begin();
    if (index == std::ssize(names)) {
      if (names.size() == max_names) fail_at(start, "too many sizes");
      names.push_back(name);
      uses.push_back({start, false});
    }
    uses[index].in_shape = uses[index].in_shape || in_shape;
    return static_cast<int>(index);
  }

  double number(const std::string& expected) {
    std::string_view rest = text_.substr(skip_spaces());
    rest = rest.substr(0, rest.find(".."));
    double value = 0;
    const std::size_t length = read_number(rest, value);
    if (length == 0 || !(is_digit(peek()) || peek() == '.')) fail("expected " + expected);
    if (length > 1 && rest[0] == '0' && is_digit(rest[1]))
      fail("a number cannot start with 0; write a large one without separators, as in 1000");
    place_ += length;
    if (starts_name(peek())) fail("expected a space or '*' after the number");
    return value;
  }

  std::string word(const std::string& expected) override {
    const std::size_t start = skip_spaces();
    if (!starts_name(peek())) fail("expected " + expected);
    while (starts_name(peek()) || is_digit(peek())) ++place_;
    return std::string(text_.substr(start, place_ - start));
  }

  bool accept_word(std::string_view text) override {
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

  [[noreturn]] void fail(const std::string& cause) const {
    const bool ascii = static_cast<unsigned char>(peek()) < 0x80;
    fail_at(place_, ascii ? cause : cause + ", and found a character that is not ASCII");
  }
  [[noreturn]] void fail_at(std::size_t place, const std::string& cause) const {
    throw BadInput("signature \"" + std::string(text_.substr(0, max_quoted_length)) +
                   "\", column " + std::to_string(place + 1) + ": " + cause);
  }

  std::string plain_;
  std::string_view text_;
  bool only_tensors_;
  std::size_t place_ = 0;
  std::size_t clause_ = 0;  // Where the latest starts.
  std::vector<std::pair<std::string, std::size_t>> partners_;
  Signature signature_;
  std::vector<Use> size_uses_;
  std::vector<Use> group_uses_;
};

}  // namespace

double Signature::Term::value(std::span<const int> sizes) const {
  double sum = offset;
  for (const Product& product : products) {
    double part = product.factor;
    for (const int size : product.sizes) part *= sizes[size];
    sum += part;
  }
  return sum;
}

bool Signature::Term::uses(int size) const {
  return std::ranges::any_of(products, [size](const Product& product) {
    return std::ranges::count(product.sizes, size) > 0;
  });
}

Signature parse_signature(std::string_view text) { return Parser(text, false).parse(); }

Signature parse_signature_of_tensors(std::string_view text) { return Parser(text, true).parse(); }

Signature parse_signature_of_a_module(std::string_view text) {
  return Parser(text, true).parse(true);
}

}  // namespace jacfuzz
