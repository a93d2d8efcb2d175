// A child process that speaks on its file descriptor 3, and dies with its parent.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "target/pipe_channel.h"

namespace jacfuzz {

class ChildProcess {
 public:
  // Looks command[0] up in PATH. Throws BadInput if it cannot be run.
  explicit ChildProcess(std::vector<std::string> command);
  // Kills the child and whatever it has started.
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  Channel& channel() { return channel_; }
  // False in a fork of the process that started the child.
  bool ours() const;
  // Once the channel has closed: such as "was killed by signal 11 (Segmentation fault)".
  std::string cause_of_death();

 private:
  int reap();

  pid_t parent_;
  pid_t pid_ = -1;
  int socket_ = -1;
  int noise_ = -1;
  Channel channel_{-1, -1};
};

}  // namespace jacfuzz
