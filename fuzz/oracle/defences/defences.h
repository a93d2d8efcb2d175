// The reasons not to convict a mode whose answer differs from the reference.
#pragma once

#include <span>
#include <string_view>

#include "oracle/defences/hearing.h"

namespace jacfuzz {

struct Defence {
  // The charges that a defence can answer.
  enum Scope : std::uint8_t {
    any,
    nonfinite,
    // A finite error that exact rules have not proved, and so one of a black box.
    unproved,
  };

  std::string_view name;
  Scope scope;
  bool (*holds)(Hearing& hearing);
  Verdict verdict;
  std::string_view reason;
};

// In the order in which they are tried.
std::span<const Defence> all_defences();

// Hears the charges of one comparison.
class Court {
 public:
  Court(const Comparison& comparison, const Effort& effort)
      : comparison_(comparison), effort_(effort) {}

  // The conviction, or the verdict of the first defence that holds.
  Judgement hear(const Charge& charge);

 private:
  const Comparison& comparison_;
  const Effort& effort_;
  Precedents precedents_;
};

Judgement loss_of_precision(const Comparison& comparison, const Charge& charge);

}  // namespace jacfuzz
