// Child processes, which do whatever may crash or hang.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "case/json_text.h"
#include "process/channel.h"
#include "support/deadline.h"

namespace jacfuzz {

std::shared_ptr<void> map_shared(std::size_t bytes);

// Zeroed objects that this process shares with the children that it forks later.
template <class T>
std::shared_ptr<T> make_shared_with_children() {
  static_assert(std::is_trivially_destructible_v<T>);
  return std::static_pointer_cast<T>(map_shared(sizeof(T)));
}

// A child's line to its parent.
struct Outbox {
  int socket;

  void send(const Json& message) const;
  // Ends the child as one that has done its work.
  [[noreturn]] static void finish();
};

// It dies with its parent, and Ctrl-C does not reach it.
class Child {
 public:
  // Forks. The child's stdout goes to stderr, and an exception that leaves `work` is sent as
  // {"error": text}.
  explicit Child(const std::function<void(const Outbox&)>& work) { start(work, -1); }
  // Runs a program from PATH that speaks on its descriptor 3. What it prints is the channel's
  // noise, and what it starts ends with it.
  explicit Child(std::vector<std::string> command);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Returns when one of them has news, after `seconds`, or on a signal.
  static void wait_for_any(std::span<const Child* const> children, double seconds);
  void wait(double seconds) const;

  Channel& channel() { return channel_; }
  // The messages that have arrived. Does not block.
  std::vector<Json> receive();
  // Once the channel has closed.
  void await_end();
  // After `await_end`, which `receive` calls at the end of the messages.
  bool ended() const { return ended_; }
  // How it ended, such as "signal 11 (Segmentation fault)". Empty if it finished its work.
  const std::string& death() const { return death_; }
  // False in a fork of the process that started it.
  bool ours() const;
  // A clock that stands while the child waits for a processor, so that load is not taken for a
  // hang.
  double clock();
  // `receive` still gives what was sent before.
  void kill() const;

 private:
  struct Times {
    double wall = 0;
    double running = 0;
    double queued = 0;
  };

  void start(const std::function<void(const Outbox&)>& work, int noise);
  void reap();

  pid_t parent_ = -1;
  pid_t pid_ = -1;
  int socket_ = -1;
  int noise_ = -1;
  Channel channel_{-1, -1};
  bool ended_ = false;
  std::string death_;
  Times last_{.wall = seconds_now()};
  double clock_ = last_.wall;
};

// Makes this process the parent of its children's orphans, so that their time can be counted.
void adopt_orphans();
// Of this process and of the descendants that have ended and been waited for.
double cpu_seconds_with_children();

}  // namespace jacfuzz
