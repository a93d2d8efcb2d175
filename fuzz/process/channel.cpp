#include "process/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int poll_milliseconds = 100;
constexpr std::size_t chunk_bytes = 1 << 16;
constexpr std::size_t noise_tail_bytes = 2000;

bool worth_retrying() { return errno == EINTR || errno == EAGAIN; }

}  // namespace

Channel::Outcome Channel::exchange(std::string_view text, std::string& line,
                                   const Patience& longest_pause) {
  noise_tail_.clear();
  return transfer(text, &line, longest_pause);
}

bool Channel::send(std::string_view text) { return transfer(text, nullptr, {}) == Outcome::ok; }

bool Channel::take_arrived(std::vector<std::string>& lines) {
  for (pollfd arrived{in_, POLLIN, 0}; lines.empty() && poll(&arrived, 1, 0) > 0;) {
    if (!read_some()) return false;
    for (std::string line; take_line(line);) lines.push_back(line);
  }
  return true;
}

const std::string& Channel::noise() {
  pollfd printed{noise_, POLLIN, 0};
  if (poll(&printed, 1, 0) > 0) read_noise();
  return noise_tail_;
}

Channel::Outcome Channel::transfer(std::string_view text, std::string* line,
                                   const Patience& longest_pause) {
  double last = seconds_now();
  double waited = 0;
  if (!text.empty() && !write_some(text)) return Outcome::closed;
  while (!text.empty() || (line != nullptr && !take_line(*line))) {
    if (longest_pause.stop && longest_pause.stop()) return Outcome::stopped;
    if (waited > longest_pause.seconds) return Outcome::timed_out;
    std::array<pollfd, 3> watched{
        {{in_, POLLIN, 0}, {text.empty() ? -1 : out_, POLLOUT, 0}, {noise_, POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), poll_milliseconds) < 0 && !worth_retrying()) {
      return Outcome::closed;
    }
    if (watched[2].revents != 0) read_noise();
    if (watched[0].revents != 0 && !read_some()) return Outcome::closed;
    if (watched[1].revents != 0 && !write_some(text)) return Outcome::closed;
    // A longer gap means that this process was suspended, which is not the other one's fault.
    const double now = seconds_now();
    waited += std::min(1.0, now - last);
    last = now;
  }
  return Outcome::ok;
}

bool Channel::write_some(std::string_view& text) const {
  // A socket can be written without SIGPIPE and without blocking.
  ssize_t count = ::send(out_, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (count < 0 && errno == ENOTSOCK) count = write(out_, text.data(), text.size());
  if (count < 0) return worth_retrying();
  text.remove_prefix(count);
  return true;
}

bool Channel::read_some() {
  std::array<char, chunk_bytes> chunk;  // NOLINT(*-member-init): read() fills it.
  const ssize_t count = read(in_, chunk.data(), chunk.size());
  if (count < 0) return worth_retrying();
  received_.append(chunk.data(), count);
  return count > 0;
}

bool Channel::take_line(std::string& line) {
  const std::size_t end = received_.find('\n', searched_);
  if (end == std::string::npos) {
    searched_ = received_.size();
    return false;
  }
  line.assign(received_, 0, end);
  received_.erase(0, end + 1);
  searched_ = 0;
  return true;
}

void Channel::read_noise() {
  std::array<char, chunk_bytes> chunk;  // NOLINT(*-member-init): read() fills it.
  const ssize_t count = read(noise_, chunk.data(), chunk.size());
  if (count <= 0) {
    if (count == 0 || !worth_retrying()) noise_ = -1;
    return;
  }
  noise_tail_.append(chunk.data(), count);
  if (noise_tail_.size() > noise_tail_bytes) {
    noise_tail_.erase(0, noise_tail_.size() - noise_tail_bytes);
  }
}

}  // namespace jacfuzz
