// Activation functions, with PyTorch's attributes. At 0 a rectifier has the slope of its left side.
#include "families.h"
#include "pointwise.h"
#include "scalar_functions.h"

namespace jacfuzz {
namespace {

// An operand, and half the time a value for the attribute.
std::function<Sample(Draw&)> draw_with(const char* attr, std::vector<Attr> values) {
  return [attr, values = std::move(values)](Draw& draw) {
    Sample sample{{draw.reals(draw.shape())}};
    if (draw.chance(0.5)) sample.attrs.set(attr, draw.pick(values));
    return sample;
  };
}

const Op relu_op = unary(
    {.name = "relu", .takes_integers = true, .kind = plain},
    []<class T>(const T& x) { return x <= 0 ? T(0) : x; },
    [](Array v, Array x, Array) { return where(x > 0, v, 0); });

const Op leaky_relu_op{.name = "leaky_relu",
                       .args = {"x"},
                       .attrs = {"negative_slope"},
                       .draw = draw_with("negative_slope", {0.0, 0.2, 1.0, -0.5}),
                       .prepare = align_as_floats,
                       .value = [](const Call& call) -> Arrays {
                         const Array x = call[0];
                         return where(x > 0, x, call.attrs.real("negative_slope", 0.01) * x);
                       }};

const Op elu_op = drawn_by(
    draw_with("alpha", {0.5, 1.0, 2.0}),
    pointwise_by_attrs<1>(
        {.name = "elu"},
        [](const Attrs& attrs) {
          return [alpha = attrs.real("alpha", 1)](const auto& x) {
            return x > 0 ? x : alpha * math::expm1(x);
          };
        },
        [](const Call& call, int, Array v) {
          return times(v, where(call[0] > 0, 1, call.attrs.real("alpha", 1) * exp(call[0])));
        }),
    {"alpha"});

const Op softplus_op = unary(
    {.name = "softplus"},
    []<class T>(const T& x) { return std::max(x, T(0)) + math::log1p(math::exp(-math::abs(x))); },
    [](Array v, Array x, Array) { return times(v, sigmoid(x)); });

const Op silu_op = unary(
    {.name = "silu"}, [](const auto& x) { return x * math::sigmoid(x); },
    [](Array v, Array x, Array y) { return times(v, sigmoid(x) + times(y, sigmoid(-x))); });

// JAX spells the attribute as a flag.
bool approximates_by_tanh(const Attrs& attrs) {
  if (const auto* flag = std::get_if<bool>(attrs.find("approximate"))) return *flag;
  const std::string choice = attrs.text("approximate", "none");
  require(choice == "none" || choice == "tanh", R"(attribute "approximate" must be none or tanh)");
  return choice == "tanh";
}

// The usual forms, 1 + erf and 1 + tanh, cancel for negative x.
Arrays gelu(const Call& call) {
  const Array x = call[0];
  if (!approximates_by_tanh(call.attrs)) return x * (0.5 * erfc(x * -sqrt(literal(x, 0.5))));
  return x * sigmoid(sqrt(8 / pi_like(x)) * x * (1 + 0.044715 * square(x)));
}

const Op gelu_op{.name = "gelu",
                 .args = {"x"},
                 .attrs = {"approximate"},
                 .draw = draw_with("approximate", {"none", "tanh", "tanh"}),
                 .prepare = align_as_floats,
                 .value = gelu};

}  // namespace

void add_activations(Catalogue& catalogue) {
  catalogue.add("elementwise",
                {&relu_op, &leaky_relu_op, &elu_op, &softplus_op, &silu_op, &gelu_op});
}

}  // namespace jacfuzz
