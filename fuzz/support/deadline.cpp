#include "support/deadline.h"

#include <chrono>
#include <cmath>
#include <utility>

namespace jacfuzz {
namespace {

thread_local double deadline = INFINITY;
thread_local double work = 0;
thread_local double inner_work = 0;
thread_local bool goes_by_work = false;

}  // namespace

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void count_work(double seconds) { work += seconds; }
double counted_work() { return work; }
void forget_counted_work() { work = inner_work = 0; }

void count_inner_work(double seconds) {
  count_work(seconds);
  inner_work += seconds;
}
double counted_inner_work() { return inner_work; }

Deadline::Deadline(double seconds) : Deadline(seconds, goes_by_work) {}

Deadline::Deadline(double seconds, bool counted)
    : was_counted_(std::exchange(goes_by_work, counted)),
      previous_(std::exchange(deadline, now() + seconds)) {}

Deadline::~Deadline() {
  deadline = previous_;
  goes_by_work = was_counted_;
}

bool Deadline::is_counted() { return goes_by_work; }
double Deadline::now() { return goes_by_work ? work : seconds_now(); }
double Deadline::seconds_left() { return std::isinf(deadline) ? deadline : deadline - now(); }

void Deadline::check() {
  if (seconds_left() <= 0) throw OutOfTime();
}

}  // namespace jacfuzz
