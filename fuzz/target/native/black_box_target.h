// A user's C++ function as a target.
#pragma once

#include <exception>
#include <functional>

#include "jacfuzz/black_box.h"
#include "target/target.h"

namespace jacfuzz {

inline constexpr std::string_view cpp_target = "cpp";

class BlackBoxTarget final : public Target {
 public:
  // `f` must outlive the target.
  explicit BlackBoxTarget(const BlackBox& f) : BlackBoxTarget(f, nullptr) {}

  TargetInfo info() const override { return {.name = std::string(cpp_target)}; }
  const std::vector<OpInfo>& ops() const override { return ops_; }
  std::unique_ptr<Function> bind(const Case& c) override;
  double work(const Case& c) override;
  std::string script(const Case& c, const ScriptSubject& subject) override;
  Target* with_precise_rules() override { return precise_.get(); }
  std::string advice(const Case& c, Mode mode, const WrongEntry* entry) override;

  // Runs before each call of user code. Each bound case has a number of its own, from 1.
  std::function<void(const Case&, std::int64_t binding)> before_call;
  // Set once a rule has turned out to take other arguments than it is given.
  std::exception_ptr misuse;
  // Set once the function has given its Jacobian as a dense matrix.
  bool has_dense_jacobian = false;

 private:
  // With an owner, it stands for that one's precise rules.
  BlackBoxTarget(const BlackBox& f, BlackBoxTarget* owner);

  const BlackBox& f_;
  BlackBoxTarget* owner_;
  std::unique_ptr<Target> precise_;
  std::int64_t bindings_ = 0;
  std::vector<OpInfo> ops_{{.name = std::string(call_op)}};
};

}  // namespace jacfuzz
