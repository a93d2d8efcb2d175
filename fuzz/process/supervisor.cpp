#include "process/supervisor.h"

#include <nlohmann/json.hpp>

#include "case/case_bytes.h"

namespace jacfuzz {
namespace {

// A child asks to be watched once it is ready.
Vitals& unwatched(Vitals& vitals) {
  vitals.patience = 0;
  return vitals;
}

}  // namespace

std::optional<Case> Vitals::unfinished_case() const {
  return decode_case_unchecked({case_bytes.data(), case_size});
}

Judgement Vitals::judgement(const Case& c) const {
  const std::vector<std::string> ops = c.ops();
  return {
      .verdict = verdict, .op = ops.size() == 1 ? ops[0] : "", .detail = std::string(cause.view())};
}

Supervisor::Supervisor(Vitals& vitals, const Work& work)
    : vitals_(unwatched(vitals)), beats_(vitals.beats), child_(work) {}

std::vector<Json> Supervisor::attend() {
  std::vector<Json> messages = child_.receive();
  const double patience = vitals_.patience;
  if (child_.ended()) {
    if (child_.death().empty()) return messages;
    ++vitals_.deaths;
    vitals_.verdict = hung_ ? Verdict::timeout : Verdict::crash;
    vitals_.cause = hung_ ? hang_cause : child_.death();
  } else if (const std::uint64_t beats = vitals_.beats; beats != beats_ || patience == 0) {
    beats_ = beats;
    last_beat_ = child_.clock();
  } else if (child_.clock() - last_beat_ > patience) {
    hung_ = true;
    child_.kill();
  }
  return messages;
}

bool supervise(Vitals& vitals, const Supervisor::Work& work,
               const std::function<void(Json&)>& on_message) {
  Supervisor supervisor(vitals, work);
  while (!supervisor.child().ended()) {
    supervisor.child().wait(0.05);
    for (Json& message : supervisor.attend()) {
      if (message.contains("error")) throw BadInput(message["error"].get<std::string>());
      on_message(message);
    }
  }
  return supervisor.child().death().empty();
}

}  // namespace jacfuzz
