#include "generate/signature_generator.h"

#include <algorithm>

#include "case/axes.h"
#include "case/edit.h"
#include "case/limits.h"
#include "generate/options.h"
#include "generate/signed_call.h"
#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

using Argument = SignedCall::Argument;
using Kind = Signature::Kind;
using Parameter = Signature::Parameter;
using enum Theme::Transform;

constexpr int max_batch = 3;

// Avoids extreme values, except in f16. An overflow shows there at ordinary values, which makes a
// clearer report.
void spare_extremes(DType dtype, Draw& d) {
  if (dtype != DType::f16 && (d.flavour == Flavour::wide || d.flavour == Flavour::extreme))
    d.flavour = Flavour::saturating;
}

class SignatureGenerator final : public Generator {
 public:
  SignatureGenerator(Signature signature, SignatureOptions options)
      : signature_(std::move(signature)),
        options_(std::move(options)),
        space_(signature_, options_.min_size, max_case_elements / (options_.vmap ? max_batch : 1)) {
    require(!options_.dtypes.empty() && std::ranges::all_of(options_.dtypes, is_float),
            "dtypes must list at least one of f16, bf16, f32 and f64");
    require(options_.order >= 1 && options_.order <= max_order, "order must be 1, 2 or 3");
  }

  Case draw(Random& random) override { return draw_anew(random); }

  Case draw_as(const Theme& theme, Random& random) override {
    if (theme.like == nullptr) return draw_anew(random, theme);
    const Case& c = *theme.like;
    Case next{.inputs = c.inputs,
              .program = c.program,
              .order = c.order,
              .probe_seed = static_cast<std::uint32_t>(random.bits()),
              .tolerance = c.tolerance};
    for (std::size_t k = 0; k < next.inputs.size(); ++k) {
      const Parameter& p = signature_.parameters.at(k);
      Input& input = next.inputs[k];
      input.layout = Layout::contiguous;
      input.tensor.dtype = usual_dtype(p, dtype_of(theme));
      input.recipe = {theme.recipe, static_cast<std::uint32_t>(random.bits())};
      if (p.kind == Kind::real && !p.fixed) next.wrt.push_back(input.name);
    }
    if (!theme.flavour) {
      hold_some_constant(next, random);
      lay_out(next, random);
    }
    return next;
  }

  Case repaired(Case c) const override {
    const std::optional<SignedCall> call = c.vmap.empty() ? read(c, true) : std::nullopt;
    for (const auto& [p, name] : call ? call->arguments : std::vector<Argument>())
      p->domain->repair(setting_of(signature_, c, *p, call->extents), c.find_input(name)->tensor);
    return c;
  }

  std::optional<Case> made_ordinary(const Case& c, Magnitudes which) const override {
    const std::optional<SignedCall> call = options_.in_a_campaign ? std::nullopt : read(c);
    if (!call) return std::nullopt;
    Case plain = c;
    bool changed = false;
    for (const auto& [p, input] : call->arguments) {
      Tensor& tensor = plain.find_input(input)->tensor;
      const bool is_stated = p->has_range && !options_.is_inferred;
      if (is_stated || is_bounded(p->role.set) || !is_float(tensor.dtype)) continue;
      const Domain range = p->range.domain(call->extents.sizes);
      for (double& x : tensor.data) {
        const double size = std::abs(x);
        const bool like_the_example =
            size >= p->example_sizes.first && size <= p->example_sizes.second;
        if (noise::is_ordinary(x) || like_the_example || (which == Magnitudes::small && size > 1))
          continue;
        const double nearest = round_to(tensor.dtype, noise::nearest_ordinary(x));
        if (nearest < range.low || nearest > range.high) continue;
        changed = true;
        x = nearest;
      }
    }
    return changed ? std::optional(std::move(plain)) : std::nullopt;
  }

