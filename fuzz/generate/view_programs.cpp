#include "generate/view_programs.h"

#include <algorithm>
#include <map>
#include <set>

#include "generate/mutations.h"
#include "generate/program_builder.h"

namespace jacfuzz {
namespace {

constexpr double share_of_draws = 0.4;
constexpr int most_attempts = 20;

constexpr auto view_ops =
    std::to_array<std::string_view>({"slice", "diagonal", "reshape", "permute_dims",
                                     "matrix_transpose", "moveaxis", "expand_dims", "squeeze"});
// Each makes a tensor of its own, which no rule keeps for the backward pass.
constexpr auto base_ops =
    std::to_array<std::string_view>({"add", "subtract", "multiply", "negative"});

bool is_write(const Step& step) { return step.op.ends_with('_'); }
bool has_a_write(const Case& c) { return std::ranges::any_of(c.program, is_write); }

// A framework rightly refuses a write to what a rule may have kept, and promises nothing for one
// whose operands overlap.
bool writes_are_safe(const Case& c) {
  std::map<std::string, std::string> bases;
  std::set<std::string> writable;
  for (const Input& input : c.inputs) writable.insert(input.name);
  const auto base_of = [&](const std::string& name) {
    return bases.try_emplace(name, name).first->second;
  };
  for (const Step& step : c.program) {
    const bool is_view = std::ranges::count(view_ops, step.op) > 0;
    if (is_view || is_write(step)) bases[step.out[0]] = base_of(step.args[0]);
    if (is_view) continue;
    for (std::size_t k = step.args.size(); k-- > 0;) {
      const bool untouched = writable.erase(base_of(step.args[k])) > 0;
      if (k == 0 && is_write(step) && !untouched) return false;
    }
    if (std::ranges::count(base_ops, step.op) > 0) writable.insert(step.out[0]);
  }
  return true;
}

class ViewPrograms final : public Generator {
 public:
  ViewPrograms(std::unique_ptr<Generator> plain, const Catalogue& catalogue,
               const std::vector<std::string>& scope, const std::vector<OpInfo>& offered)
      : plain_(std::move(plain)), catalogue_(catalogue), repertoire_(catalogue, scope) {
    for (const Op* op : repertoire_.differentiable) {
      if (std::ranges::count(view_ops, op->name) > 0) views_.push_back(op);
      if (std::ranges::count(base_ops, op->name) > 0) bases_.push_back(op);
      if (std::ranges::count(offered, op->name + "_", &OpInfo::name) > 0) writes_.push_back(op);
      if (std::ranges::count(repertoire_.maps, op) > 0) maps_.push_back(op);
    }
  }

  Case draw(Random& random) override {
    std::optional<Case> c = now_and_then(random);
    return c ? *std::move(c) : plain_->draw(random);
  }

  Case draw_in_turn(std::size_t turn, Random& random) override {
    std::optional<Case> c = now_and_then(random);
    return c ? *std::move(c) : plain_->draw_in_turn(turn, random);
  }

  Case vary(const Case& c, Random& random) override { return plain_->vary(c, random); }

  Case mutate(const Case& c, Random& random) override {
    return has_a_write(c) ? vary(c, random) : plain_->mutate(c, random);
  }

  Case cross(const Case& a, const Case& b, Random& random) override {
    return has_a_write(a) || has_a_write(b) ? mutate(a, random) : plain_->cross(a, b, random);
  }

  bool admits(const Case& c) const override {
    if (!has_a_write(c)) return plain_->admits(c);
    Case functional = c;
    for (Step& step : functional.program) {
      if (!is_write(step)) continue;
      step.op.pop_back();
      if (std::ranges::count(writes_, step.op, &Op::name) == 0) return false;
    }
    return c.vmap.empty() && plain_->admits(functional) && writes_are_safe(c);
  }

 private:
  std::optional<Case> now_and_then(Random& random) const {
    if (views_.empty() || maps_.empty() || !random.chance(share_of_draws)) return std::nullopt;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      std::optional<Case> c = draw_program(random);
      if (c && !c->wrt.empty() && admits(*c)) return c;
    }
    return std::nullopt;
  }

  std::optional<Case> draw_program(Random& random) const {
    Draw d(random.bits(), random.pick({DType::f64, DType::f64, DType::f32}));
    if (d.flavour != Flavour::special && d.flavour != Flavour::round) d.flavour = Flavour::ordinary;
    ProgramBuilder builder(catalogue_, repertoire_, d);
    // Otherwise the write reaches an input.
    if (!bases_.empty() && d.chance(0.7)) {
      if (d.chance(0.6)) builder.add(*d.pick(repertoire_.differentiable));
      if (!builder.add(*d.pick(bases_))) return std::nullopt;
    }
    if (!builder.add(*d.pick(views_))) return std::nullopt;
    const std::string base = builder.last_step().args[0];
    if (d.chance(0.4)) builder.add(*d.pick(views_));
    const int write = builder.steps();
    if (!builder.add(*d.pick(writes_.empty() ? maps_ : writes_))) return std::nullopt;
    builder.resume(base);
    do builder.extend();
    while (builder.steps() < most_generated_steps && d.chance(0.4));
    Case c = std::move(builder).finish();
    if (!writes_.empty()) c.program[write].op += '_';
    if (c.wrt.size() > 1 && d.chance(0.3)) choose_wrt(c, d);
    c.order = d.chance(0.1) ? 2 : 1;
    c.probe_seed = static_cast<std::uint32_t>(d.bits());
    return c;
  }

  std::unique_ptr<Generator> plain_;
  const Catalogue& catalogue_;
  Repertoire repertoire_;
  std::vector<const Op*> views_;
  std::vector<const Op*> bases_;
  std::vector<const Op*> writes_;
  std::vector<const Op*> maps_;
};

}  // namespace

std::unique_ptr<Generator> with_view_programs(std::unique_ptr<Generator> plain,
                                              const Catalogue& catalogue,
                                              const std::vector<std::string>& scope,
                                              const std::vector<OpInfo>& offered) {
  return std::make_unique<ViewPrograms>(std::move(plain), catalogue, scope, offered);
}

}  // namespace jacfuzz
