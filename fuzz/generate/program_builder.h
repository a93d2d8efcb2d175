// Grows a case step by step, linking each op's random call to the values that exist already.
#pragma once

#include <string>
#include <vector>

#include "case/case.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

inline constexpr int most_generated_steps = 8;

// The ops of a campaign, sorted by what their random calls take and give.
struct Repertoire {
  std::vector<const Op*> all;
  std::vector<const Op*> differentiable;  // With a float result.
  std::vector<const Op*> taking_bools;
  // Sub-programs draw on the whole catalogue, so that a control-flow op can be fuzzed alone.
  std::vector<const Op*> maps;         // Shape-preserving on any reals.
  std::vector<const Op*> reductions;   // To a scalar.
  std::vector<const Op*> comparisons;  // Of two reals.

  Repertoire(const Catalogue& catalogue, const std::vector<std::string>& names);
};

class ProgramBuilder {
 public:
  // Continues `start`, which may be empty and must not be mapped. Throws BadInput if it is
  // malformed.
  ProgramBuilder(const Catalogue& catalogue, const Repertoire& repertoire, Draw& draw,
                 Case start = {});

  // Returns false, and changes nothing, if the call cannot be linked to the latest value.
  bool add(const Op& op);
  // Tries random ops until one can follow.
  void extend();
  // Makes an earlier value the latest again. It is an output unless a later step uses it.
  void resume(const std::string& name);
  const Step& last_step() const { return case_.program.back(); }
  bool has_float_result() const;
  int steps() const { return static_cast<int>(case_.program.size()); }
  // Every result that no step uses is an output.
  Case finish() &&;

 private:
  struct Value {
    std::string name;
    Array array;
    bool is_result;
    bool used = false;
  };

  bool can_stand_for(const Value& value, const Operand& operand) const;
  std::string add_input(Tensor tensor);
  std::string fresh_name(char prefix) const;
  Body draw_body(BodyKind kind, int params);
  bool trace(Step& step);

  const Catalogue& catalogue_;
  const Repertoire& repertoire_;
  Draw& draw_;
  Case case_;
  Graph graph_;
  std::vector<Value> values_;
};

}  // namespace jacfuzz
