// vmap traces a function on one item, then repeats each recorded call on the whole batch.
#include "jacfuzz/linear.h"
#include "jacfuzz/transforms.h"
#include "tape.h"

namespace jacfuzz {
namespace {

// Arrays of which the flagged ones have a batch on axis 0. Null arrays pass through.
struct Batch {
  int size;
  Arrays arrays;
  std::vector<bool> batched;

  void add(const Arrays& more, const std::vector<bool>& flags) {
    arrays.append(more);
    batched.insert(batched.end(), flags.begin(), flags.end());
  }
  void add_batched(const Arrays& more) { add(more, std::vector<bool>(more.size(), true)); }
  bool has_batch(int i) const { return batched[i] && arrays[i]; }

  // The arrays, with a placeholder for one item in place of each batched one.
  Arrays one_item() const {
    Arrays items = arrays;
    for (int i = 0; i < items.size(); ++i) {
      if (!has_batch(i)) continue;
      items[i] = items[i].graph().input(items[i].dtype(), items[i].shape().without(0));
    }
    return items;
  }
  Shape stacked(Array item) const { return Shape{size} + item.shape(); }
};

// The batched counterparts of the values or nodes from `first` on. Earlier ones have none, and a
// table of the whole graph for each call would take quadratic time.
class Counterparts {
 public:
  Counterparts(std::size_t first, std::size_t end) : first_(first), arrays_(end - first) {}
  Array of(std::size_t index) const { return index < first_ ? Array() : arrays_[index - first_]; }
  void set(std::size_t index, Array array) { arrays_[index - first_] = array; }

 private:
  std::size_t first_;
  std::vector<Array> arrays_;
};

Arrays map_calls(const ArrayFunction& f, const Batch& batch);

// Kernels loop over leading axes that they do not see, so any of them can take a batch.
Arrays map_kernels(const ArrayFunction& f, const Batch& batch) {
  Graph& graph = batch.arrays[0].graph();
  const std::size_t first = graph.nodes().size();
  const Arrays items = batch.one_item();
  Arrays results = f(items);

  const std::size_t end = graph.nodes().size();
  Counterparts mapped(first, end);
  const auto mapped_node = [&](Array item) { return mapped.of(graph.value(item).node); };
  const auto whole = [&](Array item) {
    return mapped_node(item) ? graph.view(mapped_node(item), batch.stacked(item))
                             : broadcast(item, batch.stacked(item));
  };
  for (int i = 0; i < items.size(); ++i) {
    if (batch.has_batch(i)) mapped.set(graph.value(items[i]).node, batch.arrays[i]);
  }
  for (std::size_t index = first; index < end; ++index) {
    const Graph::Node node = graph.nodes()[index];
    if (std::ranges::none_of(node.operands, [&](Array a) { return bool(mapped_node(a)); }))
      continue;
    Arrays operands;
    for (const Array operand : node.operands) operands.push_back(whole(operand));
    mapped.set(index, graph.add_node(node.kernel, node.result.dtype(), batch.stacked(node.result),
                                     operands, node.batch_rank + 1));
  }
  for (Array& result : results) result = whole(result);
  return results;
}

// The state of a call that stands for another one, done for each item of a batch.
struct MappedCall {
  const Op* op;
  const Options* options;
  int size;
  std::vector<bool> batched;

  static const MappedCall& of(const Call& call) {
    return *static_cast<const MappedCall*>(call.state);
  }

