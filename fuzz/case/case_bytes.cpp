// Version 1 is the magic, the version byte, and the members in the order of `transfer` below.
// Integers are LEB128, signed ones zigzagged; strings and lists follow their length; floats are
// little-endian IEEE 754, of 8 bytes for f64 and 4 for the less precise dtypes.
#include "case/case_bytes.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "case/limits.h"
#include "case/validate.h"

namespace jacfuzz {
namespace {

constexpr std::string_view magic = "\x89JFZ";
constexpr std::uint64_t version = 1;

// The stored numbers of these enums and of Attr's alternatives must never change.
static_assert(static_cast<int>(DType::f64) == 3 && static_cast<int>(DType::u8) == 8);
static_assert(static_cast<int>(Layout::strided) == 2);
static_assert(static_cast<int>(Set::sparse) == 5 && static_cast<int>(Set::upper) == 8);
static_assert(std::is_same_v<std::variant_alternative_t<5, Attr>, Integers>);

class Writer {
 public:
  std::string bytes{magic};

  template <class T>
  void small(T value, T /*largest*/) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
    bytes += static_cast<char>(rest);
  }
  void operator()(std::int64_t value) {
    const std::uint64_t doubled = static_cast<std::uint64_t>(value) << 1U;
    small<std::uint64_t>(value < 0 ? ~doubled : doubled, 0);
  }
  void operator()(double value) { fixed(std::bit_cast<std::uint64_t>(value)); }
  void operator()(bool value) { small(value, true); }
  void operator()(std::monostate /*value*/) {}
  void operator()(const std::string& text) {
    small<std::size_t>(text.size(), 0);
    bytes += text;
  }
  template <class T, class Each>
  void list(const std::vector<T>& items, const Each& each) {
    small<std::size_t>(items.size(), 0);
    for (const T& item : items) each(item);
  }
  template <class T>
  void operator()(const std::vector<T>& items) {
    list(items, [this](const T& item) { (*this)(item); });
  }
  void operator()(const Attrs& attrs) {
    small<std::size_t>(attrs.end() - attrs.begin(), 0);
    for (const Attrs::Entry& entry : attrs) {
      (*this)(entry.first);
      small<std::size_t>(entry.second.index(), 0);
      std::visit(*this, entry.second);
    }
  }
  void operator()(const Tensor& tensor) {
    small(tensor.dtype, DType::u8);
    small(tensor.shape.rank(), 0);
    for (const int size : tensor.shape) small(size, 0);
    for (const double x : tensor.data) {
      if (tensor.dtype == DType::f64) {
        (*this)(x);
      } else if (is_float(tensor.dtype)) {
        fixed(std::bit_cast<std::uint32_t>(static_cast<float>(x)));
      } else {
        (*this)(static_cast<std::int64_t>(x));
      }
    }
  }

 private:
  template <class T>
  void fixed(T bits) {
    for (unsigned i = 0; i < sizeof(T); ++i) bytes += static_cast<char>(bits >> (8 * i));
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool finished() const { return rest_.empty(); }

  template <class T>
  void small(T& value, T largest) {
    value = static_cast<T>(number(static_cast<std::uint64_t>(largest)));
  }
  void operator()(std::int64_t& value) {
    const std::uint64_t bits = number(UINT64_MAX);
    value = static_cast<std::int64_t>((bits & 1U) != 0 ? ~(bits >> 1U) : bits >> 1U);
  }
  void operator()(double& value) { value = std::bit_cast<double>(fixed<std::uint64_t>()); }
  void operator()(bool& value) { small(value, true); }
  void operator()(std::monostate& /*value*/) {}
  void operator()(std::string& text) { text = take(number(UINT64_MAX)); }
  template <class T, class Each>
  void list(std::vector<T>& items, const Each& each) {
    items.resize(number(max_list_length));
    for (T& item : items) each(item);
  }
  template <class T>
  void operator()(std::vector<T>& items) {
    list(items, [this](T& item) { (*this)(item); });
  }
  void operator()(Attrs& attrs) {
    for (std::uint64_t count = number(max_list_length); count > 0; --count) {
      std::string name;
      (*this)(name);
      Attr value = std::array<Attr, 6>{Attr(), false,         std::int64_t{0},
                                       0.0,    std::string(), Integers()}[number(5)];
      std::visit(*this, value);
      attrs.set(name, std::move(value));
    }
  }
  void operator()(Tensor& tensor) {
    small(tensor.dtype, DType::u8);
    for (std::uint64_t rank = number(Shape::max_rank); rank > 0; --rank) {
      tensor.shape.push_back(static_cast<int>(number(max_case_elements)));
    }
    require(std::cmp_less_equal(tensor.shape.size(), rest_.size()), "the input is cut short");
    tensor.data.resize(tensor.shape.size());
    for (double& x : tensor.data) {
      if (tensor.dtype == DType::f64) {
        (*this)(x);
      } else if (is_float(tensor.dtype)) {
        x = std::bit_cast<float>(fixed<std::uint32_t>());
      } else {
        std::int64_t integer = 0;
        (*this)(integer);
        x = static_cast<double>(integer);
      }
    }
  }

 private:
  std::string_view take(std::size_t count) {
    require(count <= rest_.size(), "the input is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint64_t number(std::uint64_t largest) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = fixed<std::uint64_t>(1);
      require(shift < 64, "the input is damaged");
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) break;
    }
    require(value <= largest, "the input is damaged");
    return value;
  }
  template <class T>
  T fixed(unsigned count = sizeof(T)) {
    const std::string_view bytes = take(count);
    T bits = 0;
    for (unsigned i = 0; i < count; ++i) bits |= T{static_cast<unsigned char>(bytes[i])} << (8 * i);
    return bits;
  }

