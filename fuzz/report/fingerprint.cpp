#include "report/fingerprint.h"

#include <charconv>

#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr std::size_t scheme_length = 3;
constexpr std::size_t symptom_length = 12;
constexpr std::size_t kinds_length = 2;

bool has_kinds(std::string_view fingerprint) {
  return fingerprint.starts_with("v2-") &&
         fingerprint.size() == scheme_length + symptom_length + kinds_length;
}

unsigned kinds_in(std::string_view fingerprint) {
  unsigned kinds = 0;
  if (has_kinds(fingerprint))
    std::from_chars(fingerprint.data() + scheme_length + symptom_length,
                    fingerprint.data() + fingerprint.size(), kinds, 16);
  return kinds;
}

}  // namespace

// Baselines store these, so any change to what is hashed needs a new scheme.
std::string symptom(std::string_view target, const Judgement& judgement,
                    const UserFunction& function) {
  std::string key;
  const auto add = [&key](std::string_view part) { key.append(part).push_back('\0'); };
  add(target);
  add(function.name.empty() ? judgement.op : function.name);
  add(name(judgement.verdict));
  // Which modes and orders rounding ruins varies from input to input, so a warning leaves them out.
  if (is_error(judgement)) {
    add(join(judgement.modes.names(), ","));
    add(std::to_string(judgement.order));
  }
  if (judgement.flaky) add("flaky");
  if (judgement.reference_at_fault) add("reference");
  if (!function.identity.empty()) add(function.identity);
  if (!function.origin.empty()) add(function.origin);
  return to_hex(stable_hash(key)).substr(0, symptom_length);
}

std::string fingerprint(std::string_view target, const Judgement& judgement, Triggers triggers,
                        const UserFunction& function) {
  const std::string kinds = to_hex(is_error(judgement) ? triggers.kinds() : 0);
  return "v2-" + symptom(target, judgement, function) + kinds.substr(kinds.size() - kinds_length);
}

std::string_view symptom_in(std::string_view fingerprint) {
  if (has_kinds(fingerprint)) return fingerprint.substr(scheme_length, symptom_length);
  return fingerprint.starts_with("v1-") ? fingerprint.substr(scheme_length) : fingerprint;
}

bool covers(std::string_view known, std::string_view found) {
  return symptom_in(known) == symptom_in(found) &&
         (kinds_in(known) == 0 || !has_kinds(found) || (kinds_in(known) & kinds_in(found)) != 0);
}

}  // namespace jacfuzz