  Case vary(const Case& c, Random& random) override {
    const std::optional<SignedCall> call = read(c);
    if (!call) return draw_anew(random);
    Case next = c;
    Draw d = drawing_for(c, random);
    if (options_.in_a_campaign && !c.compiled) vary_real_options(next, call->extents, d);
    for (const Argument& argument : call->arguments) {
      redraw(next, argument, call->extents, d);
      if (argument.parameter->role.set != Set::sparse) continue;
      // Another pattern would be another shape to the target.
      const std::vector<double>& old = c.find_input(argument.input)->tensor.data;
      std::vector<double>& data = next.find_input(argument.input)->tensor.data;
      for (std::size_t k = 0; k < old.size(); ++k)
        data[k] = old[k] == 0 || data[k] == 0 ? old[k] : data[k];
    }
    next.probe_seed = static_cast<std::uint32_t>(d.bits());
    pair_up(next, *call);
    if (!c.wrt.empty() && d.chance(options_.in_a_campaign ? 0.2 : 0.03)) {
      fill_with_one_value(next, d);
    } else if (options_.in_a_campaign && d.chance(0.1)) {
      make_nearly_equal(next, d);
    }
    return has_aliases(c) && !admits(next) ? c : next;
  }

  // Keeps the shapes, and draws one option, one input or one of its elements anew.
  Case mutate(const Case& c, Random& random) override {
    const std::optional<SignedCall> call = read(c);
    if (!call) return draw(random);
    Case next = c;
    Draw d = drawing_for(c, random);
    next.probe_seed = static_cast<std::uint32_t>(d.bits());
    if (const Parameter& p = d.pick(signature_.parameters); !p.is_tensor()) {
      next.program[0].attrs.set(p.name, draw_option(signature_, p, call->extents, d));
      return next;
    }
    const Argument& argument = d.pick(call->arguments);
    redraw(next, argument, call->extents, d);
    std::vector<double>& data = next.find_input(argument.input)->tensor.data;
    pair_up(next, *call);
    if (!data.empty() && argument.parameter->is_plain && !argument.parameter->is_paired &&
        d.chance(0.5)) {
      const double fresh = data[0];
      data = c.find_input(argument.input)->tensor.data;
      data[d.below(data.size())] = fresh;
    }
    return has_aliases(c) && !admits(next) ? c : next;
  }

  bool admits(const Case& c) const override {
    if (c.order > options_.order || (c.compiled && !options_.in_a_campaign)) return false;
    if (!options_.aliases && !c.program.empty() && has_aliases(c)) return false;
    const auto is_held = [&](const Input& input) {
      const auto p = std::ranges::find(signature_.parameters, input.name, &Parameter::name);
      return is_float(input.tensor.dtype) && std::ranges::count(c.wrt, input.name) == 0 &&
             (p == signature_.parameters.end() || !p->fixed);
    };
    if (!options_.constants && std::ranges::any_of(c.inputs, is_held)) return false;
    if (!options_.vmap && (!c.vmap.empty() || c.batched_directions)) return false;
    return read(c).has_value();
  }

  std::vector<std::string> size_names(const Case& /*c*/) const override {
    std::vector<std::string> names = signature_.sizes;
    for (const std::string& group : signature_.groups) names.push_back("*" + group);
    return names;
  }

  std::vector<int> sizes_of(const Case& c) const override {
    const bool has_sizes = !signature_.sizes.empty() || !signature_.groups.empty();
    const std::optional<SignedCall> call = has_sizes ? read(c) : std::nullopt;
    if (!call) return {};
    std::vector<int> sizes = call->extents.sizes;
    for (const Shape& group : call->extents.groups)
      sizes.push_back(group.rank() > 0 ? group.back() : 1);
    return sizes;
  }