  std::string_view rest_;
};

// One description of the format serves both directions.
template <class Stream, class Program>
void transfer_program(Stream& stream, Program& program, int depth) {
  require(depth <= max_body_depth, "the bodies are nested too deeply");
  stream.list(program, [&](auto& step) {
    stream(step.out);
    stream(step.op);
    stream(step.args);
    stream(step.attrs);
    stream.list(step.bodies, [&](auto& body) {
      stream(body.params);
      transfer_program(stream, body.program, depth + 1);
      stream(body.outputs);
    });
  });
}

template <class Stream, class SomeCase>
void transfer(Stream& stream, SomeCase& c) {
  stream.list(c.inputs, [&](auto& input) {
    stream(input.name);
    stream(input.tensor);
    stream.small(input.layout, Layout::strided);
  });
  transfer_program(stream, c.program, 0);
  stream(c.outputs);
  stream(c.wrt);
  stream.small(c.order, max_order);
  stream.list(c.vmap, [&](auto& mapped) {
    stream(mapped.first);
    stream.small(mapped.second, Shape::max_rank);
  });
  const auto has_a_role = [](const Input& input) { return input.role != Role{}; };
  const bool more = !c.compiler.empty() || std::ranges::any_of(c.inputs, has_a_role);
  unsigned flags = (c.batched_directions ? 1U : 0U) | (c.compiled ? 2U : 0U) | (more ? 4U : 0U);
  stream.small(flags, 7U);
  if constexpr (!std::is_const_v<SomeCase>) {
    c.batched_directions = (flags & 1U) != 0;
    c.compiled = (flags & 2U) != 0;
  }
  stream.small(c.probe_seed, std::uint32_t{UINT32_MAX});
  stream.small(c.direction_layout, Layout::strided);
  stream(c.tolerance.relative);
  stream(c.tolerance.absolute);
  if ((flags & 4U) == 0) return;
  stream(c.compiler);
  for (auto& input : c.inputs) {
    stream(input.role.complex);
    stream.small(input.role.set, Set::upper);
    stream(input.role.weight);
    stream(input.role.tangent);
  }
}

Case decode(std::string_view bytes) {
  require(is_encoded_case(bytes), "not a jacfuzz input");
  Reader reader(bytes.substr(magic.size()));
  std::uint64_t format = 0;
  reader.small(format, std::uint64_t{UINT64_MAX});
  require(format == version,
          "the input's format is newer than this jacfuzz reads; upgrade jacfuzz");
  Case c;
  transfer(reader, c);
  require(reader.finished(), "the input is damaged");
  return c;
}

}  // namespace

std::string encode_case(const Case& c) {
  Writer writer;
  writer.bytes.reserve(512);
  writer.small(version, version);
  transfer(writer, c);
  return std::move(writer.bytes);
}

bool is_encoded_case(std::string_view bytes) { return bytes.starts_with(magic); }

Case decode_case(std::string_view bytes) {
  Case c = decode(bytes);
  check_structure(c);
  return c;
}

std::optional<Case> decode_case_unchecked(std::string_view bytes) {
  if (!is_encoded_case(bytes)) return std::nullopt;
  try {
    return decode(bytes);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace jacfuzz
