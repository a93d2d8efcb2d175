#include "generate/signed_call.h"

#include <algorithm>

#include "case/axes.h"
#include "case/batch.h"
#include "generate/options.h"

namespace jacfuzz {
namespace {

// Unlike Attrs::find, this tells a null from an absent attribute.
const Attr* stated_attribute(const Step& step, const std::string& name) {
  const auto found = std::ranges::find(step.attrs, name, &Attrs::Entry::first);
  return found == step.attrs.end() ? nullptr : &found->second;
}

bool options_fit(const Signature& signature, const Step& step, const Extents& extents) {
  return std::ranges::all_of(step.attrs, [&](const Attrs::Entry& entry) {
    const auto p =
        std::ranges::find(signature.parameters, entry.first, &Signature::Parameter::name);
    if (p == signature.parameters.end()) return false;
    return p->is_tensor() ? entry.second == Attr()
                          : option_fits(signature, *p, extents, entry.second);
  });
}

bool argument_fits(const Signature& signature, const Case& c, const SignedCall::Argument& argument,
                   const Extents& extents) {
  const Signature::Parameter& p = *argument.parameter;
  const Tensor& tensor = c.find_input(argument.input)->tensor;
  const std::optional<int> axis = c.mapped_axis(argument.input);
  if (c.find_input(argument.input)->role != p.role) return false;
  if (p.fixed && (axis || std::ranges::count(c.wrt, argument.input) > 0)) return false;
  const Setting setting = setting_of(signature, c, p, extents);
  if (!axis) return p.domain->contains(setting, tensor);
  for (int item = 0; item < tensor.shape[*axis]; ++item) {
    if (!p.domain->contains(setting, item_along(tensor, *axis, item))) return false;
  }
  return true;
}

}  // namespace

Setting setting_of(const Signature& signature, const Case& c, const Signature::Parameter& p,
                   const Extents& extents) {
  Setting setting{p, p.range.domain(extents.sizes)};
  if (const Input* partner = p.is_paired ? c.find_input(p.domain->partner) : nullptr) {
    setting.partner = &partner->tensor;
    setting.partner_filler =
        std::ranges::find(signature.parameters, partner->name, &Signature::Parameter::name)
            ->domain->filler.value_or(0);
  }
  return setting;
}

Signature beside_an_example(Signature signature, const Case* example) {
  for (std::size_t k = 0; k < signature.parameters.size(); ++k) {
    Signature::Parameter& p = signature.parameters[k];
    if (p.domain->set != Set::any) p.role.set = p.domain->set;
    if (example == nullptr) continue;
    const auto& [dtype, shape, data] = example->inputs.at(k).tensor;
    auto& [least, most] = p.example_sizes;
    for (const double x : data) {
      if (x == 0 || !std::isfinite(x)) continue;
      least = std::min(least, std::abs(x) / 2);
      most = std::max(most, 2 * std::abs(x));
    }
    if (p.role.set != Set::sparse || p.shape.size() < 2) continue;
    if (shape.rank() < 2 || shape.back() != shape[shape.rank() - 2] ||
        p.shape[p.shape.size() - 2].group >= 0)
      continue;
    std::array<bool, 3> bands{};
    for (int i = 0; i < shape.size(); ++i) bands.at(band_of(i, shape)) |= data[i] != 0;
    if (bands[0] != bands[2]) p.bands = bands;
  }
  return signature;
}

Case as_a_call_of(const Signature& signature, Case c) {
  c.wrt.clear();
  for (std::size_t k = 0; k < c.inputs.size(); ++k) {
    Input& input = c.inputs[k];
    const Signature::Parameter* p =
        k < signature.parameters.size() ? &signature.parameters[k] : nullptr;
    if (p != nullptr && !is_folded(input)) {
      c.program[0].args[k] = input.name = p->name;
      if (p->kind == Signature::Kind::boolean)
        round_to(input.tensor.dtype = DType::boolean, input.tensor.data);
      if (p->role.complex == input.role.complex && fits_its_shape(p->role, input.tensor.shape))
        input.role = p->role;
      if (!lies_in_its_set(input.role, input.tensor)) move_into_its_set(input.role, input.tensor);
    }
    const bool varies = p == nullptr || !(p->fixed || p->kind == Signature::Kind::boolean);
    if (is_float(input.tensor.dtype) && varies) c.wrt.push_back(input.name);
  }
  return c;
}

std::optional<SignedCall> read_call(const Signature& signature, const ExtentSpace& space,
                                    const Case& c, bool any_values) {
  if (!c.vmap.empty() && batch_size(c) == 0) return std::nullopt;
  const Step& step = c.program[0];
  std::vector<SignedCall::Argument> arguments;
  std::vector<std::optional<Shape>> shapes;
  for (const Signature::Parameter& p : signature.parameters) {
    std::optional<Shape>& shape = shapes.emplace_back();
    const bool stated = stated_attribute(step, p.name) != nullptr;
    const bool given = p.is_tensor() ? !stated && arguments.size() < step.args.size() : stated;
    if (!given && !p.optional) return std::nullopt;
    if (!given || !p.is_tensor()) continue;
    const Input* input = c.find_input(step.args[arguments.size()]);
    if (input == nullptr) return std::nullopt;
    const std::optional<int> axis = c.mapped_axis(input->name);
    shape = axis ? input->tensor.shape.without(*axis) : input->tensor.shape;
    arguments.push_back({&p, input->name});
  }
  if (arguments.size() < step.args.size()) return std::nullopt;
  std::optional<Extents> extents = space.match(shapes, [&](const Extents& tried) {
    return options_fit(signature, step, tried) &&
           (any_values || std::ranges::all_of(arguments, [&](const auto& argument) {
              return argument_fits(signature, c, argument, tried);
            }));
  });
  if (!extents) return std::nullopt;
  return SignedCall{std::move(arguments), *std::move(extents)};
}

}  // namespace jacfuzz
