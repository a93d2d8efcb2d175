// A case on the engine: traced once, with each nesting of modes added when first asked for.
#pragma once

#include <list>
#include <optional>

#include "jacfuzz/evaluate.h"
#include "jacfuzz/op.h"
#include "target/target.h"

namespace jacfuzz {

class EngineFunction final : public Function, ExactFunction {
 public:
  // If `log` is given it receives every op call that is traced.
  EngineFunction(const Catalogue& catalogue, const Case& c,
                 std::vector<Graph::Record>* log = nullptr);

  const Values& values() override;
  Answer evaluate(const Query& query) override;
  ExactFunction* exact() override { return opaque_ ? nullptr : this; }

  // The values of arrays that were traced for the query, at its first point and directions.
  std::vector<Tensor> evaluate_arrays(const Arrays& arrays, const Query& query);

 private:
  // The function after some levels.
  struct Stage {
    const Stage* inner;
    Mode mode;
    Arrays directions;
    Arrays outputs;
  };

  Slopes slopes(const Query& query, const Matrix& directions, int step_bits) override;
  Scale scale(const Query& query) override;

  Arrays derive(const Stage& inner, Mode mode, const Arrays& directions) const;
  const Stage& stage_for(std::span<const Level> levels);
  // Binds every input of the stage. `numbers` gives the data of a matrix or tensor as T.
  template <class T, class Numbers>
  std::vector<Binding<T>> bind(const Stage& stage, const Query& query, Numbers numbers) const;
  void run(const Query& query, Answer& answer);
  void run_with_noise(const Query& query, Answer& answer);
  void run_batched(const Query& query, Matrix& results);

  const Case& case_;
  Graph graph_;
  Arrays inputs_;
  Arrays wrt_;
  Arrays results_;
  Stage plain_{};
  std::list<Stage> stages_;
  bool opaque_ = false;
  std::optional<Values> values_;
  RunProfile profile_;  // Of the run that gave `values_`.
};

}  // namespace jacfuzz