  std::optional<Case> resized(const Case& c, std::size_t size, int length) const override {
    const std::optional<SignedCall> call = c.vmap.empty() ? read(c) : std::nullopt;
    const auto extents = call ? space_.with_size(call->extents, size, length) : std::nullopt;
    if (!call || !extents) return std::nullopt;
    Case next = c;
    Random random(c.probe_seed);
    for (const auto& [p, name] : call->arguments) {
      Input& input = *next.find_input(name);
      if (!input.recipe) input.recipe = {.seed = static_cast<std::uint32_t>(random.bits())};
      if (!refill(input, {*p, p->range.domain(extents->sizes)}, full_shape(*p, *extents)))
        return std::nullopt;
    }
    pair_up(next, {call->arguments, *extents});
    return admits(next) ? std::optional(std::move(next)) : std::nullopt;
  }

  std::size_t dtype_count() const override { return options_.dtypes.size(); }

 private:
  DType dtype_of(const Theme& theme) const {
    return theme.dtype.value_or(options_.dtypes[theme.dtype_turn % options_.dtypes.size()]);
  }

  // Each argument is drawn alone, and then made to fit its partner.
  void pair_up(Case& c, const SignedCall& call) const {
    for (const auto& [p, name] : call.arguments) {
      if (p->is_paired)
        p->domain->repair(setting_of(signature_, c, *p, call.extents), c.find_input(name)->tensor);
    }
  }

  static Tensor draw_operand(const Parameter& p, DType dtype, const Shape& shape,
                             const Extents& extents, Draw& d) {
    return p.domain->draw({p, p.range.domain(extents.sizes)}, dtype, shape, d);
  }

  static bool has_aliases(const Case& c) { return c.inputs.size() < c.program[0].args.size(); }

  // A campaign has already tried ordinary values when it varies a case, so this prefers others.
  Draw drawing_for(const Case& c, Random& random) const {
    using enum Flavour;
    Draw d(random.bits(), DType::f64);
    if (!options_.in_a_campaign) return d;
    // Low precision mostly shows faults of overflow and underflow.
    const DType dtype = c.inputs[0].tensor.dtype;
    if (dtype == DType::f64 &&
        std::ranges::all_of(c.point(), [](double x) { return noise::is_ordinary(x); }))
      spare_extremes(dtype, d);
    if (d.flavour != ordinary || d.chance(0.2)) return d;
    d.flavour = is_float(dtype) && dtype != DType::f64
                    ? d.pick({special, saturating, small, wide})
                    : d.pick({special, special, round, saturating});
    return d;
  }

  // A formula can fail at one exponent or bound, and then mostly where an input is 0 or ties. It is
  // done seldom, since a framework may compile for each value.
  void vary_real_options(Case& c, const Extents& extents, Draw& d) const {
    Attrs& attrs = c.program[0].attrs;
    for (const Parameter& p : signature_.parameters) {
      if (!attrs.has(p.name) || p.is_tensor() || !is_real_valued(p) || !d.chance(0.25)) continue;
      attrs.set(p.name, draw_option(signature_, p, extents, d));
      d.flavour = Flavour::special;
    }
  }

  // Gives one input, or all, a single value throughout: ties across inputs, or a zero vector. The
  // inputs whose range forbids `value` share one of their own, or else stay as they are.
  void fill_with_one_value(Case& c, double value, const std::string* only) const {
    std::optional<double> stand_in;
    for (Input& input : c.inputs) {
      if (!is_float(input.tensor.dtype) || (only != nullptr && input.name != *only)) continue;
      const std::vector<double> drawn = input.tensor.data;
      if (drawn.empty()) continue;
      std::vector<double> choices{value, drawn[0]};
      if (stand_in) choices.insert(choices.begin() + 1, *stand_in);
      for (const double choice : choices) {
        std::ranges::fill(input.tensor.data, round_to(input.tensor.dtype, choice));
        if (admits(c)) {
          if (choice != value) stand_in = choice;
          break;
        }
        input.tensor.data = drawn;
      }
    }
  }

  void fill_with_one_value(Case& c, Draw& d) const {
    const double value = d.pick({0.0, 0.0, 0.0, 1.0, 0.5, 2.5});
    fill_with_one_value(c, value, d.chance(0.3) ? &d.pick(c.wrt) : nullptr);
  }

