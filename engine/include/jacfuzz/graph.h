// What tracing records: kernels to run, and the tape of op calls that the transforms walk.
#pragma once

#include <memory>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "jacfuzz/array.h"
#include "jacfuzz/attrs.h"

namespace jacfuzz {

class Catalogue;
struct Kernel;
struct Op;

// A graph has passed Graph::max_elements.
struct TooLarge : BadInput {
  using BadInput::BadInput;
};

// What an op is given besides its arguments.
struct Options {
  Attrs attrs;
  std::vector<ArrayFunction> bodies;
  const void* state = nullptr;  // For the engine's own ops.
};

class Graph {
 public:
  // The most elements that all the tensors of a graph may hold together.
  static constexpr std::int64_t max_elements = 1 << 27;

  // A view of a node's buffer. A reshape is a new value of the same node.
  struct Value {
    Shape shape;
    DType dtype;
    int node;
  };
  struct Node {
    const Kernel* kernel;  // Null for an input.
    std::span<const Array> operands;
    Array result;
    int size;
    int batch_rank;  // The leading axes, added by vmap, that the kernel does not see.
  };
  struct Record {
    const Op* op;
    std::span<const Array> args;
    std::span<const Array> results;
    const Options* options;
  };

  // Ops take their rules from `catalogue`, if one is given.
  explicit Graph(const Catalogue* catalogue = nullptr);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // An array whose data is given when the graph is evaluated.
  Array input(DType dtype, const Shape& shape) { return add_node(nullptr, dtype, shape, {}); }
  // The kernel must live as long as the graph; see `keep`.
  Array add_node(const Kernel* kernel, DType dtype, const Shape& shape, const Arrays& operands,
                 int batch_rank = 0);
  // The same data under a new identity, which no transform connects with `array`.
  Array view(Array array, const Shape& shape);

  // Constructs an object that lives as long as the graph.
  template <class T, class... Args>
  T* keep(Args&&... args) {
    T* object = new (memory_.allocate(sizeof(T), alignof(T))) T{std::forward<Args>(args)...};
    if constexpr (!std::is_trivially_destructible_v<T>) {
      kept_.emplace_back(object, [](void* kept) { static_cast<T*>(kept)->~T(); });
    }
    return object;
  }
  std::span<const Array> keep_list(const Arrays& arrays);
  std::span<int> allocate_indices(int count);

  const Value& value(Array array) const { return *values_[array.id()]; }
  int value_count() const { return static_cast<int>(values_.size()); }
  std::span<const Node> nodes() const { return nodes_; }
  const Catalogue* catalogue() const { return catalogue_; }

  // The calls that have derivative rules, in order. An op without rules is here as its parts.
  std::pmr::vector<Record>& tape() { return tape_; }
  // If set, receives every call of an op at any depth, as it ends.
  std::vector<Record>* log = nullptr;
  // How many ops with rules are building their values. A kernel outside them has no derivative.
  int open_calls = 0;

 private:
  void count_elements(int count);

  const Catalogue* catalogue_;
  alignas(16) std::array<std::byte, 24576> first_block_;  // Enough for a small case.
  std::pmr::monotonic_buffer_resource memory_{first_block_.data(), first_block_.size()};
  std::pmr::vector<const Value*> values_{&memory_};
  std::pmr::vector<Node> nodes_{&memory_};
  std::pmr::vector<Record> tape_{&memory_};
  std::pmr::vector<std::pair<void*, void (*)(void*)>> kept_{&memory_};
  std::int64_t elements_ = 0;
};

inline const Shape& Array::shape() const { return graph_->value(*this).shape; }
inline DType Array::dtype() const { return graph_->value(*this).dtype; }

}  // namespace jacfuzz
