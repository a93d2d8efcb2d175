// The source of a campaign's cases.
#pragma once

#include <utility>
#include <vector>

#include "case/case.h"
#include "jacfuzz/random.h"

namespace jacfuzz {

enum class Magnitudes : std::uint8_t { all, small };

class Generator {
 public:
  virtual ~Generator() = default;

  // A new case, from nothing.
  virtual Case draw(Random& random) = 0;
  // As `draw`, but the turns go through the ops one after another.
  virtual Case draw_in_turn(std::size_t /*turn*/, Random& random) { return draw(random); }
  // So many first turns are not left to chance, and of those so many hold the likeliest triggers.
  virtual std::size_t opening_turns() const { return 0; }
  virtual std::size_t likeliest_turns() const { return 0; }
  // A case near one that `admits` accepts.
  virtual Case mutate(const Case& c, Random& random) = 0;
  // The same shapes, dtypes and options with other values, which a target need not compile again.
  virtual Case vary(const Case& c, Random& random) = 0;
  // A case with parts of both.
  virtual Case cross(const Case& a, const Case& /*b*/, Random& random) { return mutate(a, random); }
  // Whether a case is well-formed and within the campaign's scope. Corpus entries and the
  // minimiser's candidates are held against this.
  virtual bool admits(const Case& c) const = 0;
  // Empty unless the case has values beyond the ordinary, or only below them, that nobody has asked
  // for. Otherwise the case with the nearest ordinary ones in their place.
  virtual std::optional<Case> made_ordinary(const Case& /*c*/, Magnitudes /*which*/) const {
    return std::nullopt;
  }

  // The rest is for a function with a signature. Its sizes are numbered as they are named.
  virtual std::vector<std::string> size_names() const { return {}; }
  virtual std::vector<int> sizes_of(const Case& /*c*/) const { return {}; }
  // With plain values, and that size at the longest that is allowed up to `length`.
  virtual std::optional<Case> resized(const Case& /*c*/, std::size_t /*size*/,
                                      int /*length*/) const {
    return std::nullopt;
  }
  virtual std::size_t dtype_count() const { return 1; }
  // The same sizes in a plain call, for `resized` to fill. The dtypes take turns.
  virtual Case with_plain_values(const Case& c, std::size_t /*dtype_turn*/, bool /*positive*/,
                                 Random& /*random*/) const {
    return c;
  }
  // Empty unless the function has weights.
  virtual std::optional<Case> with_own_weights(const Case& /*c*/) const { return std::nullopt; }
  // Draws the layouts, and which inputs are constants.
  virtual void vary_the_call(Case& /*c*/, Random& /*random*/) const {}
  // With sizes that are powers of two, which a kernel that refuses others may take.
  virtual Case draw_round_sizes(Random& random) { return draw(random); }
};

}  // namespace jacfuzz
