#include "generate/catalogue_generator.h"

#include <algorithm>

#include "case/batch.h"
#include "case/edit.h"
#include "case/limits.h"
#include "case/validate.h"
#include "generate/mutations.h"
#include "generate/program_builder.h"
#include "target/engine/trace_case.h"

namespace jacfuzz {
namespace {

constexpr double program_share = 0.25;

class CatalogueGenerator final : public Generator {
 public:
  CatalogueGenerator(const Catalogue& catalogue, GeneratorOptions options)
      : catalogue_(catalogue), options_(std::move(options)), repertoire_(catalogue, options_.ops) {}

  Case draw(Random& random) override {
    return draw_in_turn(random.below(repertoire_.all.size()), random);
  }

  Case draw_in_turn(std::size_t turn, Random& random) override {
    const Op* op = repertoire_.all[turn % repertoire_.all.size()];
    const bool program = random.chance(program_share);
    int steps = program ? 2 : 1;
    while (program && steps < most_generated_steps && random.chance(0.45)) ++steps;
    Case c = draw_program(*op, steps, draw_float_dtype(random), random);
    c.order = draw_order(random);
    if (c.wrt.size() > 1 && random.chance(0.3)) choose_wrt(c, random);
    if (c.wrt.size() > 1 && random.chance(0.05)) attempt(c, random, mix_dtypes);
    if (random.chance(0.01)) add_unconnected_input(c, random);
    if (random.chance(0.1)) map(c, random);
    if (options_.layouts && random.chance(0.2)) vary_layouts(c, random);
    c.batched_directions = random.chance(0.05);
    return c;
  }

  Case mutate(const Case& parent, Random& random) override {
    Case c = parent;
    c.note.clear();
    c.probe_seed = static_cast<std::uint32_t>(random.bits());
    // Costly settings are not simply inherited, or the corpus would fill up with them.
    if (c.order > 1 && random.chance(0.5)) c.order = draw_order(random);
    if (!c.vmap.empty() && batch_size(c) > 0 && random.chance(0.4)) c = slice_of(c, 0);
    for (bool more = true; more; more = random.chance(0.3)) mutate_once(c, random);
    return c;
  }

  Case vary(const Case& c, Random& random) override {
    Case next = c;
    do mutate_values(next, random);
    while (random.chance(0.5));
    return next;
  }

  // The first case's program, continued by an op of the second and under its settings.
  Case cross(const Case& a, const Case& b, Random& random) override {
    Case c = a.vmap.empty() || batch_size(a) == 0 ? a : slice_of(a, 0);
    append(c, catalogue_.find(random.pick(b.program).op), random);
    c.order = b.order;
    c.batched_directions = b.batched_directions;
    if (!b.vmap.empty()) map(c, random);
    return mutate(c, random);
  }

  bool admits(const Case& c) const override {
    const auto in_scope = [&](const Step& step) {
      return std::ranges::count(repertoire_.all, step.op, &Op::name) > 0;
    };
    if (c.order > options_.max_order || c.inputs.empty() ||
        !std::ranges::all_of(c.program, in_scope))
      return false;
    try {
      check_structure(c);
    } catch (const BadInput&) {
      return false;
    }
    return traces(c);
  }

 private:
  bool traces(const Case& c) const {
    try {
      result_types(catalogue_, c);
      return true;
    } catch (const BadInput&) {
      return false;
    }
  }

  int draw_order(Random& random) const {
    const double roll = random.unit();
    return std::min(options_.max_order, roll < 0.84 ? 1 : (roll < 0.97 ? 2 : 3));
  }

