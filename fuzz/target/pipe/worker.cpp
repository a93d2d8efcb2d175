#include "target/pipe/worker.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <optional>

#include "process/child.h"
#include "target/pipe/function_table.h"
#include "target/pipe/pipe_target.h"
#include "target/pipe/sources.h"

namespace jacfuzz {
namespace {

constexpr double start_seconds = 300;
// A framework sets itself up during its first few calls.
constexpr int warm_up_queries = 3;
constexpr double warm_up_factor = 4;

// Reads the package from the first line, and imports from that alone. The working folder is taken
// off the path, so that no file beside a case can stand in for a framework.
constexpr std::string_view bootstrap = R"(import sys
sys.path[:] = [folder for folder in sys.path if folder]
import importlib.machinery, json, types
requests = open(3, "rb", closefd=False)
sources = json.loads(requests.readline())
class Embedded:
    def find_spec(self, name, path=None, target=None):
        package = name + ".__init__" in sources
        ours = name.startswith("jacfuzz.") and (package or name in sources)
        return importlib.machinery.ModuleSpec(name, self, is_package=package) if ours else None
    def create_module(self, spec):
        return None
    def get_source(self, name):
        return sources.get(name + ".__init__", sources.get(name))
    def exec_module(self, module):
        exec(compile(self.get_source(module.__name__), module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Embedded())
sys.modules["jacfuzz"] = types.ModuleType("jacfuzz")
sys.modules["jacfuzz"].__path__ = []
importlib.import_module("jacfuzz.worker.main").main(sys.argv[1], sources, requests, 3)
)";

std::string package_message(const WorkerOptions& options) {
  const bool of_a_user = !options.functions.empty();
  Json sources = {{"of_a_user", of_a_user}};
  if (of_a_user) sources["functions"] = read_function_table(options.functions);
  for (const auto& [name, source] : python_modules()) {
    if (name.starts_with("jacfuzz.")) sources[name] = source;
    if (name == options.framework && !of_a_user)
      sources["functions"] = read_function_table(source, "functions/" + options.framework + ".txt");
  }
  return json_line(sources);
}

// Empty, or a colon and the last line.
std::string last_words(std::string_view noise) {
  noise = noise.substr(0, noise.find_last_not_of(" \r\n") + 1);
  return noise.empty() ? "" : ": " + std::string(noise.substr(noise.rfind('\n') + 1));
}

class Worker final : public Connection {
 public:
  explicit Worker(WorkerOptions options)
      : options_(std::move(options)), package_(package_message(options_)) {
    const char* variable = std::getenv("JACFUZZ_PYTHON");
    if (options_.python.empty() && variable != nullptr) options_.python = variable;
    if (options_.python.empty()) options_.python = "python3";
  }

  // Empty if the wait was stopped.
  std::optional<Hello> start() {
    std::optional<std::string> greeting;
    try {
      greeting = greet();
    } catch (const BadInput& error) {
      process_.reset();
      throw BadInput("cannot start the " + options_.framework + " worker: " + error.what() +
                     ". Name a Python that has " + options_.framework +
                     " and NumPy with --python or JACFUZZ_PYTHON");
    }
    if (!greeting) return std::nullopt;
    Hello hello = read_hello(read_message(*greeting));
    hello.target.functions = options_.functions.string();
    return hello;
  }

  bool prepare() override {
    if (process_ && !process_->ours()) process_.reset();
    if (process_) return false;
    start();
    return true;
  }

  Reply exchange(std::string_view requests, std::size_t order) override {
    Reply reply{Status::unsupported, "interrupted"};
    if (!process_) return reply;
    const double seconds =
        options_.timeout_seconds * std::max(++queries_ <= warm_up_queries ? warm_up_factor : 1,
                                            static_cast<double>(order * order));
    Channel& channel = process_->channel();
    switch (channel.exchange(requests, reply.text, {seconds, options_.stop})) {
      case Channel::Outcome::ok:
        reply.status = Status::ok;
        return reply;
      case Channel::Outcome::closed:
        reply = {Status::crashed, "the worker" + ending()};
        break;
      case Channel::Outcome::timed_out:
        reply = {Status::timed_out, "the worker did not answer in time"};
        break;
      case Channel::Outcome::stopped:
        break;
    }
    process_.reset();
    return reply;
  }

  void restart(bool unoptimised) override {
    if (process_ && !(process_->ours() && process_->channel().send(restart_request(unoptimised)))) {
      process_.reset();
    }
    queries_ = 0;
  }

 private:
  std::string ending() {
    process_->await_end();
    return " ended with " + process_->death() + last_words(process_->channel().noise());
  }

  std::optional<std::string> greet() {
    process_ = std::make_unique<Child>(std::vector<std::string>{
        options_.python, "-c", std::string(bootstrap), options_.framework});
    queries_ = 0;
    Channel& channel = process_->channel();
    std::string line;
    const auto outcome = channel.exchange(package_, line, {start_seconds, options_.stop});
    if (outcome == Channel::Outcome::timed_out) throw BadInput(options_.python + " did not answer");
    if (outcome == Channel::Outcome::closed) throw BadInput(options_.python + ending());
    if (outcome == Channel::Outcome::stopped) {
      process_.reset();
      return std::nullopt;
    }
    return line;
  }

  WorkerOptions options_;
  std::string package_;
  std::unique_ptr<Child> process_;
  std::int64_t queries_ = 0;
};

}  // namespace

std::vector<std::string> framework_names() {
  constexpr std::string_view package = "jacfuzz.frameworks.";
  constexpr std::string_view table = ".ops";
  std::vector<std::string> names;
  for (const auto& [name, source] : python_modules()) {
    if (name.starts_with(package) && name.ends_with(table))
      names.emplace_back(name.substr(package.size(), name.size() - package.size() - table.size()));
  }
  return names;
}

std::unique_ptr<Target> make_framework_target(WorkerOptions options) {
  auto worker = std::make_unique<Worker>(std::move(options));
  std::optional<Hello> hello = worker->start();
  if (!hello) throw BadInput("interrupted while the worker was starting");
  return make_pipe_target(std::move(*hello), std::move(worker));
}

}  // namespace jacfuzz
