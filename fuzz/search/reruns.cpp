#include "search/reruns.h"

#include <algorithm>

#include "search/novelty.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr double usual_share = 0.025;
constexpr double share_if_named = 0.45;
constexpr double seconds_of_a_plain_case = 0.01;
constexpr double seconds_of_a_large_case = 0.1;
constexpr double costliest_original = 100;
constexpr int widest_tile = 4096;
constexpr int most_elements = 40'000;

bool is_worth_a_rerun(const Case& c, const Judgement& judgement) {
  return judgement.verdict == Verdict::ok && judgement.checked.has_slopes && c.order == 1 &&
         c.vmap.empty() && !c.batched_directions && !c.compiled &&
         expected_cost(c) <= costliest_original;
}

}  // namespace

Reruns::Reruns(Generator& generator, const TargetTraits& traits, const RerunOptions& options)
    : generator_(generator),
      random_(Random(options.seed).bits()),
      repeatable_(options.repeatable),
      most_seconds_to_grow_(traits.traces_each_shape ? 0.5 : 0.1) {
  using enum Way::Kind;
  const bool named = !options.compiler.empty();
  std::vector<std::string> names;
  for (const Compiler& compiler : traits.compilers) {
    names.push_back(compiler.name);
    if (named && compiler.name != options.compiler) continue;
    for (const Way::Kind kind : {compiled_program, compiled_call}) {
      // A short campaign cannot afford a slow compiler, unless it is asked to.
      ways_.push_back({kind, names.size() == 1 ? "" : compiler.name,
                       named ? share_if_named : usual_share, compiler.seconds,
                       named ? 0 : compiler.seconds});
    }
  }
  if (named && ways_.empty()) {
    throw BadInput("--compiler: " + (names.empty()
                                         ? "the target has none"
                                         : unknown_name("compiler", options.compiler, names)));
  }
  if (!named && traits.costly_calls)
    ways_.push_back({large, "", 2 * usual_share, seconds_of_a_large_case, seconds_of_a_large_case});
}

std::optional<Case> Reruns::next() {
  if (next_size_) {
    is_first_ = true;
    return std::exchange(next_size_, {});
  }
  for (current_ = 0; current_ < ways_.size(); ++current_) {
    Way& way = ways_[current_];
    if (!way.waiting || way.spent > way.share * all_seconds_) continue;
    Case c = *std::exchange(way.waiting, {});
    is_first_ = true;
    if (way.kind == Way::Kind::large) return start_size_sweep(c);
    c.compiled = true;
    c.compiler = way.compiler;
    return c;
  }
  return std::nullopt;
}

std::optional<Case> Reruns::start_size_sweep(const Case& c) {
  const std::size_t sizes = generator_.sizes_of(c).size();
  if (sizes == 0) return std::nullopt;
  swept_size_ = random_.below(sizes);
  tile_ = random_.pick({16, 32, 64});
  return at_an_edge(c);
}

std::optional<Case> Reruns::at_an_edge(const Case& c) {
  std::optional<Case> large =
      generator_.resized(c, swept_size_, tile_ + random_.pick({-1, 0, 1, 1}));
  int elements = 0;
  for (const Input& input : large ? large->inputs : c.inputs) elements += input.tensor.shape.size();
  return elements <= most_elements ? large : std::nullopt;
}

void Reruns::note(const Case& c, const Judgement& judgement, double seconds, bool is_rerun) {
  if (ways_.empty()) return;
  if (repeatable_)
    seconds = is_rerun && is_first_ ? ways_[current_].usual_seconds : seconds_of_a_plain_case;
  is_first_ = false;
  all_seconds_ += seconds;
  if (is_rerun) {
    ways_[current_].spent += seconds;
    // The results may grow with the cube of a size, so only a quick case is followed by a larger.
    if (!c.compiled && !repeatable_ && judgement.verdict == Verdict::ok &&
        seconds < most_seconds_to_grow_ && 4 * tile_ <= widest_tile) {
      tile_ *= 4;
      next_size_ = at_an_edge(c);
    }
    return;
  }
  if (!is_worth_a_rerun(c, judgement)) return;
  for (Way& way : ways_) {
    // A longer program leaves a compiler more to rewrite.
    if ((way.kind == Way::Kind::compiled_program) == (c.program.size() > 1) &&
        (!way.waiting || c.program.size() >= way.waiting->program.size()))
      way.waiting = c;
  }
}

}  // namespace jacfuzz
