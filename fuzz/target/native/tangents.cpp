#include "target/native/tangents.h"

#include <algorithm>

#include "generate/extension.h"
#include "target/native/chart.h"

namespace jacfuzz {
namespace {

class WithTangents final : public Extension {
 public:
  WithTangents(const BlackBox& f, std::unique_ptr<Generator> calls)
      : Extension(std::move(calls)), f_(f) {}

  bool admits(const Case& c) const override {
    const Case call = without_tangents(c);
    if (!calls_->admits(call)) return false;
    const Case whole = with_tangents(f_, call);
    return whole.wrt == c.wrt && std::ranges::all_of(whole.inputs, [&](const Input& input) {
             const Input* given = c.find_input(input.name);
             return !input.role.tangent || (given->tensor.shape == input.tensor.shape &&
                                            given->tensor.data == input.tensor.data);
           });
  }

 private:
  Case stripped(Case c) const override { return without_tangents(c); }
  Case extended(Case call, const Theme& /*theme*/, Random& /*random*/) const override {
    return with_tangents(f_, std::move(call));
  }
  Case restored(const Case& /*model*/, Case call) const override {
    return with_tangents(f_, std::move(call));
  }

  const BlackBox& f_;
};

}  // namespace

std::unique_ptr<Generator> with_tangents(const BlackBox& f, std::unique_ptr<Generator> calls) {
  return std::make_unique<WithTangents>(f, std::move(calls));
}

}  // namespace jacfuzz
