#include "generate/cuts.h"

#include <numeric>

#include "case/cut.h"
#include "generate/extension.h"

namespace jacfuzz {
namespace {

Cut cut_into(int parts_of_a_rank, int samples, const CutOptions& options) {
  Cut cut{.ranks = options.ranks, .replicated = options.replicated};
  const int parts = parts_of_a_rank * cut.shards();
  for (int part = 0; part < parts; ++part)
    cut.sizes.push_back(samples / parts + (part < samples % parts ? 1 : 0));
  return cut;
}

// One micro-batch on one rank would be no cut, unless that is all that is asked for.
int fewest_parts(const CutOptions& options) {
  return options.ranks > 1 ? 1 : std::min(2, options.micro_batches);
}

class WithCuts final : public Extension {
 public:
  WithCuts(std::unique_ptr<Generator> calls, CutOptions options)
      : Extension(std::move(calls)), options_(options) {}

  // These faults depend on how the batch is cut, so the values stay ordinary.
  Case draw(Random& random) override {
    Cut cut = draw_cut(random);
    const int samples = std::reduce(cut.sizes.begin(), cut.sizes.end());
    Case c =
        calls_->draw_as({.length = 3, .first_size = samples, .flavour = Flavour::ordinary}, random);
    c.cut = std::move(cut);
    return c;
  }
  Case draw_as(const Theme& /*theme*/, Random& random) override { return draw(random); }
  Case mutate(const Case& /*c*/, Random& random) override { return draw(random); }
  Case vary(const Case& /*c*/, Random& random) override { return draw(random); }
  // A training step gets no size sweep.
  std::vector<int> sizes_of(const Case& /*c*/) const override { return {}; }

  bool admits(const Case& c) const override {
    return c.cut && c.cut->ranks == options_.ranks && c.cut->replicated == options_.replicated &&
           c.cut->parts_of_a_rank() <= options_.micro_batches &&
           c.cut->parts_of_a_rank() >= fewest_parts(options_) &&
           (c.cut->is_even() || !options_.equal_sizes) && calls_->admits(uncut(c));
  }

 private:
  // Equal sizes come first, so that a fault is not blamed on unequal ones without need.
  Cut draw_cut(Random& random) {
    constexpr int even_at_first = 8;
    const int shards = options_.replicated ? 1 : options_.ranks;
    const bool even = options_.equal_sizes || ++drawn_ <= even_at_first || random.chance(0.25);
    const int each = random.between(fewest_parts(options_), options_.micro_batches);
    const int parts = each * shards;
    const int most_samples = options_.few_shapes ? std::max(4, parts + 1) : 2 * parts + 4;
    if (even)
      return cut_into(each, parts * random.between(1, std::min(2, most_samples / parts)), options_);
    const int samples = std::min((parts + random.between(1, 4) + 3) / 4 * 4, most_samples);
    Cut cut = cut_into(each, parts, options_);
    const int longer = random.chance(0.3) ? std::max(parts - 1, 1) : parts;  // A short last part.
    for (int left = samples - parts; left > 0; --left) ++cut.sizes[random.below(longer)];
    return cut;
  }

  Case stripped(Case c) const override { return uncut(std::move(c)); }
  Case extended(Case call, const Theme& /*theme*/, Random& /*random*/) const override {
    return call;
  }
  Case restored(const Case& model, Case call) const override {
    call.cut = model.cut;
    return call;
  }

  CutOptions options_;
  int drawn_ = 0;
};

}  // namespace

std::unique_ptr<Generator> with_cuts(std::unique_ptr<Generator> calls, CutOptions options) {
  return std::make_unique<WithCuts>(std::move(calls), options);
}

std::optional<Cut> even_cut(int samples, const CutOptions& options) {
  std::optional<Cut> best;
  for (int each = fewest_parts(options); each <= options.micro_batches; ++each) {
    Cut cut = cut_into(each, samples, options);
    if (cut.parts() <= samples && (cut.is_even() || (!best && !options.equal_sizes)))
      best = std::move(cut);
  }
  return best;
}

}  // namespace jacfuzz
