#include "support/deadline.h"

#include <chrono>
#include <cmath>
#include <utility>

namespace jacfuzz {
namespace {

thread_local double deadline = INFINITY;

}  // namespace

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Deadline::Deadline(double seconds) : previous_(std::exchange(deadline, seconds_now() + seconds)) {}

Deadline::~Deadline() { deadline = previous_; }

double Deadline::seconds_left() {
  return std::isinf(deadline) ? deadline : deadline - seconds_now();
}

void Deadline::check() {
  if (seconds_left() <= 0) throw OutOfTime();
}

}  // namespace jacfuzz
