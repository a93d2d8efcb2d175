// A limit that holds inside a case too, by the clock or by counted work.
#pragma once

namespace jacfuzz {

// A steady clock.
double seconds_now();

// Targets count their calls and elements as the seconds that these usually take. Unlike the clock,
// the total of a thread is the same on every machine.
void count_work(double seconds);
double counted_work();
// The part of it that is spent on the elements inside a function, and so has no fixed overhead.
void count_inner_work(double seconds);
double counted_inner_work();
// A run starts from zero, or earlier runs would change how its sums round.
void forget_counted_work();

// No std::exception, which would pass for a function's own.
struct OutOfTime {};

// While one lives, a black box that is called after its time throws OutOfTime. It replaces any
// earlier one of its thread, which holds again afterwards.
class Deadline {
 public:
  explicit Deadline(double seconds);
  // This one, and all that are made while it lives, go by counted work if `counted` is true.
  Deadline(double seconds, bool counted);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  static bool is_counted();
  static double now();
  // Infinite if there is no deadline.
  static double seconds_left();
  static void check();

 private:
  bool was_counted_;
  double previous_;
};

}  // namespace jacfuzz
