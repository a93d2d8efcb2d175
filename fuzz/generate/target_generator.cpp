#include "generate/target_generator.h"

#include <algorithm>
#include <map>

#include "generate/catalogue_generator.h"
#include "generate/signature_generator.h"
#include "generate/view_programs.h"

namespace jacfuzz {
namespace {

// The engine's ops repeat the framework's functions, and are there for their programs.
constexpr std::size_t turns_per_engine_op = 12;
constexpr std::size_t turns_per_complex_form = 5;

// The scripted cases that each function gets before random ones. A short campaign has too few cases
// to leave these to chance.
constexpr auto first_themes = std::to_array<Theme>({
    {.order = 1, .length = 2},
    {.order = 2, .length = 3},
    {.order = 1, .empty = true, .every_option = true},
    {.dtype = DType::f16, .order = 1, .length = 3},
    {.order = 1, .empty = true},
    {.order = 1, .mixed = true},
    {.order = 2, .length = 4},
    {.order = 1, .empty = true},
    {.dtype = DType::f32, .order = 1, .transform = Theme::mapped},
    {.order = 2},
    {.dtype = DType::f16, .order = 1, .length = 1},
    {.order = 1, .mixed = true},
    {.dtype = DType::bf16, .order = 1},
    {.order = 1, .transform = Theme::batched},
    {.dtype = DType::f32, .order = 2},
    {.order = 2, .length = 2, .flavour = Flavour::ordinary, .plant = Theme::zeros},
    {.order = 2, .length = 2, .flavour = Flavour::ordinary, .plant = Theme::ties},
    {.dtype = DType::f32, .order = 2, .length = 4, .flavour = Flavour::saturating},
    {.dtype = DType::f16, .order = 1, .length = 3, .flavour = Flavour::wide},
    {.order = 1, .length = 4, .flavour = Flavour::ordinary, .aliased = true},
    {.dtype = DType::f32, .order = 2, .length = 16, .flavour = Flavour::saturating},
    {.order = 1, .length = 4, .flavour = Flavour::round, .aliased = true},
    {.dtype = DType::f16, .order = 1, .length = 16, .flavour = Flavour::small},
});

Case draw_turn_of(Generator& form, std::size_t turn, Random& random, std::size_t dtype_turn = 0) {
  if (turn >= first_themes.size()) return form.draw(random);
  Theme theme = first_themes[turn];
  theme.spares_extremes = true;
  theme.dtype_turn = dtype_turn;
  return form.draw_as(theme, random);
}

std::unique_ptr<Generator> generator_of_form(const Target& target, const OpInfo& op,
                                             const std::string& signature) {
  using enum DType;
  const TargetTraits traits = target.traits();
  try {
    return make_signature_generator(parse_signature(signature),
                                    {.op = op.name,
                                     .dtypes = {f64, f64, f64, f64, f64, f64, f32, f32, f16, bf16},
                                     .integer_dtype = traits.integer_dtype,
                                     .min_size = 0,
                                     .order = traits.highest_order,
                                     .vmap = traits.vmap,
                                     .layouts = traits.layouts,
                                     .aliases = true,
                                     .in_a_campaign = true});
  } catch (const BadInput& error) {
    throw BadInput(op.name + ": " + error.what());
  }
}

class TargetGenerator final : public Generator {
 public:
  // `programs` is null if none of the engine's ops is in scope.
  TargetGenerator(const Target& target, const std::vector<const OpInfo*>& functions,
                  std::unique_ptr<Generator> programs, Random random)
      : programs_(std::move(programs)) {
    for (const OpInfo* op : functions) {
      Forms& forms = forms_[op->name];
      for (const std::string& signature : op->signatures) {
        const bool complex = signature.find("complex[") != std::string::npos;
        (complex ? forms.complex : forms.real).push_back(generator_of_form(target, *op, signature));
      }
      // Each signature has turns of its own, since a fault is often in only one.
      for (const auto& form : forms.real.empty() ? forms.complex : forms.real)
        in_turn_.emplace_back(form.get(), &forms);
    }
    // The tables are sorted, and a short campaign should not see one module only.
    for (std::size_t k = 1; k < in_turn_.size(); ++k)
      std::swap(in_turn_[k], in_turn_[random.below(k + 1)]);
  }

  Case draw(Random& random) override { return draw_in_turn(random.bits() >> 1U, random); }

