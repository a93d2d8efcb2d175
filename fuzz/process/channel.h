// Lines of text to and from another process.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

// Does not own its file descriptors.
class Channel {
 public:
  enum class Outcome : std::uint8_t { ok, closed, timed_out, stopped };

  struct Patience {
    double seconds = std::numeric_limits<double>::infinity();
    // If set, it is asked several times a second, and ends the wait when true.
    std::function<bool()> stop;
  };

  // `noise`, unless negative, is what the other process prints. It is drained during every wait,
  // so that printing never blocks.
  Channel(int in, int out, int noise = -1) : in_(in), out_(out), noise_(noise) {}

  // Sends `text`, which holds whole lines or nothing, and waits for one line in return.
  Outcome exchange(std::string_view text, std::string& line, const Patience& longest_pause);
  // False if the other end has gone.
  bool send(std::string_view text);
  // Adds some of the lines that have come, without waiting. False once no more will.
  bool take_arrived(std::vector<std::string>& lines);
  // The end of what was printed since the last exchange began.
  const std::string& noise();

 private:
  Outcome transfer(std::string_view text, std::string* line, const Patience& longest_pause);
  bool write_some(std::string_view& text) const;
  bool read_some();
  bool take_line(std::string& line);
  void read_noise();

  int in_;
  int out_;
  int noise_;
  std::string received_;
  std::size_t searched_ = 0;  // No newline lies before this place in received_.
  std::string noise_tail_;
};

}  // namespace jacfuzz
