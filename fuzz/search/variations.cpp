#include "search/variations.h"

#include <algorithm>

namespace jacfuzz {
namespace {

// Of the drawn cases.
constexpr double share_of_other_signatures = 0.35;
constexpr double share_with_options = 0.5;
constexpr int most_draws = 24;

}  // namespace

Variations::Variations(std::unique_ptr<Generator> plain, std::vector<Variation> all,
                       std::optional<Case> example)
    : Extension(std::move(plain)), all_(std::move(all)), example_(std::move(example)) {}

Case Variations::draw(Random& random) {
  std::vector<Generator*> others;
  for (const Variation& variation : all_) {
    if (variation.calls && !variation.rare && !variation.is_refused())
      others.push_back(variation.calls.get());
  }
  const bool other = !others.empty() && random.chance(share_of_other_signatures);
  Case c = (other ? *random.pick(others) : *calls_).draw(random);
  if (all_.empty() || !random.chance(share_with_options)) return c;
  // Of an option's values, the example's own included, each is as likely as the next.
  std::map<std::string, int> choices;
  for (const Variation& variation : all_) {
    if (!variation.calls && !variation.rare && !variation.is_refused() &&
        random.below(++choices[variation.option] + 1) == 0)
      c.program[0].attrs.set(variation.option, variation.value);
  }
  return c;
}

Case Variations::draw_as(const Theme& theme, Random& random) {
  return calls_->draw_as(theme, random);
}

std::optional<Case> Variations::draw_with(std::size_t index, Theme theme, Random& random) {
  const Variation& variation = all_.at(index);
  if (variation.is_refused()) return std::nullopt;
  if (!variation.calls) {
    // The option may suit only the example's sizes.
    const bool falls_back = example_ && variation.tried > 0 && variation.decided == 0;
    Case c = falls_back ? *example_ : calls_->draw_as(theme, random);
    c.program[0].attrs.set(variation.option, variation.value);
    return c;
  }
  for (int draw = 0; draw < most_draws; ++draw) {
    Case c = variation.calls->draw_as(theme, random);
    if (other_signature_of(c) == &variation) return c;
    if (draw == most_draws / 2) theme.length = 0;
  }
  return std::nullopt;
}

Case Variations::draw_like_the_example(const Case& model, const Theme& theme, Random& random) {
  return restored(model, calls_->draw_as(theme, random));
}

bool Variations::admits(const Case& c) const {
  if (c.program.empty()) return false;
  const auto is_known = [&](const Attrs::Entry& entry) {
    return std::ranges::any_of(all_, [&](const Variation& variation) {
      return variation.option == entry.first && variation.value == entry.second;
    });
  };
  return std::ranges::all_of(c.program[0].attrs, is_known) && source_of(c).admits(stripped(c));
}

std::vector<const Variation*> Variations::of(const Case& c) const {
  std::vector<const Variation*> found;
  if (all_.empty()) return found;
  if (const Variation* other = other_signature_of(stripped(c))) found.push_back(other);
  for (const Variation& variation : all_) {
    const Attrs::Entry entry{variation.option, variation.value};
    if (std::ranges::count(c.program[0].attrs, entry) > 0) found.push_back(&variation);
  }
  return found;
}

void Variations::note(const Case& c, const Judgement& judgement) {
  const std::vector<const Variation*> found = of(c);
  if (found.size() != 1) return;
  Variation& variation = all_[found[0] - all_.data()];
  ++variation.tried;
  if (is_decided(judgement.verdict) && !judgement.only_in_a_variation) {
    ++variation.decided;
  } else {
    variation.why_not = std::string(name(judgement.verdict)) +
                        (judgement.detail.empty() ? "" : ": " + judgement.detail);
  }
}

Case Variations::stripped(Case c) const {
  for (Step& step : c.program) step.attrs = {};
  return c;
}

Case Variations::extended(Case call, const Theme& /*theme*/, Random& /*random*/) const {
  return call;
}

Case Variations::restored(const Case& model, Case call) const {
  call.program[0].attrs = model.program[0].attrs;
  return call;
}

Generator& Variations::source_of(const Case& c) const {
  const Variation* other = all_.empty() ? nullptr : other_signature_of(stripped(c));
  return other != nullptr ? *other->calls : *calls_;
}

const Variation* Variations::other_signature_of(const Case& call) const {
  const auto has_a_signature = [](const Variation& variation) {
    return variation.calls != nullptr;
  };
  if (std::ranges::none_of(all_, has_a_signature) || calls_->admits(call)) return nullptr;
  const auto found = std::ranges::find_if(all_, [&](const Variation& variation) {
    return variation.calls && variation.calls->admits(call);
  });
  return found == all_.end() ? nullptr : &*found;
}

}  // namespace jacfuzz