  // Makes all values nearly equal, which code with a tolerance takes for ties.
  void make_nearly_equal(Case& c, Draw& d) const {
    const std::vector<double> drawn = c.point();
    const double centre = std::pow(10, d.uniform(-4, 0));
    std::vector<double> point(drawn.size());
    for (double& x : point) x = centre * (1 + d.normal() / 32);
    c.set_point(point);
    if (!admits(c)) c.set_point(drawn);
  }

  // Repeats the largest element of each row, as a choice among the largest has to share its slope.
  void tie_maxima(Case& c, Draw& d) const {
    for (const std::string& name : c.wrt) {
      Tensor& x = c.find_input(name)->tensor;
      const std::vector<double> drawn = x.data;
      const int width = x.shape.rank() > 0 ? x.shape.back() : 1;
      for (auto row = x.data.begin(); row != x.data.end(); row += width)
        row[d.below(width)] = *std::max_element(row, row + width);
      if (!admits(c)) x.data = drawn;
    }
  }

  Theme any_theme(Random& random) const {
    Theme theme{.dtype = random.pick(options_.dtypes)};
    if (!options_.in_a_campaign) {
      // An empty axis is rarely drawn by chance, and a user who allows one wants it tried.
      theme.empty = random.chance(0.1);
      theme.transform = random.chance(0.3) ? mapped : (random.chance(0.2) ? batched : plain);
      return theme;
    }
    theme.empty = random.chance(0.03);
    theme.mixed = random.chance(0.15);
    if (random.chance(0.12)) theme.transform = random.pick({mapped, mapped, batched});
    // A fault of vmap shows at the first order, and the second is slow to trace.
    if (theme.transform == mapped || theme.transform == batched || random.chance(0.85))
      theme.order = 1;
    return theme;
  }

  Case draw_anew(Random& random) const { return draw_anew(random, any_theme(random)); }

  Case draw_anew(Random& random, const Theme& theme) const {
    Draw d(random.bits(), dtype_of(theme));
    d.flavour = theme.flavour.value_or(d.flavour);
    if (theme.spares_extremes) spare_extremes(d.dtype, d);
    Extents extents = space_.draw(d, theme.empty);
    if (options_.in_a_campaign && d.chance(0.97)) space_.shrink(extents, d.pick({4, 8, 16, 32}), d);
    if (std::optional<Extents> even = theme.length > 0 ? space_.even(theme.length) : std::nullopt) {
      extents = *std::move(even);
      Random always_alike(0);
      space_.shrink(extents, 40, options_.few_shapes ? always_alike : d);
    }

    // An option such as `initial` may allow an empty input. With any further axis, the result would
    // be empty too.
    for (Shape& group : extents.groups) {
      if (theme.empty && theme.every_option && group.size() == 0) group = {0};
    }
    if (theme.first_size > 0) extents.sizes.at(0) = theme.first_size;
    if (theme.powers_of_two) extents = space_.powers_of_two(d);

    Case c{.order = std::min(theme.order, options_.order), .tolerance = options_.tolerance};
    const std::vector<Argument> arguments = draw_call(c, extents, theme.every_option, d);
    pair_up(c, {arguments, extents});
    if (theme.mixed) mix_dtypes(c, d.pick(arguments), extents, d);
    // A planned case may be the only one of its order or dtype, so it differentiates every input.
    const bool every_input = theme.length > 0;
    if (!every_input) hold_some_constant(c, d);
    if (options_.vmap && theme.transform == mapped) map(c, arguments, extents, d);
    c.batched_directions = options_.vmap && theme.transform == batched;
    lay_out(c, d);
    c.probe_seed = static_cast<std::uint32_t>(d.bits());
    if (options_.aliases && arguments.size() > 1 &&
        (theme.aliased || (!every_input && d.chance(0.2))))
      pass_one_tensor_twice(c, d);
    if (theme.flavour) {
      follow(c, {arguments, extents}, theme, d);
    } else if (!c.wrt.empty() && d.chance(0.03)) {
      fill_with_one_value(c, d);
    }
    return c;
  }

