#include "jacfuzz/op.h"

#include "jacfuzz/linear.h"
#include "tape.h"

namespace jacfuzz {
namespace {

// Keeps the count right when an op throws.
class OpenCall {
 public:
  explicit OpenCall(Graph& graph) : graph_(graph) { ++graph_.open_calls; }
  ~OpenCall() { --graph_.open_calls; }
  OpenCall(const OpenCall&) = delete;
  OpenCall& operator=(const OpenCall&) = delete;

 private:
  Graph& graph_;
};

Arrays build(const Op& op, const Arrays& args, const Options* options) {
  return op.jvp ? record_call(op, args, options) : op.value(make_call(args, *options));
}

Arrays build_extended(const Op& op, Arrays args, const Options* options) {
  DType own_dtype = DType::boolean;
  for (Array& arg : args) {
    if (!is_float(arg.dtype())) continue;
    own_dtype = promote(own_dtype, arg.dtype());
    arg = converted(arg, DType::extended);
  }
  require(is_float(own_dtype), "the op needs a float argument");
  Arrays results = build(op, args, options);
  for (Array& result : results) {
    if (is_float(result.dtype())) result = converted(result, own_dtype);
  }
  return results;
}

}  // namespace

const Options no_options;

Arrays record_call(const Op& op, const Arrays& args, const Options* options) {
  Graph& graph = args[0].graph();
  const auto tape_size = static_cast<std::ptrdiff_t>(graph.tape().size());
  const int first_value = graph.value_count();
  const OpenCall open(graph);
  Arrays results = op.value(make_call(args, *options));
  graph.tape().erase(graph.tape().begin() + tape_size, graph.tape().end());
  // A result is known by its identity, which it must share with no argument or other result.
  for (Array& result : results) {
    if (result.id() < first_value || results.size() > 1) {
      result = graph.view(result, result.shape());
    }
  }
  graph.tape().push_back({&op, graph.keep_list(args), graph.keep_list(results), options});
  return results;
}

Arrays apply(const Op& op, Arrays args, Attrs attrs, std::vector<ArrayFunction> bodies) {
  require(!args.empty(), "an op needs an argument");
  Graph& graph = args[0].graph();
  const Op& actual = graph.catalogue() != nullptr ? graph.catalogue()->resolve(op) : op;
  const Options* options = attrs.empty() && bodies.empty()
                               ? &no_options
                               : graph.keep<Options>(std::move(attrs), std::move(bodies));
  const auto given = graph.log != nullptr ? graph.keep_list(args) : std::span<const Array>();
  if (actual.prepare) actual.prepare(args);
  Arrays results =
      actual.extended ? build_extended(actual, args, options) : build(actual, args, options);
  if (graph.log != nullptr) graph.log->push_back({&op, given, graph.keep_list(results), options});
  return results;
}

void Catalogue::add(std::string_view family, const Op& op) {
  const auto reject = [&](const char* problem) {
    throw BadInput("op \"" + op.name + "\" " + problem);
  };
  if (!op.draw || !op.value || op.args.empty()) reject("needs args, a draw and a value");
  if (!op.jvp != !op.vjp) reject("needs both a jvp and a vjp, or neither");
  if (op.batch && !op.jvp) reject("has a batching rule, and so needs derivative rules");
  if (!by_name_.emplace(op.name, &op).second) reject("exists already");
  entries_.push_back({&op, std::string(family)});
}

void Catalogue::add(std::string_view family, std::initializer_list<const Op*> ops) {
  for (const Op* op : ops) add(family, *op);
}

const Op* Catalogue::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Catalogue Catalogue::with(Op changed) const {
  const Op* original = find(changed.name);
  if (original == nullptr) throw BadInput("there is no op \"" + changed.name + "\" to replace");
  Catalogue copy = *this;
  copy.changes_.emplace(copy.changes_.begin(), original,
                        std::make_shared<const Op>(std::move(changed)));
  return copy;
}

}  // namespace jacfuzz
