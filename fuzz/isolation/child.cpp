#include "isolation/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

namespace jacfuzz {
namespace {

// Not 0, so that an op which calls exit(0) is not taken for the end of the work.
constexpr int finished_status = 97;

[[noreturn]] void fail(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

[[noreturn]] void run_child(pid_t parent, int pipe,
                            const std::function<void(const Outbox&)>& work) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) Outbox::finish();
  // Ctrl-C reaches the whole process group, and must not look like a crash of the target.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const Outbox outbox(pipe);
  try {
    work(outbox);
  } catch (const std::exception& error) {
    outbox.send({{"problem", error.what()}});
  } catch (...) {
    std::terminate();
  }
  Outbox::finish();
}

}  // namespace

std::shared_ptr<void> map_shared(std::size_t bytes) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail("cannot map shared memory");
  return {memory, [bytes](void* mapped) { ::munmap(mapped, bytes); }};
}

void Outbox::send(const Json& message) const {
  const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = ::write(pipe_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      finish();
    }
  }
}

void Outbox::finish() { ::_exit(finished_status); }

Child::Child(const std::function<void(const Outbox&)>& work) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot open a pipe");
  std::fflush(nullptr);
  // An inherited SIG_IGN would discard the child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) {
    ::close(ends[0]);
    run_child(parent, ends[1], work);
  }
  ::close(ends[1]);
  pipe_ = ends[0];
  if (pid_ < 0) {
    ::close(pipe_);
    fail("cannot start a process");
  }
  ::fcntl(pipe_, F_SETFL, O_NONBLOCK);
}

Child::~Child() {
  if (!ended()) reap();
}

void Child::wait_for_any(std::span<Child* const> children, double seconds) {
  std::vector<pollfd> pipes;
  for (const Child* child : children) pipes.push_back({.fd = child->pipe_, .events = POLLIN});
  ::poll(pipes.data(), pipes.size(), static_cast<int>(1000 * seconds));
}

void Child::wait(double seconds) { wait_for_any(std::array{this}, seconds); }

std::vector<Json> Child::receive() {
  std::vector<Json> messages;
  std::array<char, 65536> buffer;
  while (!ended()) {
    const ssize_t count = ::read(pipe_, buffer.data(), buffer.size());
    if (count < 0) break;
    if (count == 0) reap();
    std::string_view fresh(buffer.data(), count);
    for (std::size_t end = fresh.find('\n'); end != std::string_view::npos;
         end = fresh.find('\n')) {
      messages.push_back(Json::parse(unread_.append(fresh, 0, end)));
      unread_.clear();
      fresh.remove_prefix(end + 1);
    }
    unread_ += fresh;
    // A child that writes without pause must not keep the caller from its messages.
    if (messages.size() >= 64) break;
  }
  return messages;
}

double Child::clock() {
  const std::string folder = "/proc/" + std::to_string(pid_);
  std::string status;
  std::getline(std::ifstream(folder + "/stat"), status);
  const bool runnable = status.substr(status.rfind(')') + 1).starts_with(" R");
  Times now{.wall = seconds_now()};
  std::ifstream(folder + "/schedstat") >> now.running >> now.queued;
  // The kernel adds a wait to `queued` only when it is over, and some kernels tell neither time.
  clock_ +=
      runnable && now.running > 0
          ? 1e-9 * (now.running - last_.running)
          : std::max(0.0, now.wall - last_.wall - 1e-9 * std::max(0.0, now.queued - last_.queued));
  last_ = now;
  return clock_;
}

void Child::kill() const {
  if (!ended()) ::kill(pid_, SIGKILL);
}

void Child::reap() {
  // A process that is already exiting keeps its status.
  kill();
  ::close(pipe_);
  pipe_ = -1;
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) {
    death_ =
        "signal " + std::to_string(WTERMSIG(status)) + " (" + ::strsignal(WTERMSIG(status)) + ")";
  } else if (WEXITSTATUS(status) != finished_status) {
    death_ = "exit status " + std::to_string(WEXITSTATUS(status));
  }
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace jacfuzz
