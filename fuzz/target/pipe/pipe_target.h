// A target that forwards every query to an adapter, whichever side started the other.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "target/pipe/messages.h"
#include "target/target.h"

namespace jacfuzz {

class Connection {
 public:
  struct Reply {
    Status status = Status::ok;
    std::string text;  // The adapter's line, or why there is none.
  };

  virtual ~Connection() = default;
  // Makes sure that an adapter is listening. True if it has seen no earlier request.
  virtual bool prepare() { return false; }
  // `order` is that of the derivative that is asked for, with which the time to trace it grows.
  virtual Reply exchange(std::string_view requests, std::size_t order) = 0;
  // Sends a request that takes no answer. False if the adapter has gone.
  virtual bool tell(std::string_view /*request*/) { return true; }
  virtual void restart(bool unoptimised) { tell(restart_request(unoptimised)); }
  // Null unless the adapter is in this process.
  virtual FlatNumbers* flat_numbers() { return nullptr; }
};

std::unique_ptr<Target> make_pipe_target(Hello hello, std::shared_ptr<Connection> connection);

}  // namespace jacfuzz
