// How a case that kills or hangs its process becomes a finding.
//
// The parent notices the death and starts another child. That one judges the case again through a
// guard, so that the oracle can blame an op and a mode and the minimiser can work; a case that was
// merely slow gets its true verdict. If that child dies too, a third reports the case as it is.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "isolation/child.h"
#include "oracle/verdict.h"
#include "session/ledger.h"

namespace jacfuzz {

// In shared memory: a child's sign of life, and what killed the children before it.
struct Vitals {
  std::atomic<std::uint64_t> beats;
  std::atomic<double> patience;  // The longest pause between beats, in seconds; 0 for no limit.
  int deaths;                    // On the current case.
  Verdict verdict;               // Of the last death.
  ShortText<96> cause;

  void beat() { beats.store(beats.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  // The last death as a judgement, which blames an op only if the case has no other.
  Judgement judgement(const Case& c) const;
};

// The parent's side: kills a child whose beats have stopped, and records how it died.
class Watchdog {
 public:
  explicit Watchdog(Vitals& vitals);
  void watch(Child& child);
  void record_death(const Child& child);

 private:
  Vitals* vitals_;
  std::uint64_t beats_;
  double last_beat_;
  bool fired_ = false;
};

// Tries each call in a throwaway process before making it, and answers Status::crashed or
// Status::timed_out in its place if that process dies or takes more than `timeout` seconds.
std::unique_ptr<Target> make_guarded_target(Target& target, double timeout, Vitals& vitals);

}  // namespace jacfuzz