  // Maps a derivative rule over the batch. `directions` holds the tangents or the cotangents.
  Arrays map_rule(const DerivativeRule& rule, const Call& call, const Batch& directions) const {
    Batch batch{size, call.args, batched};
    batch.add_batched(call.results);
    batch.add(directions.arrays, directions.batched);
    const int args = call.args.size();
    const int values = args + call.results.size();
    return map_calls(
        [&](const Arrays& item) {
          Call one = make_call(item.slice(0, args), *options, item.slice(args, values));
          one.wanted = call.wanted;
          return rule(one, item.slice(values, item.size()));
        },
        batch);
  }
};

const Op mapped_op{
    .name = "vmap",
    .value =
        [](const Call& call) {
          const MappedCall& mapped = MappedCall::of(call);
          return map_kernels(
              [&](const Arrays& item) {
                return mapped.op->value(make_call(item, *mapped.options));
              },
              {mapped.size, call.args, mapped.batched});
        },
    .jvp =
        [](const Call& call, const Arrays& tangents) {
          const MappedCall& mapped = MappedCall::of(call);
          return mapped.map_rule(mapped.op->jvp, call, {mapped.size, tangents, mapped.batched});
        },
    .vjp =
        [](const Call& call, const Arrays& cotangents) {
          const MappedCall& mapped = MappedCall::of(call);
          Batch directions{mapped.size};
          directions.add_batched(cotangents);
          Arrays results = mapped.map_rule(mapped.op->vjp, call, directions);
          for (int i = 0; i < std::min(results.size(), call.args.size()); ++i) {
            if (!results[i] || mapped.batched[i]) continue;
            results[i] = call.wants(i) ? unbroadcast(results[i], call[i].shape()) : Array();
          }
          return results;
        }};

Arrays batch_call(const Graph::Record& record, const Batch& args) {
  if (record.op->batch) {
    return record.op->batch(make_call(args.arrays, *record.options), args.batched);
  }
  Graph& graph = args.arrays[0].graph();
  const MappedCall* state =
      graph.keep<MappedCall>(record.op, record.options, args.size, args.batched);
  return record_call(mapped_op, args.arrays,
                     graph.keep<Options>(Attrs(), std::vector<ArrayFunction>(), state));
}

Arrays map_calls(const ArrayFunction& f, const Batch& batch) {
  Graph& graph = batch.arrays[0].graph();
  const int first_value = graph.value_count();
  const Arrays items = batch.one_item();
  const std::size_t first = graph.tape().size();
  Arrays results = f(items);
  const std::size_t last = graph.tape().size();

  Counterparts mapped(first_value, graph.value_count());
  for (int i = 0; i < items.size(); ++i) {
    if (batch.has_batch(i)) mapped.set(items[i].id(), batch.arrays[i]);
  }
  for (std::size_t index = first; index < last; ++index) {
    const Graph::Record record = graph.tape()[index];
    Batch args{batch.size};
    for (const Array arg : record.args) {
      const Array whole = mapped.of(arg.id());
      args.arrays.push_back(whole ? whole : arg);
      args.batched.push_back(static_cast<bool>(whole));
    }
    if (std::ranges::count(args.batched, true) == 0) continue;
    const Arrays stacked = batch_call(record, args);
    require(stacked.size() == std::ssize(record.results), "a batching rule lost a result");
    for (int i = 0; i < stacked.size(); ++i) {
      require(stacked[i].shape() == batch.stacked(record.results[i]),
              "a batching rule gave the wrong shape");
      mapped.set(record.results[i].id(), stacked[i]);
    }
  }
  for (Array& result : results) {
    if (!result) continue;
    const Array whole = mapped.of(result.id());
    result = whole ? whole : broadcast(result, batch.stacked(result));
  }
  return results;
}

}  // namespace

Arrays vmap(const ArrayFunction& f, const Arrays& args, const MappedAxes& axes) {
  require(std::ssize(axes) == args.size(), "vmap needs an axis, or none, for each argument");
  Batch batch{-1};
  for (int i = 0; i < args.size(); ++i) {
    const std::optional<int> axis = axes[i];
    batch.arrays.push_back(axis ? moved_axis(args[i], *axis, 0) : args[i]);
    batch.batched.push_back(axis.has_value());
    if (!axis) continue;
    const int size = batch.arrays[i].shape()[0];
    require(batch.size < 0 || batch.size == size, "the mapped axes differ in size");
    batch.size = size;
  }
  require(batch.size >= 0, "vmap needs an axis to map");
  return map_calls(f, batch);
}

}  // namespace jacfuzz
