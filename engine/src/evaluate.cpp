#include "jacfuzz/evaluate.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "jacfuzz/kernel.h"

namespace jacfuzz {
namespace {

using math::BigFloat;

// Beyond these a product of a few extended values could leave the range of a double.
constexpr double extended_max = 0x1p200;
constexpr double extended_min = 0x1p-200;

// How many numbers a run keeps for its lanes at once. More lanes are run in turns.
template <class T>
constexpr std::ptrdiff_t lane_budget = std::is_same_v<T, double> ? 1 << 19 : 1 << 15;

enum class Rounding : std::uint8_t { none, to_double, to_dtype };

template <class T>
void add_to_profile(RunProfile& profile, std::span<const T> values) {
  for (const T& value : values) {
    const double magnitude = std::min(std::abs(static_cast<double>(value)), DBL_MAX);
    if (magnitude == 0 || !math::isfinite(value)) continue;
    profile.smallest = std::min(profile.smallest, magnitude);
    profile.largest = std::max(profile.largest, magnitude);
  }
}

bool strains_a_double(double value) {
  const double magnitude = std::abs(value);
  return !(magnitude <= extended_max) || (magnitude < extended_min && magnitude != 0);
}

template <class T>
class Run {
 public:
  Run(const Arrays& outputs, std::span<const Binding<T>> inputs, const RunOptions& options,
      Rounding rounding)
      : graph_(outputs[0].graph()),
        outputs_(outputs),
        options_(options),
        rounding_(rounding),
        memory_(std::move(spare_memory())) {
    memory_.slots.assign(graph_.nodes().size(), {});
    for (const Binding<T>& input : inputs) slot(input.input).binding = &input;
    schedule();
    allocate();
  }
  ~Run() {
    // MPFR numbers carry their precision, so only doubles are worth keeping.
    if (std::is_same_v<T, double>) spare_memory() = std::move(memory_);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  void execute(std::span<T> results) {
    T* next = results.data();
    for (int first = 0; first < options_.lanes; first += turn_) {
      const int lanes = std::min(turn_, options_.lanes - first);
      for (const int index : memory_.order) {
        if (first == 0 || memory_.slots[index].varies) run_node(index, first, lanes);
      }
      for (int lane = 0; lane < lanes; ++lane) {
        for (const Array output : outputs_) {
          const Buffer<T>& buffer = slot(output).buffer;
          next = std::copy_n(buffer.at(lane, 0), buffer.size, next);
        }
      }
    }
  }

  // Whether an extended array came near the end of a double's range.
  bool strained() const { return strained_; }

  RunProfile profile() const {
    RunProfile profile;
    for (const int index : memory_.order) {
      const Graph::Node& node = graph_.nodes()[index];
      add_to_profile(profile, first_lane(node.result));
      if (node.kernel == nullptr || node.kernel->kind != Kernel::Kind::saturating) continue;
      RunProfile operands;
      for (const Array operand : node.operands) add_to_profile(operands, first_lane(operand));
      profile.largest_saturating_operand =
          std::max(profile.largest_saturating_operand, operands.largest);
    }
    return profile;
  }

 private:
  struct Slot {
    Buffer<T> buffer{};
    const Binding<T>* binding = nullptr;
    bool live = false;
    bool varies = false;  // From lane to lane.
  };
  struct Memory {
    std::vector<Slot> slots;
    std::vector<int> order;
    std::vector<T> numbers;
    std::vector<Buffer<T>> operands;
  };
  // Borrowed for the length of a run, so that a callback may start another.
  static Memory& spare_memory() {
    thread_local Memory memory;
    return memory;
  }

  Slot& slot(Array array) { return memory_.slots[graph_.value(array).node]; }
  std::span<const T> first_lane(Array array) const {
    const Buffer<T>& buffer = memory_.slots[graph_.value(array).node].buffer;
    return {buffer.data, static_cast<std::size_t>(buffer.size)};
  }

  void schedule() {
    for (const Array output : outputs_) slot(output).live = true;
    memory_.order.clear();
    for (int index = static_cast<int>(memory_.slots.size()) - 1; index >= 0; --index) {
      if (!memory_.slots[index].live) continue;
      memory_.order.push_back(index);
      for (const Array operand : graph_.nodes()[index].operands) slot(operand).live = true;
    }
    std::ranges::reverse(memory_.order);
  }

  bool varies(const Graph::Node& node) {
    if (node.kernel == nullptr) {
      const Binding<T>* binding = slot(node.result).binding;
      require(binding != nullptr, "an input has no data, or a vmapped array left its vmap");
      return binding->lane_stride != 0;
    }
    if (options_.hold && node.kernel->kind == Kernel::Kind::held) return false;
    return std::ranges::any_of(node.operands, [&](Array operand) { return slot(operand).varies; });
  }

  void allocate() {
    std::ptrdiff_t shared = 0;
    std::ptrdiff_t per_lane = 0;
    for (const int index : memory_.order) {
      const Graph::Node& node = graph_.nodes()[index];
      memory_.slots[index].varies = varies(node);
      (memory_.slots[index].varies ? per_lane : shared) += node.size;
    }
    turn_ = static_cast<int>(std::clamp<std::ptrdiff_t>(lane_budget<T> / (per_lane + 1), 1,
                                                        std::max(options_.lanes, 1)));
    const auto needed = static_cast<std::size_t>(shared + per_lane * turn_);
    if (memory_.numbers.size() < needed) memory_.numbers.resize(needed);
    T* next = memory_.numbers.data();
    for (const int index : memory_.order) {
      Slot& slot = memory_.slots[index];
      const int size = graph_.nodes()[index].size;
      slot.buffer = {next, size, slot.varies ? size : 0};
      next += static_cast<std::ptrdiff_t>(size) * (slot.varies ? turn_ : 1);
    }
  }

  void run_node(int index, int first_lane, int lanes) {
    const Graph::Node& node = graph_.nodes()[index];
    const Slot& slot = memory_.slots[index];
    if (!slot.varies) lanes = 1;
    if (node.kernel == nullptr) {
      for (int lane = 0; lane < lanes; ++lane) {
        std::copy_n(slot.binding->data + (first_lane + lane) * slot.binding->lane_stride, node.size,
                    slot.buffer.at(lane, 0));
      }
    } else {
      run_kernel(node, slot.buffer, lanes);
      if (node.kernel->kind == Kernel::Kind::literal) return;
    }
    finish(node, {slot.buffer.data, static_cast<std::size_t>(node.size) * lanes});
  }

  void run_kernel(const Graph::Node& node, Buffer<T> out, int lanes) {
    std::vector<Buffer<T>>& in = memory_.operands;
    in.clear();
    for (const Array operand : node.operands) in.push_back(slot(operand).buffer);
    int batch = 1;
    if (node.batch_rank > 0) {
      batch = node.result.shape().slice(0, node.batch_rank).size();
      if (batch == 0) return;
      for (Buffer<T>& buffer : in) buffer.size /= batch;
      out.size /= batch;
    }
    node.kernel->run(Frame<T>{in, out, lanes, batch});
  }

  void finish(const Graph::Node& node, std::span<T> values) {
    DType dtype = node.result.dtype();
    if (is_float(dtype) && dtype != DType::extended && rounding_ != Rounding::to_dtype) {
      dtype = rounding_ == Rounding::none ? DType::extended : DType::f64;
    }
    if constexpr (std::is_same_v<T, double>) {
      round_to(dtype, values);
      if (options_.after_each_op != nullptr && is_float(dtype)) (*options_.after_each_op)(values);
      if (!options_.doubles_only && !strained_) strained_ = strains(node, values);
    } else if (dtype == DType::boolean) {
      for (T& value : values) value = value == 0 ? 0 : 1;
    } else if (dtype != DType::extended) {
      for (T& value : values) {
        value = round_to(dtype, static_cast<double>(is_float(dtype) ? value : trunc(value)));
      }
    }
  }

  static bool strains(const Graph::Node& node, std::span<const double> values) {
    if (node.result.dtype() == DType::extended)
      return std::ranges::any_of(values, strains_a_double);
    // Rounding noise can be too large for the low-precision dtype where the true result is not.
    return node.operands.size() == 1 && node.operands[0].dtype() == DType::extended &&
           std::ranges::any_of(values, [](double value) { return std::isinf(value); });
  }

  const Graph& graph_;
  const Arrays& outputs_;
  const RunOptions& options_;
  Rounding rounding_;
  Memory memory_;
  int turn_ = 1;
  bool strained_ = false;
};

void evaluate_in_mpfr(const Arrays& outputs, std::span<const Binding<double>> inputs,
                      const RunOptions& options, int bits, std::span<double> results) {
  const BigFloat::Precision precision(bits);
  std::vector<std::vector<BigFloat>> data;
  data.reserve(inputs.size());
  std::vector<Binding<BigFloat>> bindings;
  for (const Binding<double>& input : inputs) {
    const int size = input.input.size();
    std::vector<BigFloat>& copy = data.emplace_back();
    for (int lane = 0; lane < (input.lane_stride != 0 ? options.lanes : 1); ++lane) {
      const double* first = input.data + lane * input.lane_stride;
      copy.insert(copy.end(), first, first + size);
    }
    bindings.push_back({input.input, copy.data(), input.lane_stride != 0 ? size : 0});
  }
  std::vector<BigFloat> exact(results.size());
  Run<BigFloat>(outputs, bindings, options,
                options.round ? Rounding::to_dtype : Rounding::to_double)
      .execute(exact);
  std::ranges::transform(exact, results.begin(),
                         [](const BigFloat& value) { return static_cast<double>(value); });
}

}  // namespace

void evaluate(const Arrays& outputs, std::span<const Binding<double>> inputs,
              const RunOptions& options, std::span<double> results) {
  if (outputs.empty() || options.lanes == 0) return;
  Run<double> run(outputs, inputs, options, options.round ? Rounding::to_dtype : Rounding::none);
  run.execute(results);
  if (options.profile != nullptr) *options.profile = run.profile();
  if (run.strained()) {
    evaluate_in_mpfr(outputs, inputs, options, 128 + 2 * exponent_span(run.profile()), results);
  }
}

void evaluate(const Arrays& outputs, std::span<const Binding<BigFloat>> inputs,
              const RunOptions& options, std::span<BigFloat> results) {
  if (outputs.empty() || options.lanes == 0) return;
  Run<BigFloat> run(outputs, inputs, options, options.round ? Rounding::to_dtype : Rounding::none);
  run.execute(results);
  if (options.profile != nullptr) *options.profile = run.profile();
}

int total_size(const Arrays& arrays) {
  int size = 0;
  for (const Array array : arrays) size += array.size();
  return size;
}

std::vector<Tensor> evaluate(const Arrays& outputs, std::span<const Binding<double>> inputs,
                             const RunOptions& options) {
  std::vector<double> row(total_size(outputs));
  evaluate(outputs, inputs, options, row);
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  auto next = row.begin();
  for (const Array output : outputs) {
    const DType dtype = output.dtype() == DType::extended ? DType::f64 : output.dtype();
    tensors.push_back({dtype, output.shape(), {next, next + output.size()}});
    next += output.size();
  }
  return tensors;
}

int exponent_span(const RunProfile& profile) {
  return std::max(std::ilogb(profile.largest) + 1, -std::ilogb(profile.smallest));
}

}  // namespace jacfuzz
