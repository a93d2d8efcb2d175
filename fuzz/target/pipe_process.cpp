#include "target/pipe_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "jacfuzz/tensor.h"

namespace jacfuzz {
namespace {

constexpr int protocol_descriptor = 3;

// Both ends close on exec.
struct Ends {
  Ends() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot connect to a worker");
    }
    parent = ends[0];
    child = ends[1];
  }
  ~Ends() {
    close(parent);
    close(child);
  }
  Ends(const Ends&) = delete;
  Ends& operator=(const Ends&) = delete;

  int parent;
  int child;
};

// Runs between fork and exec, so it must not allocate. Writes errno to `failure` if exec fails.
[[noreturn]] void become(char* const* argv, pid_t parent, int socket, int noise, int failure) {
  // In a group of its own, Ctrl-C cannot kill the child and pass for a crash.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // What a campaign's job ignores, its worker should not.
  signal(SIGINT, SIG_DFL);
  signal(SIGTERM, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Out of the way of the descriptors that are about to be replaced.
  for (int* descriptor : {&socket, &noise, &failure}) {
    *descriptor = fcntl(*descriptor, F_DUPFD_CLOEXEC, protocol_descriptor + 1);
  }
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(noise, STDOUT_FILENO);
  dup2(noise, STDERR_FILENO);
  dup2(socket, protocol_descriptor);
  execvp(argv[0], argv);
  const int error = errno;
  _exit(write(failure, &error, sizeof error) < 0 ? 2 : 1);
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command) : parent_(getpid()) {
  std::vector<char*> argv(command.size() + 1, nullptr);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  Ends socket;
  Ends noise;
  Ends failure;
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (pid_ == 0) become(argv.data(), parent_, socket.child, noise.child, failure.child);

  close(std::exchange(failure.child, -1));
  int error = 0;
  while (read(failure.parent, &error, sizeof error) < 0 && errno == EINTR) {
  }
  if (error != 0) {
    reap();
    throw BadInput("cannot run " + command[0] + ": " + std::strerror(error));
  }
  socket_ = std::exchange(socket.parent, -1);
  noise_ = std::exchange(noise.parent, -1);
  channel_ = Channel(socket_, socket_, noise_);
}

ChildProcess::~ChildProcess() {
  if (ours() && pid_ > 0) reap();
  close(socket_);
  close(noise_);
}

bool ChildProcess::ours() const { return getpid() == parent_; }

std::string ChildProcess::cause_of_death() {
  // An interpreter closes the socket a moment before it exits; give it that moment.
  for (int tries = 0; tries < 200; ++tries) {
    siginfo_t info{};
    if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0) break;
    usleep(10'000);
  }
  const int status = reap();
  if (!WIFSIGNALED(status)) return "exited with status " + std::to_string(WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  return "was killed by signal " + std::to_string(signal) + " (" + strsignal(signal) + ")";
}

int ChildProcess::reap() {
  kill(-pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return status;
}

}  // namespace jacfuzz