  void follow(Case& c, const SignedCall& call, const Theme& theme, Draw& d) const {
    c.direction_layout = options_.layouts ? theme.layout : Layout::contiguous;
    for (Input& input : c.inputs) input.layout = c.direction_layout;
    if (theme.plant == Theme::nothing) return;
    // The hard points of a set stand for its zeros and ties.
    d.flavour = Flavour::special;
    for (const Argument& argument : call.arguments) {
      if (is_bounded(argument.parameter->role.set)) redraw(c, argument, call.extents, d);
    }
    if (theme.plant == Theme::tied_maxima) return tie_maxima(c, d);
    fill_with_one_value(
        c, theme.plant == Theme::ties ? 0.75 : 0,
        theme.plant == Theme::one_input_zero && !c.wrt.empty() ? &d.pick(c.wrt) : nullptr);
  }

  std::vector<Argument> draw_call(Case& c, const Extents& extents, bool every_option,
                                  Draw& d) const {
    const DType dtype = d.dtype;
    Step& step = c.program.emplace_back(Step{.out = {result_name()}, .op = options_.op});
    std::vector<Argument> arguments;
    std::vector<std::string> skipped;
    for (const Parameter& p : signature_.parameters) {
      if (p.optional && !every_option && d.chance(0.3)) {
        if (p.is_tensor()) skipped.push_back(p.name);
      } else if (!p.is_tensor()) {
        step.attrs.set(p.name, draw_option(signature_, p, extents, d));
      } else {
        for (const std::string& name : std::exchange(skipped, {})) step.attrs.set(name, {});
        const Shape shape = draw_shape(p, extents, d);
        c.inputs.push_back({.name = p.name,
                            .tensor = draw_operand(p, usual_dtype(p, dtype), shape, extents, d),
                            .role = p.role});
        step.args.push_back(p.name);
        arguments.push_back({&p, p.name});
        if (p.kind == Kind::real && !p.fixed) c.wrt.push_back(p.name);
      }
    }
    return arguments;
  }

  DType usual_dtype(const Parameter& p, DType floats) const {
    const auto is_complex = [](const Parameter& any) { return any.role.complex; };
    const bool beside_complex =
        options_.in_a_campaign && std::ranges::any_of(signature_.parameters, is_complex);
    if ((p.role.complex || beside_complex) && floats != DType::f64) floats = DType::f32;
    return p.dtype.value_or(p.kind == Kind::real ? floats : options_.integer_dtype);
  }

  // Gives one argument a dtype of its own, which may make a constant of it.
  static void mix_dtypes(Case& c, const Argument& argument, const Extents& extents, Draw& d) {
    const Parameter& p = *argument.parameter;
    Tensor& tensor = c.find_input(argument.input)->tensor;
    if (p.dtype || c.inputs.size() == 1 || p.role != Role{}) return;
    if (p.kind == Kind::integer) {
      tensor.dtype = tensor.dtype == DType::i64 ? DType::i32 : DType::i64;
      return;
    }
    const bool whole = c.wrt.size() > 1 && p.is_plain && d.chance(0.5);
    const DType dtype = whole
                            ? d.pick({DType::i8, DType::u8, DType::i32, DType::i64})
                            : d.pick({DType::f64, DType::f64, DType::f32, DType::f32, DType::f16});
    Tensor mixed = draw_operand(p, dtype, tensor.shape, extents, d);
    if (!p.domain->contains({p, p.range.domain(extents.sizes)}, mixed)) return;
    tensor = std::move(mixed);
    if (whole) std::erase(c.wrt, argument.input);
  }

  void pass_one_tensor_twice(Case& c, Draw& d) const {
    Case aliased = c;
    std::vector<std::string>& args = aliased.program[0].args;
    const int second = d.between(1, static_cast<int>(args.size()) - 1);
    const std::string& first = args[d.between(std::max(0, second - 2), second - 1)];
    if (!is_float(c.find_input(args[second])->tensor.dtype) ||
        c.find_input(first)->role != Role{} || std::ranges::count(c.wrt, first) == 0)
      return;
    args[second] = first;
    drop_unused(aliased);
    if (admits(aliased)) c = std::move(aliased);
  }

