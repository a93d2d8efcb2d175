#include "report/fingerprint.h"

#include "support/text.h"

namespace jacfuzz {

// Baselines store these, so any change to what is hashed needs a new prefix.
std::string fingerprint(std::string_view target, const Judgement& judgement,
                        std::string_view function) {
  std::string key;
  const auto add = [&key](std::string_view part) { key.append(part).push_back('\0'); };
  add(target);
  add(function.empty() ? judgement.op : function);
  add(name(judgement.verdict));
  // Which modes and orders rounding ruins varies from input to input, so a warning leaves them out.
  if (is_error(judgement.verdict)) {
    add(join(judgement.modes.names(), ","));
    add(std::to_string(judgement.order));
  }
  return "v1-" + to_hex(stable_hash(key)).substr(0, 12);
}

}  // namespace jacfuzz
