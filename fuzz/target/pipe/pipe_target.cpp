#include "target/pipe/pipe_target.h"

#include <nlohmann/json.hpp>

#include <limits>
#include <optional>

#include "support/deadline.h"
#include "target/pipe/work.h"

namespace jacfuzz {
namespace {

// The adapter, which a target shares with its unoptimised form.
struct Adapter {
  Hello hello;
  std::shared_ptr<Connection> connection;
  std::uint64_t last_id = 0;
  std::uint64_t bound_id = 0;
  WorkCounter work;
};

class PipeTarget final : public Target {
 public:
  PipeTarget(std::shared_ptr<Adapter> adapter, bool is_unoptimised, bool is_reference = false)
      : adapter_(std::move(adapter)), is_unoptimised_(is_unoptimised), is_reference_(is_reference) {
    if (is_reference) return;
    const Hello& hello = adapter_->hello;
    if (!is_unoptimised && hello.can_skip_optimising)
      unoptimised_ = std::make_unique<PipeTarget>(adapter_, true);
    if (hello.has_reference)
      reference_ = std::make_unique<PipeTarget>(adapter_, hello.can_skip_optimising, true);
  }

  Wire wire() const { return {adapter_->hello.compact, adapter_->connection->flat_numbers()}; }
  void count(const Case& c, const Values& plain, const Query& query, int rows) {
    adapter_->work.count(adapter_->hello, is_unoptimised_, c, plain, query, rows);
  }
  void count_rule(const Answer& answer, int rows) const {
    WorkCounter::count_rule(adapter_->hello, is_unoptimised_, answer, rows);
  }
  Target* reference() override { return reference_.get(); }
  TargetInfo info() const override { return adapter_->hello.target; }
  const std::vector<OpInfo>& ops() const override { return adapter_->hello.ops; }
  std::unique_ptr<Function> bind(const Case& c) override;
  TargetTraits traits() const override { return adapter_->hello.traits; }
  Target& unoptimised() override { return unoptimised_ ? *unoptimised_ : *this; }
  void restart() override { adapter_->connection->restart(is_unoptimised_); }

  std::string script(const Case& c, const ScriptSubject& subject) override {
    constexpr int most_attempts = 8;
    const auto request = [&](int attempt, bool run) {
      return ask(++adapter_->last_id, c, script_request(c, subject, attempt, run), max_order);
    };
    const auto text = [&](int attempt) {
      const Connection::Reply reply = request(attempt, false);
      return reply.status == Status::ok ? read_script(reply.text) : "";
    };
    if (subject.verdict != "crash" || c.program[0].op == call_op) return text(0);
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      std::string script = text(attempt);
      if (script.empty()) break;
      const Connection::Reply reply = request(attempt, true);
      const bool died =
          reply.status != Status::ok || read_message(reply.text).value("status", "") == "crashed";
      if (died) return script;
    }
    return {};
  }

  // The adapter holds one case at a time, so a request about another one brings its case along.
  Connection::Reply ask(std::uint64_t id, const Case& c, const std::string& request,
                        std::size_t order = 0) {
    Connection& connection = *adapter_->connection;
    if (!connection.prepare() && id == adapter_->bound_id)
      return connection.exchange(request, order);
    adapter_->bound_id = id;
    return connection.exchange(bind_request(c, is_unoptimised_, is_reference_, wire()) + request,
                               order);
  }

 private:
  std::shared_ptr<Adapter> adapter_;
  bool is_unoptimised_;
  bool is_reference_;
  std::unique_ptr<PipeTarget> unoptimised_;
  std::unique_ptr<PipeTarget> reference_;
};

class PipeFunction final : public Function {
 public:
  PipeFunction(PipeTarget& target, std::uint64_t id, const Case& c)
      : target_(target), id_(id), case_(c) {}

  const Values& values() override {
    if (!values_) {
      Connection::Reply reply = target_.ask(id_, case_, values_request());
      values_ = reply.status == Status::ok ? read_values(reply.text, target_.wire())
                                           : Values{reply.status, std::move(reply.text)};
      target_.count(case_, *values_, {}, 2);  // Binding the case costs as much as a call.
    }
    return *values_;
  }

  Answer evaluate(const Query& query) override {
    const Values& plain = values();
    if (plain.status != Status::ok) return {plain.status, plain.message};
    // The lengths of what the outermost level differentiates, and of what it gives.
    int inner = 0;
    for (std::size_t k = 0; k < plain.tensors.size(); ++k) inner += plain.outputs_of(k);
    int outer = inner;
    for (const Level& level : query.levels) {
      inner = outer;
      if (level.mode == Mode::reverse) outer = query.points->cols;
    }
    const int rows = query.count();
    if (rows == 0) return {.results = Matrix(0, outer)};

    Deadline::check();
    target_.count(case_, plain, query, rows);
    const std::string request =
        evaluate_request(query, target_.wire(), is_the_point(*query.points));
    // Compiling may take as long as the highest order.
    Connection::Reply reply =
        target_.ask(id_, case_, request, case_.compiled ? max_order : query.levels.size());
    if (reply.status != Status::ok) return {reply.status, std::move(reply.text)};
    Answer answer = read_answer(reply.text, rows, target_.wire());
    if (answer.status != Status::ok) return answer;
    target_.count_rule(answer, rows);
    if (answer.misshapen || answer.results.cols != outer) {
      if (query.levels.empty()) return {Status::raised, "the results changed their shape"};
      if (!answer.misshapen) {
        answer.message = "its size is " + std::to_string(answer.results.cols) + " instead of " +
                         std::to_string(outer);
      }
      answer.misshapen = true;
      answer.results = Matrix(rows, outer, std::numeric_limits<double>::quiet_NaN());
    }
    if (std::ssize(answer.primal) != inner) answer.primal.clear();
    return answer;
  }

 private:
  // Bit for bit, since -0 is another point than 0.
  bool is_the_point(const Matrix& points) const {
    auto rest = std::as_bytes(std::span(points.data));
    for (const std::string& name : case_.wrt) {
      const auto own = std::as_bytes(std::span(case_.find_input(name)->tensor.data));
      if (own.size() > rest.size() || !std::ranges::equal(own, rest.first(own.size())))
        return false;
      rest = rest.subspan(own.size());
    }
    return points.rows == 1;
  }

  PipeTarget& target_;
  std::uint64_t id_;
  const Case& case_;
  std::optional<Values> values_;
};

std::unique_ptr<Function> PipeTarget::bind(const Case& c) {
  return std::make_unique<PipeFunction>(*this, ++adapter_->last_id, c);
}

}  // namespace

std::unique_ptr<Target> make_pipe_target(Hello hello, std::shared_ptr<Connection> connection) {
  return std::make_unique<PipeTarget>(
      std::make_shared<Adapter>(Adapter{std::move(hello), std::move(connection)}), false);
}

}  // namespace jacfuzz