  static void map(Case& c, const std::vector<Argument>& arguments, const Extents& extents,
                  Draw& d) {
    const int batch = d.between(1, max_batch);
    const Argument* surely_mapped = &d.pick(arguments);
    for (const Argument& argument : arguments) {
      const Role role = argument.parameter->role;
      if (argument.parameter->fixed || argument.parameter->is_paired || role.set == Set::sparse ||
          (&argument != surely_mapped && !d.chance(0.6)))
        continue;
      Shape& shape = c.find_input(argument.input)->tensor.shape;
      const int axis = d.chance(0.7) ? 0 : d.between(0, shape.rank() - role.own_axes());
      shape = shape.inserted(axis, batch);
      c.vmap.emplace_back(argument.input, axis);
      redraw(c, argument, extents, d);
    }
  }

  // Each item of a batch has the parameter's structure on its own.
  static void redraw(Case& c, const Argument& argument, const Extents& extents, Draw& d) {
    Tensor& tensor = c.find_input(argument.input)->tensor;
    const std::optional<int> axis = c.mapped_axis(argument.input);
    const Shape shape = axis ? tensor.shape.without(*axis) : tensor.shape;
    std::vector<Tensor> items(axis ? tensor.shape[*axis] : 1);
    for (Tensor& item : items)
      item = draw_operand(*argument.parameter, tensor.dtype, shape, extents, d);
    tensor = axis ? stacked_along(items, *axis) : std::move(items[0]);
  }

  // Empty unless the case is a call that the signature describes, in dtypes that are allowed.
  std::optional<SignedCall> read(const Case& c, bool any_values = false) const {
    if (c.program.size() != 1 || c.program[0].op != options_.op || has_a_folded_argument(c))
      return std::nullopt;
    std::optional<SignedCall> call = read_call(signature_, space_, c, any_values);
    return call && dtypes_fit(c, call->arguments) ? call : std::nullopt;
  }

  bool dtypes_fit(const Case& c, const std::vector<Argument>& arguments) const {
    return std::ranges::any_of(options_.dtypes, [&](DType floats) {
      return std::ranges::all_of(arguments, [&](const Argument& argument) {
        const Parameter& p = *argument.parameter;
        const DType dtype = c.find_input(argument.input)->tensor.dtype;
        const bool may_differ = options_.in_a_campaign && !p.dtype && dtype != DType::boolean &&
                                (p.kind == Kind::real || is_integer(dtype));
        return may_differ || dtype == usual_dtype(p, floats);
      });
    });
  }

  void hold_some_constant(Case& c, Random& random) const {
    for (bool drop = random.chance(0.25) && options_.constants; drop && c.wrt.size() > 1;
         drop = random.chance(0.5))
      c.wrt.erase(c.wrt.begin() + random.below(c.wrt.size()));
  }

  void lay_out(Case& c, Random& random) const {
    const auto draw_layout = [&](bool varied) {
      return varied ? random.pick({Layout::transposed, Layout::transposed, Layout::strided})
                    : Layout::contiguous;
    };
    const bool laid_out = options_.layouts && random.chance(0.25);
    for (Input& input : c.inputs) input.layout = draw_layout(laid_out);
    c.direction_layout = draw_layout(options_.layouts && random.chance(0.3));
  }

  std::string result_name() const {
    std::string name = "out";
    while (std::ranges::count(signature_.parameters, name, &Parameter::name) > 0) name += '_';
    return name;
  }

  Signature signature_;
  SignatureOptions options_;
  ExtentSpace space_;
};

}  // namespace

std::unique_ptr<Generator> make_signature_generator(Signature signature, SignatureOptions options) {
  return std::make_unique<SignatureGenerator>(std::move(signature), std::move(options));
}

}  // namespace jacfuzz
