#include "target/pipe_connection.h"

#include <limits>
#include <optional>

namespace jacfuzz {
namespace {

class PipeTarget final : public Target {
 public:
  PipeTarget(Hello hello, std::unique_ptr<Connection> connection)
      : hello_(std::move(hello)), connection_(std::move(connection)) {}

  TargetInfo info() const override { return hello_.target; }
  const std::vector<OpInfo>& ops() const override { return hello_.ops; }
  std::unique_ptr<Function> bind(const Case& c) override;
  bool slow() const override { return true; }
  TargetTraits traits() const override { return hello_.traits; }
  void restart() override { connection_->restart(); }

  std::string script(const Case& c, std::span<const std::vector<Mode>> nestings,
                     std::string_view comment) override {
    const Connection::Reply reply = ask(++last_id_, c, script_request(nestings, comment));
    return reply.status == Status::ok ? read_script(reply.text) : "";
  }

  // The adapter holds one case at a time, so a request about another one brings its case along.
  Connection::Reply ask(std::uint64_t id, const Case& c, const std::string& request,
                        std::size_t order = 0) {
    if (!connection_->prepare() && id == bound_id_) return connection_->exchange(request, order);
    bound_id_ = id;
    return connection_->exchange(bind_request(c) + request, order);
  }

 private:
  Hello hello_;
  std::unique_ptr<Connection> connection_;
  std::uint64_t last_id_ = 0;
  std::uint64_t bound_id_ = 0;
};

class PipeFunction final : public Function {
 public:
  PipeFunction(PipeTarget& target, std::uint64_t id, const Case& c)
      : target_(target), id_(id), case_(c) {}

  const Values& values() override {
    if (!values_) {
      Connection::Reply reply = target_.ask(id_, case_, values_request());
      values_ = reply.status == Status::ok ? read_values(reply.text)
                                           : Values{reply.status, std::move(reply.text)};
    }
    return *values_;
  }

  Answer evaluate(const Query& query) override {
    const Values& plain = values();
    if (plain.status != Status::ok) return {plain.status, plain.message};
    // The lengths of what the outermost level differentiates, and of what it gives.
    int inner = 0;
    for (const Tensor& tensor : plain.tensors) {
      if (is_float(tensor.dtype)) inner += tensor.shape.size();
    }
    int outer = inner;
    for (const Level& level : query.levels) {
      inner = outer;
      if (level.mode == Mode::reverse) outer = query.points->cols;
    }
    const int rows = query.count();
    if (rows == 0) return {.results = Matrix(0, outer)};

    Connection::Reply reply = target_.ask(id_, case_, evaluate_request(query), query.levels.size());
    if (reply.status != Status::ok) return {reply.status, std::move(reply.text)};
    Answer answer = read_answer(reply.text, rows);
    if (answer.status != Status::ok) return answer;
    if (answer.misshapen || answer.results.cols != outer) {
      if (query.levels.empty()) return {Status::raised, "the results changed their shape"};
      answer.misshapen = true;
      answer.results = Matrix(rows, outer, std::numeric_limits<double>::quiet_NaN());
    }
    if (std::ssize(answer.primal) != inner) answer.primal.clear();
    return answer;
  }

 private:
  PipeTarget& target_;
  std::uint64_t id_;
  const Case& case_;
  std::optional<Values> values_;
};

std::unique_ptr<Function> PipeTarget::bind(const Case& c) {
  return std::make_unique<PipeFunction>(*this, ++last_id_, c);
}

}  // namespace

std::unique_ptr<Target> make_pipe_target(Hello hello, std::unique_ptr<Connection> connection) {
  return std::make_unique<PipeTarget>(std::move(hello), std::move(connection));
}

}  // namespace jacfuzz
