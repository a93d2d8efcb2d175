#include "target/engine/engine_target.h"

#include <algorithm>

#include "target/engine/engine_function.h"

namespace jacfuzz {
namespace {

class EngineTarget final : public Target {
 public:
  EngineTarget(Catalogue catalogue, std::string fault)
      : catalogue_(std::move(catalogue)), fault_(std::move(fault)) {
    for (const auto& [op, family] : catalogue_.entries()) ops_.push_back({op->name, family});
  }

  TargetInfo info() const override { return {"engine", JACFUZZ_VERSION, fault_}; }
  TargetTraits traits() const override { return {.exact = true, .conventions = false}; }
  const std::vector<OpInfo>& ops() const override { return ops_; }

  std::unique_ptr<Function> bind(const Case& c) override {
    if (const std::string* op = foreign_op(c.program)) return std::make_unique<Lacking>(*op);
    return std::make_unique<EngineFunction>(catalogue_, c);
  }

  std::vector<Case> emitted_calls(const Case& c, int order) override {
    std::vector<Graph::Record> log;
    EngineFunction function(catalogue_, c, &log);
    Emitter emitter{function, log, Matrix::of_row(c.point()), c.probe_seed};
    std::vector<Case> calls;
    collect(emitter, {}, order, calls);
    return calls;
  }

 private:
  // Stands for a case that names a user's function or a framework's.
  class Lacking final : public Function {
   public:
    explicit Lacking(const std::string& op)
        : values_{Status::unsupported, "the engine has no op \"" + op + "\""} {}
    const Values& values() override { return values_; }
    Answer evaluate(const Query& /*query*/) override { return {values_.status, values_.message}; }

   private:
    Values values_;
  };

  struct Emitter {
    EngineFunction& function;
    std::vector<Graph::Record>& log;
    Matrix point;
    std::uint32_t seed;
  };

  static const std::string* foreign_op(const std::vector<Step>& program) {
    for (const Step& step : program) {
      if (step.op == call_op || step.op.find('.') != std::string::npos) return &step.op;
    }
    return nullptr;
  }

  // Adds the calls that tracing these levels emits, then those of each further level.
  void collect(Emitter& emitter, std::vector<Level> levels, int order,
               std::vector<Case>& calls) const {
    const Query query{&emitter.point, levels};
    const Answer answer = emitter.function.evaluate(query);
    for (const Graph::Record& record : std::exchange(emitter.log, {})) {
      if (catalogue_.find(record.op->name) != record.op || !record.op->bodies.empty()) continue;
      try {
        calls.push_back(as_case(emitter.function, record, query));
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
        // A call that vmap traced on a placeholder has no values of its own.
      }
    }
    if (answer.status != Status::ok || std::ssize(levels) + 1 >= order) return;
    for (const Mode mode : both_modes) {
      Random random(emitter.seed);
      Matrix directions(1, mode == Mode::forward ? emitter.point.cols : answer.results.cols);
      for (double& direction : directions.data)
        direction = random.sign() * random.uniform(0.5, 1.5);
      levels.push_back({mode, &directions});
      collect(emitter, levels, order, calls);
      levels.pop_back();
    }
  }

  static Case as_case(EngineFunction& function, const Graph::Record& record, const Query& query) {
    Case call;
    Step step{.op = record.op->name, .attrs = record.options->attrs};
    const Arrays args(record.args.data(), record.args.data() + record.args.size());
    for (Tensor& tensor : function.evaluate_arrays(args, query)) {
      round_to(tensor.dtype, tensor.data);
      step.args.push_back("x" + std::to_string(step.args.size()));
      if (is_float(tensor.dtype)) call.wrt.push_back(step.args.back());
      call.inputs.push_back({step.args.back(), std::move(tensor)});
    }
    for (std::size_t i = 0; i < record.results.size(); ++i) {
      step.out.push_back("y" + std::to_string(i));
    }
    call.program.push_back(std::move(step));
    return call;
  }

  Catalogue catalogue_;
  std::string fault_;
  std::vector<OpInfo> ops_;
};

}  // namespace

std::unique_ptr<Target> make_engine_target(Catalogue catalogue, std::string fault) {
  return std::make_unique<EngineTarget>(std::move(catalogue), std::move(fault));
}

}  // namespace jacfuzz
