// A campaign on a framework runs some sound cases again in a costly way: compiled, or with an axis
// at the edge of a tile. Each way has a share of the time, and what it finds is due to it alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct RerunOptions {
  std::uint64_t seed = 0;
  bool repeatable = true;  // Usual costs stand in for the clock.
  std::string compiler;    // If set, it gets most of the time, and is the only way.
};

class Reruns {
 public:
  // Throws BadInput for a compiler that the target lacks.
  Reruns(Generator& generator, const TargetTraits& traits, const RerunOptions& options);

  // A case, if one is due.
  std::optional<Case> next();
  // Takes every case that was checked. A rerun's variants count as that rerun.
  void note(const Case& c, const Judgement& judgement, double seconds, bool is_rerun);

 private:
  struct Way {
    enum class Kind : std::uint8_t { compiled_call, compiled_program, large };
    Kind kind;
    std::string compiler;
    double share;
    double usual_seconds;
    double spent = 0;
    std::optional<Case> waiting;
  };

  std::optional<Case> start_size_sweep(const Case& c);
  std::optional<Case> at_an_edge(const Case& c);

  Generator& generator_;
  Random random_;
  bool repeatable_;
  double most_seconds_to_grow_;
  std::vector<Way> ways_;
  double all_seconds_ = 0;
  std::size_t current_ = 0;  // The way of the last rerun.
  bool is_first_ = false;    // Of that rerun and its variants.
  std::size_t swept_size_ = 0;
  int tile_ = 0;
  std::optional<Case> next_size_;
};

}  // namespace jacfuzz
