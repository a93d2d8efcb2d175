// The source of a campaign's cases.
#pragma once

#include <optional>
#include <vector>

#include "case/case.h"
#include "jacfuzz/draw.h"

namespace jacfuzz {

enum class Magnitudes : std::uint8_t { all, small };

// What a case of a function with a signature sets out to try.
struct Theme {
  enum Transform : std::uint8_t { plain, mapped, batched };
  // Values that independent draws seldom give.
  enum Plant : std::uint8_t { nothing, zeros, one_input_zero, ties, tied_maxima };

  std::optional<DType> dtype;  // Otherwise the run's dtypes take turns.
  std::size_t dtype_turn = 0;
  int order = max_order;  // At most that of the run.
  int length = 0;      // Of every axis. 0 draws lengths, which are often too short to show a fault.
  int first_size = 0;  // If not 0, the length of the size that is named first.
  bool empty = false;
  bool mixed = false;  // One argument has a dtype of its own.
  Transform transform = plain;
  std::optional<Flavour> flavour;  // If set, the weights and the layouts are not drawn either.
  Plant plant = nothing;
  Layout layout = Layout::contiguous;
  bool powers_of_two = false;  // A kernel that refuses other sizes may take these.
  bool spares_extremes = false;
  bool every_option = false;
  bool own_weights = false;
  bool aliased = false;  // One tensor is passed twice, if the signature allows that.
  // If set, the case has the sizes of this one, and recipes for `resized` to fill in.
  const Case* like = nullptr;
  Recipe::Kind recipe = Recipe::Kind::normal;
};

class Generator {
 public:
  virtual ~Generator() = default;

  // A new case, from nothing.
  virtual Case draw(Random& random) = 0;
  // As `draw`, but the turns go through the ops one after another.
  virtual Case draw_in_turn(std::size_t /*turn*/, Random& random) { return draw(random); }
  // A case near one that `admits` accepts.
  virtual Case mutate(const Case& c, Random& random) = 0;
  // The same shapes and dtypes with other values, which a target seldom has to compile again.
  virtual Case vary(const Case& c, Random& random) = 0;
  // A case with parts of both.
  virtual Case cross(const Case& a, const Case& /*b*/, Random& random) { return mutate(a, random); }
  // Whether a case is well-formed and within the campaign's scope. Corpus entries and the
  // minimiser's candidates are held against this.
  virtual bool admits(const Case& c) const = 0;

  // The rest is for a function with a signature. Its sizes are numbered as they are named.
  virtual Case draw_as(const Theme& /*theme*/, Random& random) { return draw(random); }
  // Moves each argument back into its domain, after an edit of the shapes.
  virtual Case repaired(Case c) const { return c; }
  // The case with each value that is not ordinary replaced by the nearest ordinary one, or with
  // only the small ones replaced. Values that the user has asked for stay. Empty if nothing
  // changes.
  virtual std::optional<Case> made_ordinary(const Case& /*c*/, Magnitudes /*which*/) const {
    return std::nullopt;
  }
  virtual std::vector<std::string> size_names(const Case& /*c*/) const { return {}; }
  virtual std::vector<int> sizes_of(const Case& /*c*/) const { return {}; }
  // With plain values, and that size at the longest that is allowed up to `length`.
  virtual std::optional<Case> resized(const Case& /*c*/, std::size_t /*size*/,
                                      int /*length*/) const {
    return std::nullopt;
  }
  virtual std::size_t dtype_count() const { return 1; }
  // Empty unless the function has weights.
  virtual std::optional<Case> with_own_weights(const Case& /*c*/) const { return std::nullopt; }
};

}  // namespace jacfuzz
