#include "process/supervisor.h"

#include <nlohmann/json.hpp>

#include "case/case_bytes.h"

namespace jacfuzz {
namespace {

// A child asks to be watched once it is ready.
Heartbeat& unwatched(Heartbeat& heartbeat) {
  heartbeat.longest_pause = 0;
  return heartbeat;
}

}  // namespace

std::optional<Case> Heartbeat::unfinished_case() const {
  return decode_case_unchecked({case_bytes.data(), case_size});
}

Judgement Heartbeat::judgement(const Case& c) const {
  const std::vector<std::string> ops = c.ops();
  return {
      .verdict = verdict, .op = ops.size() == 1 ? ops[0] : "", .detail = std::string(cause.view())};
}

Supervisor::Supervisor(Heartbeat& heartbeat, const Work& work)
    : heartbeat_(unwatched(heartbeat)), beats_(heartbeat.beats), child_(work) {}

std::vector<Json> Supervisor::attend() {
  std::vector<Json> messages = child_.receive();
  const double longest_pause = heartbeat_.longest_pause;
  if (child_.ended()) {
    if (child_.death().empty()) return messages;
    ++heartbeat_.deaths;
    heartbeat_.verdict = hung_ ? Verdict::timeout : Verdict::crash;
    heartbeat_.cause = hung_ ? hang_cause : child_.death();
  } else if (const std::uint64_t beats = heartbeat_.beats; beats != beats_ || longest_pause == 0) {
    beats_ = beats;
    last_beat_ = child_.clock();
  } else if (child_.clock() - last_beat_ > longest_pause) {
    hung_ = true;
    child_.kill();
  }
  return messages;
}

bool supervise(Heartbeat& heartbeat, const Supervisor::Work& work,
               const std::function<void(Json&)>& on_message) {
  Supervisor supervisor(heartbeat, work);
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
