// In the basis of eigenvectors, the k-th derivative of a function f of a symmetric matrix is a sum
// over paths of k steps, weighted by the divided differences of f (Daleckii and Krein).
#include "gram_function.h"

#include <numeric>

#include "decompositions.h"
#include "jacfuzz/kernel.h"
#include "matrices.h"

namespace jacfuzz {
namespace {

// Divided differences of f on ascending eigenvalues, in forms that never divide by a tie.
template <class T>
class DividedDifferences {
 public:
  DividedDifferences(GramFunction function, double cutoff, std::span<const T> w)
      : function_(function), w_(w) {
    for (const T& value : w) {
      if (function == GramFunction::inverse) {
        kept_.push_back(!(value <= cutoff * w.back()));
      } else {
        kept_.push_back(value == (function == GramFunction::largest ? w.back() : w.front()));
      }
    }
  }

  // `nodes` are ascending indices of eigenvalues.
  T operator()(std::span<const int> nodes) const {
    if (function_ == GramFunction::root) return of_root(nodes);
    const int first = nodes.front();
    const int last = nodes.back();
    if (kept_[first] != kept_[last]) {
      return ((*this)(nodes.subspan(1)) - (*this)(nodes.first(nodes.size() - 1))) /
             (w_[last] - w_[first]);
    }
    if (!kept_[first]) return 0;
    if (function_ != GramFunction::inverse) {
      return of_identity(nodes) / static_cast<double>(std::ranges::count(kept_, true));
    }
    T quotient = -1;
    for (const int node : nodes) quotient /= -w_[node];
    return quotient;
  }

 private:
  T of_identity(std::span<const int> nodes) const {
    return nodes.size() == 1 ? w_[nodes[0]] : T(nodes.size() == 2 ? 1 : 0);
  }

  // From Leibniz's rule for sqrt(w) sqrt(w) = w.
  T of_root(std::span<const int> nodes) const {
    if (nodes.size() == 1) return math::sqrt(w_[nodes[0]]);
    T rest = of_identity(nodes);
    for (std::size_t j = 1; j + 1 < nodes.size(); ++j) {
      rest -= of_root(nodes.first(j + 1)) * of_root(nodes.subspan(j));
    }
    const T ends = of_root(nodes.first(1)) + of_root(nodes.last(1));
    return ends == 0 ? ends : rest / ends;  // A zero singular value is a kink.
  }

  GramFunction function_;
  std::span<const T> w_;
  std::vector<bool> kept_;
};

// Counts through all lists of indices below n. False after the last.
bool next_path(std::span<int> path, int n) {
  for (int& index : path) {
    if (++index < n) return true;
    index = 0;
  }
  return false;
}

template <class T>
void add_paths(const DividedDifferences<T>& differences, int n,
               const std::vector<std::span<const T>>& directions, std::span<T> out) {
  std::vector<int> path(directions.size() + 1);
  std::vector<int> nodes;
  std::vector<int> order(directions.size());
  std::iota(order.begin(), order.end(), 0);
  do {
    nodes = path;
    std::ranges::sort(nodes);
    const T weight = differences(nodes);
    if (weight == 0) continue;
    do {
      T term = weight;
      for (std::size_t m = 0; m < order.size(); ++m) {
        term *= directions[order[m]][path[m] * n + path[m + 1]];
      }
      out[path.front() * n + path.back()] += term;
    } while (std::ranges::next_permutation(order).found);
  } while (next_path(path, n));
}

Arrays spectral_value(const Call& call) {
  if (call[0].size() == 0) return zeros_like(call[0]);
  const Arrays factors = gram_eigen_factors(call[0]);
  const Array v = factors[1];
  Arrays operands = factors[0];
  for (const Array direction : call.args.slice(1, call.args.size())) {
    operands.push_back(transposed_times(v, matmul(symmetric_part(direction), v)));
  }
  const auto kernel = [n = row_count(v), count = operands.size(),
                       function = static_cast<GramFunction>(call.attrs.integer("function")),
                       cutoff = call.attrs.real("cutoff", 0)]<class T>(const Operands<T>& in,
                                                                       std::span<T> out) {
    std::ranges::fill(out, T(0));
    for (std::size_t first = 0; first < in[0].size(); first += n) {
      std::vector<std::span<const T>> directions;
      for (int k = 1; k < count; ++k) directions.push_back(in[k].subspan(first * n));
      add_paths(DividedDifferences<T>(function, cutoff, in[0].subspan(first, n)), n, directions,
                out.subspan(first * n));
    }
  };
  return times_transposed(matmul(v, compute(v.dtype(), v.shape(), operands, kernel)), v);
}

// f(A) is the gradient of the trace of an antiderivative of f.
const Op spectral_op{.name = "spectral_function",
                     .value = spectral_value,
                     .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                       return gradient_tower_jvp(spectral_op, call, tangents);
                     },
                     .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                       return gradient_tower_vjp(spectral_op, call, cotangents);
                     }};

}  // namespace

Array gram_function(Array x, GramFunction function, double cutoff) {
  return apply(spectral_op, transposed_times(x, x),
               {{"function", static_cast<int>(function)}, {"cutoff", cutoff}})[0];
}

}  // namespace jacfuzz
