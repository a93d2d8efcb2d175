// The program with ops that misbehave. Each is the identity, apart from its bad habit.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "cli/cli.h"
#include "jacfuzz/catalogue.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"

namespace jacfuzz {
namespace {

Op identity(const std::string& name, void (*on_element)(double) = [](double) {}) {
  const DerivativeRule pass = [](const Call& /*call*/, const Arrays& seeds) { return seeds; };
  return {.name = name,
          .args = {"x"},
          .draw = [](Draw& draw) { return Sample{{draw.reals(draw.shape(0, 2, 1))}}; },
          .value =
              [on_element](const Call& call) {
                return compute_elements<1>(call[0].dtype(), call[0].shape(), call.args,
                                           [on_element](const auto& x) {
                                             on_element(static_cast<double>(x));
                                             return x;
                                           });
              },
          .jvp = pass,
          .vjp = pass};
}

std::deque<Op> unruly_ops() {
  std::deque<Op> ops;
  ops.emplace_back(identity("crash_in_jvp")).jvp = [](const Call& call, const Arrays& seeds) {
    if (call[0].size() == 3) std::abort();
    return seeds;
  };
  ops.emplace_back(identity("hang_in_vjp")).vjp = [](const Call& call, const Arrays& seeds) {
    while (call[0].size() == 3) ::pause();
    return seeds;
  };
  ops.emplace_back(identity("wrong_at_first")).vjp = [](const Call& /*call*/, const Arrays& seeds) {
    static int calls = 0;
    return ++calls < 100 ? -seeds[0] : seeds[0];
  };
  Op& two_faults = ops.emplace_back(identity("two_faults"));
  two_faults.jvp = [](const Call& call, const Arrays& seeds) {
    return call[0].size() == 2 ? -seeds[0] : seeds[0];
  };
  two_faults.vjp = [](const Call& call, const Arrays& seeds) {
    return call[0].size() == 3 ? -seeds[0] : seeds[0];
  };
  ops.push_back(identity("exit_at_two", [](double x) {
    if (x == 2) std::_Exit(0);
  }));
  ops.push_back(identity("noisy", [](double /*x*/) {
    static const bool printed = std::puts("noise") >= 0 && std::fflush(stdout) == 0;
    static_cast<void>(printed);
  }));
  ops.push_back(identity("refuse", [](double /*x*/) { throw DomainError("never"); }));
  return ops;
}

}  // namespace
}  // namespace jacfuzz

int main(int argc, char** argv) {
  const std::deque<jacfuzz::Op> ops = jacfuzz::unruly_ops();
  jacfuzz::Catalogue catalogue = jacfuzz::builtin_catalogue();
  for (const jacfuzz::Op& op : ops) catalogue.add("unruly", op);
  return jacfuzz::run_cli(argc, argv, catalogue);
}
