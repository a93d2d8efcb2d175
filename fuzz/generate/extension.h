// A generator that adds a part, such as a module's weights, to the calls that another one makes.
#pragma once

#include <memory>

#include "generate/generator.h"

namespace jacfuzz {

class Extension : public Generator {
 public:
  explicit Extension(std::unique_ptr<Generator> calls) : calls_(std::move(calls)) {}

  Case draw(Random& random) override { return extended(calls_->draw(random), {}, random); }
  Case draw_as(const Theme& theme, Random& random) override {
    const Case like = theme.like != nullptr ? stripped(*theme.like) : Case{};
    Theme inner = theme;
    if (theme.like != nullptr) inner.like = &like;
    return extended(calls_->draw_as(inner, random), theme, random);
  }
  Case mutate(const Case& c, Random& random) override {
    return varied(c, source_of(c).mutate(stripped(c), random), random);
  }
  Case vary(const Case& c, Random& random) override {
    return varied(c, source_of(c).vary(stripped(c), random), random);
  }
  Case repaired(Case c) const override { return restored(c, source_of(c).repaired(stripped(c))); }
  std::optional<Case> made_ordinary(const Case& c, Magnitudes which) const override {
    return restored_if_any(c, source_of(c).made_ordinary(stripped(c), which));
  }
  std::optional<Case> resized(const Case& c, std::size_t size, int length) const override {
    return restored_if_any(c, source_of(c).resized(stripped(c), size, length));
  }
  std::optional<Case> with_own_weights(const Case& c) const override {
    return restored_if_any(c, source_of(c).with_own_weights(stripped(c)));
  }
  std::vector<std::string> size_names(const Case& c) const override {
    return source_of(c).size_names(stripped(c));
  }
  std::vector<int> sizes_of(const Case& c) const override {
    return source_of(c).sizes_of(stripped(c));
  }
  std::size_t dtype_count() const override { return calls_->dtype_count(); }

 protected:
  virtual Case stripped(Case c) const = 0;
  // These give a call the part: a new one, that of the model, and one near that.
  virtual Case extended(Case call, const Theme& theme, Random& random) const = 0;
  virtual Case restored(const Case& model, Case call) const = 0;
  virtual Case varied(const Case& model, Case call, Random& /*random*/) const {
    return restored(model, std::move(call));
  }
  virtual Generator& source_of(const Case& /*c*/) const { return *calls_; }

  std::unique_ptr<Generator> calls_;

 private:
  std::optional<Case> restored_if_any(const Case& model, std::optional<Case> call) const {
    return call ? std::optional(restored(model, *std::move(call))) : std::nullopt;
  }
};

}  // namespace jacfuzz
