// Does a caller's jobs, over stdin and stdout.
#include <unistd.h>

#include "cli/commands.h"
#include "jobs/jobs.h"
#include "process/channel.h"

namespace jacfuzz {
namespace {

class Caller final : public Connection {
 public:
  explicit Caller(Channel& channel) : channel_(channel) {}

  Reply exchange(std::string_view requests, std::size_t /*order*/) override {
    Reply reply;
    if (channel_.exchange(requests, reply.text, {}) != Channel::Outcome::ok)
      throw std::runtime_error("the caller has gone");
    return reply;
  }

  bool tell(std::string_view request) override { return channel_.send(request); }

 private:
  Channel& channel_;
};

}  // namespace

int serve_caller(bool many_jobs) {
  Channel channel(STDIN_FILENO, STDOUT_FILENO);
  Caller caller(channel);
  for (std::string greeting; channel.exchange("", greeting, {}) == Channel::Outcome::ok;) {
    if (!run_job(greeting, caller)) return 2;
    if (!many_jobs) return 0;
  }
  return many_jobs ? 0 : 2;
}

}  // namespace jacfuzz
