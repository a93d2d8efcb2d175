// Symbolic arrays. Ops on them record a graph, which is traced once and then run many times.
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <vector>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

class Graph;

// A handle to a value in a graph. The null Array stands for a tangent or cotangent that is zero.
class Array {
 public:
  Array() = default;
  Array(Graph* graph, int id) : graph_(graph), id_(id) {}

  explicit operator bool() const { return graph_ != nullptr; }
  Graph& graph() const { return *graph_; }
  int id() const { return id_; }
  // Defined in graph.h. The reference lasts as long as the graph.
  inline const Shape& shape() const;
  inline DType dtype() const;
  int rank() const { return shape().rank(); }
  int size() const { return shape().size(); }

 private:
  Graph* graph_ = nullptr;
  int id_ = -1;
};

// A list of arrays. Tracing makes several for each op, so short ones stay off the heap.
class Arrays {
 public:
  Arrays() = default;
  Arrays(Array only) { push_back(only); }  // NOLINT(google-explicit-constructor)
  Arrays(std::initializer_list<Array> arrays) : Arrays(arrays.begin(), arrays.end()) {}
  Arrays(const Array* first, const Array* last) {
    for (; first != last; ++first) push_back(*first);
  }
  static Arrays nulls(int count) {
    Arrays arrays;
    for (int i = 0; i < count; ++i) arrays.push_back({});
    return arrays;
  }

  void push_back(Array array) {
    if (size_ < inline_capacity) {
      inline_[size_] = array;
    } else {
      if (size_ == inline_capacity) spilled_.assign(inline_.begin(), inline_.end());
      spilled_.push_back(array);
    }
    ++size_;
  }
  void append(const Arrays& more) {
    for (const Array array : more) push_back(array);
  }
  Arrays slice(int first, int last) const { return {begin() + first, begin() + last}; }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Array* begin() { return size_ > inline_capacity ? spilled_.data() : inline_.data(); }
  Array* end() { return begin() + size_; }
  const Array* begin() const { return size_ > inline_capacity ? spilled_.data() : inline_.data(); }
  const Array* end() const { return begin() + size_; }
  Array& operator[](int i) { return begin()[i]; }
  Array operator[](int i) const { return begin()[i]; }

 private:
  static constexpr int inline_capacity = 3;
  std::array<Array, inline_capacity> inline_;
  std::vector<Array> spilled_;
  int size_ = 0;
};

using ArrayFunction = std::function<Arrays(const Arrays&)>;

}  // namespace jacfuzz
