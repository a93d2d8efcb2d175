// The C++ half of scripts/bench-mutants. With a seed, prints a line of JSON for each run.
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "jacfuzz/jacfuzz.h"

namespace {

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

template <class T>
struct Function {
  const char* name;
  Vector<T> (*value)(const Vector<T>& x);
  Vector<T> (*vjp)(const Vector<T>& x, const Vector<T>& dy);
};

template <class T>
Vector<T> smooth_abs(const Vector<T>& x) {
  return x.unaryExpr([](T v) { return std::hypot(v, T(1)); });
}

template <class T>
Vector<T> running_sum(Vector<T> x) {
  for (Eigen::Index k = 1; k < x.size(); ++k) x[k] += x[k - 1];
  return x;
}

template <class T>
std::vector<Function<T>> functions() {
  using V = Vector<T>;
  return {{"smooth_abs", smooth_abs<T>,
           [](const V& x, const V& dy) -> V {
             return dy.cwiseProduct(x.cwiseQuotient(smooth_abs(x)));
           }},
          {"running_sum", [](const V& x) -> V { return running_sum(x); },
           [](const V&, const V& dy) -> V { return running_sum<T>(dy.reverse()).reverse(); }},
          {"spring_energy", [](const V& x) -> V { return V::Constant(1, x.squaredNorm() / 2); },
           [](const V& x, const V& dy) -> V { return dy[0] * x; }},
          {"wave", [](const V& x) -> V { return x + x.array().sin().matrix() / 2; },
           [](const V& x, const V& dy) -> V { return dy.array() * (1 + x.array().cos() / 2); }}};
}

// The factor on the gradient of an element with the value x.
struct Mistake {
  const char* name;
  double (*factor)(double x);
};

constexpr std::array mistakes{
    Mistake{"", [](double) { return 1.0; }},
    Mistake{"a fifth too small", [](double) { return 0.8; }},
    Mistake{"masked above 8", [](double x) { return x > 8 ? 0.0 : 1.0; }},
    Mistake{"masked from -2 to -1", [](double x) { return x > -2 && x < -1 ? 0.0 : 1.0; }},
    Mistake{"halved beyond 30", [](double x) { return std::abs(x) > 30 ? 0.5 : 1.0; }},
    Mistake{"negated below -1.5", [](double x) { return x < -1.5 ? -1.0 : 1.0; }},
    Mistake{"clamped at 4", [](double x) { return std::min(1.0, 4 / std::abs(x)); }}};

template <class T>
void run(const char* precision, std::uint64_t seed) {
  for (const Function<T>& f : functions<T>()) {
    for (const Mistake& mistake : mistakes) {
      const auto vjp = [&](const Vector<T>& x, const Vector<T>& dy) {
        Vector<T> gradient = f.vjp(x, dy);
        for (Eigen::Index k = 0; k < x.size(); ++k) gradient[k] *= T(mistake.factor(x[k]));
        return gradient;
      };
      std::string outcome = "refused";
      try {
        const jacfuzz::FuzzResult result =
            jacfuzz::fuzz(jacfuzz::Differentiable(f.name, f.value).with_vjp(vjp), "x: float[n]",
                          {.seed = seed, .fail_fast = true});
        outcome = result.errors.empty() ? "pass" : "error";
      } catch (const jacfuzz::BadInput& error) {
        std::cerr << f.name << ": " << error.what() << '\n';
      }
      std::cout << nlohmann::json{{"precision", precision},
                                  {"function", f.name},
                                  {"mistake", mistake.name},
                                  {"jacfuzz", outcome}}
                << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  run<double>("C++ double", std::stoull(argv[1]));
  run<float>("C++ float", std::stoull(argv[1]));
}
