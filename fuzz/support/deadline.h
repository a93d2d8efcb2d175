// A limit on the clock that holds inside a case too.
#pragma once

namespace jacfuzz {

// A steady clock.
double seconds_now();

// No std::exception, which would pass for a function's own.
struct OutOfTime {};

// While one lives, a black box that is called after its time throws OutOfTime. It replaces any
// earlier one of its thread, which holds again afterwards.
class Deadline {
 public:
  explicit Deadline(double seconds);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  // Infinite if there is no deadline.
  static double seconds_left();
  static void check();

 private:
  double previous_;
};

}  // namespace jacfuzz