  Case draw_in_turn(std::size_t turn, Random& random) override {
    if (programs_) {
      const std::size_t period = std::min(turns_per_engine_op, in_turn_.size() + 1);
      if (turn % period == 0) return programs_->draw(random);
      turn -= turn / period + 1;
    }
    const auto [form, forms] = in_turn_[turn % in_turn_.size()];
    turn /= in_turn_.size();
    if (forms->real.empty() || forms->complex.empty()) return draw_turn_of(*form, turn, random);
    // Each kind counts its own turns.
    const std::size_t complex_turns = (turn + 1) / turns_per_complex_form;
    if ((turn + 1) % turns_per_complex_form != 0)
      return draw_turn_of(*form, turn - complex_turns, random);
    // The dtype is drawn, since a framework may have no complex numbers of double precision.
    Generator& complex = *random.pick(forms->complex);
    return draw_turn_of(complex, complex_turns - 1, random, random.bits() >> 1U);
  }

  Case vary(const Case& c, Random& random) override {
    Generator* source = source_of(c);
    return source != nullptr ? source->vary(c, random) : draw(random);
  }

  Case mutate(const Case& c, Random& random) override {
    Generator* source = source_of(c);
    return source != nullptr ? source->mutate(c, random) : draw(random);
  }

  Case cross(const Case& a, const Case& b, Random& random) override {
    return programs_ && !forms_of(a) && !forms_of(b) ? programs_->cross(a, b, random)
                                                     : mutate(a, random);
  }

  bool admits(const Case& c) const override {
    return forms_of(c) ? source_of(c) != nullptr : programs_ && programs_->admits(c);
  }

  std::vector<int> sizes_of(const Case& c) const override {
    const Generator* source = source_of(c);
    return source != nullptr ? source->sizes_of(c) : std::vector<int>();
  }

  std::optional<Case> resized(const Case& c, std::size_t size, int length) const override {
    const Generator* source = source_of(c);
    return source != nullptr ? source->resized(c, size, length) : std::nullopt;
  }

 private:
  struct Forms {
    std::vector<std::unique_ptr<Generator>> real;
    std::vector<std::unique_ptr<Generator>> complex;
  };

  const Forms* forms_of(const Case& c) const {
    const auto found = c.program.empty() ? forms_.end() : forms_.find(c.program[0].op);
    return found == forms_.end() ? nullptr : &found->second;
  }

  Generator* source_of(const Case& c) const {
    const Forms* forms = forms_of(c);
    if (forms == nullptr) return programs_.get();
    for (const auto* kind : {&forms->real, &forms->complex}) {
      const auto found =
          std::ranges::find_if(*kind, [&](const auto& form) { return form->admits(c); });
      if (found != kind->end()) return found->get();
    }
    return nullptr;
  }

  std::unique_ptr<Generator> programs_;
  std::map<std::string, Forms> forms_;
  std::vector<std::pair<Generator*, const Forms*>> in_turn_;
};

}  // namespace

std::unique_ptr<Generator> make_target_generator(const Target& target, const Catalogue& catalogue,
                                                 const std::vector<std::string>& ops,
                                                 std::uint64_t seed) {
  GeneratorOptions options{.max_order = target.traits().highest_order,
                           .layouts = target.traits().layouts};
  std::vector<const OpInfo*> functions;
  for (const std::string& name : ops) {
    if (catalogue.find(name) != nullptr) {
      options.ops.push_back(name);
    } else {
      functions.push_back(&*std::ranges::find(target.ops(), name, &OpInfo::name));
    }
  }
  std::unique_ptr<Generator> programs;
  if (!options.ops.empty()) programs = make_catalogue_generator(catalogue, options);
  // The engine has neither views nor a compiler.
  if (programs && !target.traits().exact)
    programs = with_view_programs(std::move(programs), catalogue, options.ops, target.ops());
  if (functions.empty()) return programs;
  return std::make_unique<TargetGenerator>(target, functions, std::move(programs), Random(seed));
}

std::unique_ptr<Generator> make_calls_of(const Target& target, const Catalogue& catalogue,
                                         const std::string& op) {
  const auto found = std::ranges::find(target.ops(), op, &OpInfo::name);
  if (found == target.ops().end() || (found->signatures.empty() && catalogue.find(op) == nullptr))
    return nullptr;
  return make_target_generator(target, catalogue, {op}, 0);
}

}  // namespace jacfuzz
