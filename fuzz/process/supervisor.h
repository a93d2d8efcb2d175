// How a case that kills or hangs its process becomes a finding.
//
// The parent notices the death and starts another child. That one judges the case again through a
// guard, so that the oracle can blame an op and a mode and the minimiser can work; a case that was
// merely slow gets its true verdict. If that child dies too, a third reports the case as it is.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "case/limits.h"
#include "oracle/decide/verdict.h"
#include "process/child.h"
#include "support/short_text.h"

namespace jacfuzz {

inline constexpr std::string_view hang_cause = "no answer within the time limit";

// In shared memory: a child's sign of life, its case, and what killed the children before it.
struct Heartbeat {
  std::atomic<std::uint64_t> beats;
  std::atomic<double>
      longest_pause;  // The longest pause between beats, in seconds; 0 for no limit.
  int deaths;         // On the current case.
  Verdict verdict;    // Of the last death.
  ShortText<96> cause;
  std::size_t case_size;                        // 0 between cases.
  std::array<char, max_file_bytes> case_bytes;  // Only the pages that a case fills are touched.

  void begin_case(std::string_view bytes) {
    case_size = bytes.copy(case_bytes.data(), max_file_bytes);
  }
  void end_case() { case_size = deaths = 0; }
  std::optional<Case> unfinished_case() const;
  void beat() { beats.store(beats.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  // The last death as a judgement, which blames an op only if the case has no other.
  Judgement judgement(const Case& c) const;
};

// Runs a child, kills it once its beats have stopped, and records how it died.
class Supervisor {
 public:
  using Work = std::function<void(const Outbox&)>;

  Supervisor(Heartbeat& heartbeat, const Work& work);
  // The child's messages so far. To be called several times a second, until it has ended.
  std::vector<Json> attend();
  const Child& child() const { return child_; }

 private:
  Heartbeat& heartbeat_;
  std::uint64_t beats_;
  double last_beat_ = seconds_now();
  bool hung_ = false;
  Child child_;
};

// Attends to one child to its end, and returns whether it has lived that long. Throws BadInput if
// the work does.
bool supervise(Heartbeat& heartbeat, const Supervisor::Work& work,
               const std::function<void(Json&)>& on_message);

}  // namespace jacfuzz