  Case draw_program(const Op& first, int steps, DType dtype, Random& random) const {
    for (int tries = 0; tries < 100; ++tries) {
      Draw draw(random.bits(), dtype);
      ProgramBuilder builder(catalogue_, repertoire_, draw);
      if (!builder.add(first)) continue;
      for (int step = 1; step < steps; ++step) builder.extend();
      if (!builder.has_float_result() && builder.steps() < most_generated_steps) builder.extend();
      // With only ops on bools in scope, there is nothing to differentiate however long one tries.
      const bool insist = !repertoire_.differentiable.empty() && tries < 80;
      if (!builder.has_float_result() && insist) continue;
      Case c = std::move(builder).finish();
      if (c.wrt.empty() && insist) continue;
      c.probe_seed = static_cast<std::uint32_t>(random.bits());
      return c;
    }
    throw BadInput("op \"" + first.name + "\" refuses the calls that its own draw makes");
  }

  // Keeps an edit only if the ops accept it.
  void attempt(Case& c, Random& random, void (*edit)(Case&, Random&)) const {
    Case edited = c;
    edit(edited, random);
    if (traces(edited)) c = std::move(edited);
  }

  static void map(Case& c, Random& random) {
    const auto has_room = [](const Input& input) {
      return input.tensor.shape.rank() < max_case_rank;
    };
    if (c.vmap.empty() && std::ranges::all_of(c.inputs, has_room)) add_vmap(c, random);
  }

  static DType dtype_of(const Case& c) {
    return c.wrt.empty() ? DType::f64 : c.find_input(c.wrt[0])->tensor.dtype;
  }

  void append(Case& c, const Op* op, Random& random) const {
    if (!c.vmap.empty() || std::ssize(c.program) >= most_generated_steps) return;
    Draw draw(random.bits(), dtype_of(c));
    try {
      ProgramBuilder builder(catalogue_, repertoire_, draw, c);
      if (op == nullptr || !builder.add(*op)) builder.extend();
      c = std::move(builder).finish();
    } catch (const BadInput&) {
      return;  // A stored case may have more results than a generated one.
    }
  }

  // New shapes and attributes for one of the case's ops, under the same settings.
  void redraw(Case& c, Random& random) const {
    const Op* op = catalogue_.find(random.pick(c.program).op);
    if (std::ranges::count(repertoire_.differentiable, op) == 0) return;
    Case fresh = draw_program(*op, 1, dtype_of(c), random);
    fresh.order = c.order;
    fresh.batched_directions = c.batched_directions;
    if (!c.vmap.empty()) map(fresh, random);
    c = std::move(fresh);
  }

  void drop_last_step(Case& c) const {
    if (c.program.size() < 2) return;
    Case shorter = c;
    shorter.program.pop_back();
    shorter.outputs.clear();
    drop_unused(shorter);
    const bool floats =
        std::ranges::count(repertoire_.differentiable, shorter.program.back().op, &Op::name) > 0;
    if (floats && !shorter.wrt.empty()) c = std::move(shorter);
  }

  void mutate_once(Case& c, Random& random) const {
    const int roll = random.below(100);
    if (roll < 40) {
      mutate_values(c, random);
    } else if (roll < 62) {
      redraw(c, random);
    } else if (roll < 70) {
      change_dtype(c, random);
    } else if (roll < 72) {
      attempt(c, random, mix_dtypes);
    } else if (roll < 77) {
      choose_wrt(c, random);
    } else if (roll < 82) {
      c.order = std::min(options_.max_order, random.pick({1, 2, 2, 3}));
    } else if (roll < 86) {
      map(c, random);
    } else if (roll < 88) {
      c.batched_directions = !c.batched_directions;
    } else if (roll < 92) {
      append(c, nullptr, random);
    } else if (roll < 97 || !options_.layouts) {
      drop_last_step(c);
    } else {
      vary_layouts(c, random);
    }
  }

  const Catalogue& catalogue_;
  GeneratorOptions options_;
  Repertoire repertoire_;
};

}  // namespace

std::unique_ptr<Generator> make_catalogue_generator(const Catalogue& catalogue,
                                                    GeneratorOptions options) {
  return std::make_unique<CatalogueGenerator>(catalogue, std::move(options));
}

}  // namespace jacfuzz
