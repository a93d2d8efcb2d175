#include "process/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

constexpr int protocol_descriptor = 3;

// The parent's end comes first.
std::array<int, 2> connected_ends() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot open a socket");
  return ends;
}

[[noreturn]] void become(std::vector<std::string>& command, int socket, int noise) {
  ::setpgid(0, 0);
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  // Out of the way of the descriptors that are about to be replaced.
  for (int* descriptor : {&socket, &noise})
    *descriptor = ::fcntl(*descriptor, F_DUPFD_CLOEXEC, protocol_descriptor + 1);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(noise, STDOUT_FILENO);
  ::dup2(noise, STDERR_FILENO);
  ::dup2(socket, protocol_descriptor);
  std::vector<char*> argv(command.size() + 1, nullptr);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  ::execvp(argv[0], argv.data());
  std::fprintf(stderr, "cannot run it: %s\n", std::strerror(errno));
  ::_exit(127);
}

[[noreturn]] void run_child(pid_t parent, const Outbox& outbox,
                            const std::function<void(const Outbox&)>& work) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) Outbox::finish();
  // Ctrl-C reaches the whole process group, and must not look like a crash of the target.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    work(outbox);
  } catch (const std::exception& error) {
    outbox.send({{"error", error.what()}});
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
  if (!Channel(-1, socket).send(json_line(message))) finish();
}

void Outbox::finish() { ::_exit(finished_status); }

Child::Child(std::vector<std::string> command) {
  adopt_orphans();
  const std::array noise = connected_ends();
  start([&](const Outbox& outbox) { become(command, outbox.socket, noise[1]); }, noise[0]);
  ::close(noise[1]);
}

void Child::start(const std::function<void(const Outbox&)>& work, int noise) {
  const auto [ours, theirs] = connected_ends();
  std::fflush(nullptr);
  // An inherited SIG_IGN would discard the child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
  parent_ = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) {
    ::close(ours);
    run_child(parent_, {theirs}, work);
  }
  ::close(theirs);
  if (pid_ < 0) {
    ::close(ours);
    fail("cannot start a process");
  }
  socket_ = ours;
  noise_ = noise;
  channel_ = Channel(ours, ours, noise);
}

Child::~Child() {
  if (!ended_ && ours()) reap();
  ::close(socket_);
  if (noise_ >= 0) ::close(noise_);
}

bool Child::ours() const { return ::getpid() == parent_; }

void Child::wait_for_any(std::span<const Child* const> children, double seconds) {
  std::vector<pollfd> sockets;
  for (const Child* child : children) sockets.push_back({.fd = child->socket_, .events = POLLIN});
  ::poll(sockets.data(), sockets.size(), static_cast<int>(1000 * seconds));
}

void Child::wait(double seconds) const { wait_for_any(std::array{this}, seconds); }

std::vector<Json> Child::receive() {
  std::vector<std::string> lines;
  if (!ended_ && !channel_.take_arrived(lines)) await_end();
  std::vector<Json> messages;
  messages.reserve(lines.size());
  for (const std::string& line : lines) messages.push_back(Json::parse(line));
  return messages;
}

void Child::await_end() {
  // An interpreter closes the socket a moment before it exits.
  for (int tries = 0; noise_ >= 0 && tries < 200; ++tries) {
    siginfo_t info{};
    if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0) break;
    ::usleep(10'000);
  }
  reap();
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
  ::kill(-pid_, SIGKILL);
  ended_ = true;
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  while (::waitpid(-pid_, nullptr, 0) > 0) continue;
  if (WIFSIGNALED(status)) {
    death_ =
        "signal " + std::to_string(WTERMSIG(status)) + " (" + ::strsignal(WTERMSIG(status)) + ")";
  } else if (WEXITSTATUS(status) != finished_status) {
    death_ = "exit status " + std::to_string(WEXITSTATUS(status));
  }
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

double cpu_seconds_with_children() {
  double seconds = 0;
  for (const int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    ::getrusage(who, &usage);
    seconds += static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
               1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
  }
  return seconds;
}

}  // namespace jacfuzz
