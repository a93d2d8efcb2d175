#include "target/native/tangents.h"

#include <algorithm>

#include "target/native/chart.h"

namespace jacfuzz {
namespace {

class WithTangents final : public Generator {
 public:
  WithTangents(const BlackBox& f, std::unique_ptr<Generator> calls)
      : f_(f), calls_(std::move(calls)) {}

  Case draw(Random& random) override { return added(calls_->draw(random)); }
  Case draw_round_sizes(Random& random) override { return added(calls_->draw_round_sizes(random)); }
  Case draw_in_turn(std::size_t turn, Random& random) override {
    return added(calls_->draw_in_turn(turn, random));
  }
  Case mutate(const Case& c, Random& random) override {
    return added(calls_->mutate(without_tangents(c), random));
  }
  Case vary(const Case& c, Random& random) override {
    return added(calls_->vary(without_tangents(c), random));
  }

  bool admits(const Case& c) const override {
    const Case call = without_tangents(c);
    if (!calls_->admits(call)) return false;
    const Case whole = added(call);
    return whole.wrt == c.wrt && std::ranges::all_of(whole.inputs, [&](const Input& input) {
             const Input* given = c.find_input(input.name);
             return !input.role.tangent || (given->tensor.shape == input.tensor.shape &&
                                            given->tensor.data == input.tensor.data);
           });
  }

  std::optional<Case> made_ordinary(const Case& c, Magnitudes which) const override {
    return added(calls_->made_ordinary(without_tangents(c), which));
  }
  std::optional<Case> resized(const Case& c, std::size_t size, int length) const override {
    return added(calls_->resized(without_tangents(c), size, length));
  }
  Case with_plain_values(const Case& c, std::size_t dtype_turn, bool positive,
                         Random& random) const override {
    return added(calls_->with_plain_values(without_tangents(c), dtype_turn, positive, random));
  }
  void vary_the_call(Case& c, Random& random) const override {
    Case call = without_tangents(c);
    calls_->vary_the_call(call, random);
    c = added(std::move(call));
  }

  std::size_t opening_turns() const override { return calls_->opening_turns(); }
  std::size_t likeliest_turns() const override { return calls_->likeliest_turns(); }
  std::size_t dtype_count() const override { return calls_->dtype_count(); }
  std::vector<std::string> size_names() const override { return calls_->size_names(); }
  std::vector<int> sizes_of(const Case& c) const override {
    return calls_->sizes_of(without_tangents(c));
  }

 private:
  Case added(Case call) const { return with_tangents(f_, std::move(call)); }
  std::optional<Case> added(std::optional<Case> call) const {
    return call ? std::optional(added(*std::move(call))) : std::nullopt;
  }

  const BlackBox& f_;
  std::unique_ptr<Generator> calls_;
};

}  // namespace

std::unique_ptr<Generator> with_tangents(const BlackBox& f, std::unique_ptr<Generator> calls) {
  return std::make_unique<WithTangents>(f, std::move(calls));
}

}  // namespace jacfuzz
