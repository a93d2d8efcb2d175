// Forward and reverse mode: two walks over the tape that share no derivative code.
#include "jacfuzz/linear.h"
#include "jacfuzz/transforms.h"
#include "tape.h"

namespace jacfuzz {
namespace {

// The calls on a differentiable path from the inputs to the outputs.
struct Path {
  std::vector<Graph::Record> records;
  std::vector<std::uint8_t> varies;  // By value: whether it depends on the inputs.
};

bool any_marked(std::span<const Array> arrays, const std::vector<std::uint8_t>& marks) {
  return std::ranges::any_of(arrays, [&](Array array) { return marks[array.id()] != 0; });
}

void mark_floats(std::span<const Array> arrays, std::vector<std::uint8_t>& marks) {
  for (const Array array : arrays) {
    if (array && is_float(array.dtype())) marks[array.id()] = 1;
  }
}

Path find_path(const Arrays& inputs, const Arrays& outputs) {
  Graph& graph = inputs[0].graph();
  const int first_value = std::ranges::min(inputs, {}, &Array::id).id();
  Path path{{}, std::vector<std::uint8_t>(graph.value_count())};
  std::vector<std::uint8_t> needed(graph.value_count());
  mark_floats(outputs, needed);
  for (auto record = graph.tape().rbegin(); record != graph.tape().rend(); ++record) {
    if (record->results.empty()) continue;
    if (record->results[0].id() < first_value) break;
    if (!any_marked(record->results, needed)) continue;
    mark_floats(record->args, needed);
    path.records.push_back(*record);
  }
  std::ranges::reverse(path.records);
  mark_floats(inputs, path.varies);
  std::size_t kept = 0;
  for (const Graph::Record& record : path.records) {
    if (!any_marked(record.args, path.varies)) continue;
    mark_floats(record.results, path.varies);
    path.records[kept++] = record;
  }
  path.records.resize(kept);
  return path;
}

// `direction` in the dtype of the array that it belongs to.
Array fitted(Array direction, Array owner, const char* role, const Op* op) {
  if (!(direction.shape() == owner.shape())) {
    throw BadInput(std::string("a ") + role + (op != nullptr ? " from " + op->name : "") +
                   " has shape " + to_string(direction.shape()) + " where " +
                   to_string(owner.shape()) + " is needed");
  }
  return converted(direction, owner.dtype());
}

// A tangent or cotangent for each value of the graph.
class Directions {
 public:
  Directions(const Path& path, const char* role)
      : path_(path), role_(role), by_id_(path.varies.size()) {}

  void add(std::span<const Array> owners, const Arrays& directions, const Op* op) {
    if (directions.size() > std::ssize(owners)) {
      throw BadInput((op != nullptr ? op->name + ": " : "") + "more " + role_ + "s than arrays");
    }
    for (int i = 0; i < directions.size(); ++i) {
      if (!directions[i] || path_.varies[owners[i].id()] == 0) continue;
      Array& sum = by_id_[owners[i].id()];
      sum = accumulate(sum, fitted(directions[i], owners[i], role_, op));
    }
  }

  Arrays of(std::span<const Array> owners) const {
    Arrays directions;
    for (const Array owner : owners) directions.push_back(by_id_[owner.id()]);
    return directions;
  }

 private:
  const Path& path_;
  const char* role_;
  std::vector<Array> by_id_;
};

bool any_given(const Arrays& directions) {
  return std::ranges::any_of(directions,
                             [](Array direction) { return static_cast<bool>(direction); });
}

// An identity of its own keeps a primal apart from the same array in the function's closure.
Arrays fresh_views(const Arrays& arrays) {
  require(!arrays.empty(), "a transform needs an argument");
  Arrays views;
  for (const Array array : arrays) {
    static const Op identity{
        .name = "identity",
        .value = [](const Call& call) { return call.args; },
        .jvp = [](const Call&, const Arrays& directions) { return directions; },
        .vjp = [](const Call&, const Arrays& directions) { return directions; }};
    views.append(record_call(identity, array));
  }
  return views;
}

Arrays with_zeros(Arrays directions, const Arrays& owners) {
  for (int i = 0; i < directions.size(); ++i) directions[i] = or_zeros(directions[i], owners[i]);
  return directions;
}

}  // namespace

Arrays push_forward(const Arrays& inputs, const Arrays& outputs, const Arrays& tangents) {
  const Path path = find_path(inputs, outputs);
  Directions directions(path, "tangent");
  directions.add(inputs, tangents, nullptr);
  for (const Graph::Record& record : path.records) {
    const Arrays incoming = directions.of(record.args);
    if (!any_given(incoming)) continue;
    directions.add(record.results, record.op->jvp(make_call(record), incoming), record.op);
  }
  return directions.of(outputs);
}

Arrays pull_back(const Arrays& inputs, const Arrays& outputs, const Arrays& cotangents) {
  const Path path = find_path(inputs, outputs);
  Directions directions(path, "cotangent");
  directions.add(outputs, cotangents, nullptr);
  for (auto record = path.records.rbegin(); record != path.records.rend(); ++record) {
    const Arrays incoming = directions.of(record->results);
    if (!any_given(incoming)) continue;
    Call call = make_call(*record);
    call.wanted = 0;
    for (int i = 0; i < std::min(call.args.size(), 64); ++i) {
      call.wanted |= std::uint64_t{path.varies[call[i].id()]} << static_cast<unsigned>(i);
    }
    directions.add(record->args, record->op->vjp(call, incoming), record->op);
  }
  return directions.of(inputs);
}

Derived jvp(const ArrayFunction& f, const Arrays& primals, const Arrays& tangents) {
  const Arrays inputs = fresh_views(primals);
  const Arrays outputs = f(inputs);
  return {outputs, with_zeros(push_forward(inputs, outputs, tangents), outputs)};
}

Derived vjp(const ArrayFunction& f, const Arrays& primals, const Arrays& cotangents) {
  const Arrays inputs = fresh_views(primals);
  const Arrays outputs = f(inputs);
  return {outputs, with_zeros(pull_back(inputs, outputs, cotangents), inputs)};
}

}  // namespace jacfuzz
