// Forked children, which do whatever may crash or hang.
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

namespace jacfuzz {

std::shared_ptr<void> map_shared(std::size_t bytes);

// Zeroed objects that this process shares with the children that it forks later.
template <class T>
std::shared_ptr<T> make_shared_with_children(std::size_t count = 1) {
  static_assert(std::is_trivially_destructible_v<T>);
  return std::static_pointer_cast<T>(map_shared(count * sizeof(T)));
}

// A child's line to its parent.
class Outbox {
 public:
  explicit Outbox(int pipe) : pipe_(pipe) {}
  void send(const Json& message) const;
  // Ends the child as one that has done its work.
  [[noreturn]] static void finish();

 private:
  int pipe_;
};

// A steady clock.
double seconds_now();

// It dies with its parent, ignores SIGINT and SIGTERM, and has its stdout sent to stderr.
class Child {
 public:
  // An exception that leaves `work` is sent as {"problem": text}.
  explicit Child(const std::function<void(const Outbox&)>& work);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Returns when one of them has news, after `seconds`, or on a signal.
  static void wait_for_any(std::span<Child* const> children, double seconds);
  void wait(double seconds);

  // The messages that have arrived. Does not block.
  std::vector<Json> receive();
  // Once `receive` has met the end of the child's messages.
  bool ended() const { return pipe_ < 0; }
  // How it ended, such as "signal 11 (Segmentation fault)". Empty if it finished its work.
  const std::string& death() const { return death_; }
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

  void reap();

  pid_t pid_;
  int pipe_;
  std::string unread_;
  std::string death_;
  Times last_{.wall = seconds_now()};
  double clock_ = last_.wall;
};

}  // namespace jacfuzz
