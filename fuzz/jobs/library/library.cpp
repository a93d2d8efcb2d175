// The C interface through which a caller has a job done in its own process (docs/protocol.md).
//
// The job runs on a stack of its own, and is suspended at each request. The caller thus keeps its
// loop, and its exceptions never have to pass through the oracle.
#include <ucontext.h>

#include <cfenv>
#include <clocale>
#include <utility>

#include "jobs/jobs.h"

namespace jacfuzz {
namespace {

constexpr std::size_t stack_bytes = 8 << 20;
constexpr std::size_t most_kept_bytes = 1 << 20;

class Job final : public Connection {
 public:
  explicit Job(const char* greeting) : greeting_(greeting) {
    getcontext(&own_);
    own_.uc_stack = {.ss_sp = stack_.get(), .ss_size = stack_bytes};
    own_.uc_link = &callers_;
    makecontext(&own_, [] { resumed->run(); }, 0);
  }

  // Gives the next requests. Without an answer, the job ends as if its caller had gone.
  const std::string& resume(const char* answer, std::span<const double> numbers) {
    // The caller's locale may have a decimal comma.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    answer_ = answer;
    numbers_.received = numbers;
    numbers_.sent.clear();
    message_.clear();
    if (message_.capacity() > most_kept_bytes) {
      numbers_.sent.shrink_to_fit();
      message_.shrink_to_fit();
    }
    resumed = this;
    const locale_t callers = uselocale(plain);
    if (!is_done_) swapcontext(&callers_, &own_);
    uselocale(callers);
    message_.append(sizeof(double) - message_.size() % sizeof(double), '\0');
    return message_.append(reinterpret_cast<const char*>(numbers_.sent.data()),
                           sizeof(double) * numbers_.sent.size());
  }

  Reply exchange(std::string_view requests, std::size_t /*order*/) override {
    if (answer_ != nullptr) {
      message_ += requests;
      swapcontext(&own_, &callers_);
    }
    if (answer_ == nullptr) throw std::runtime_error("the caller has gone");
    return {.text = answer_};
  }

  bool tell(std::string_view request) override {
    message_ += request;
    return true;
  }

  FlatNumbers* flat_numbers() override { return &numbers_; }

 private:
  void run() noexcept {
    // A framework may have the processor flush tiny numbers to zero.
    std::fesetenv(FE_DFL_ENV);
    run_job(std::move(greeting_), *this);
    is_done_ = true;
  }

  inline static thread_local Job* resumed = nullptr;

  std::string greeting_;
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would write to every page.
  std::unique_ptr<char[]> stack_ = std::make_unique_for_overwrite<char[]>(stack_bytes);
  ucontext_t own_{};
  ucontext_t callers_{};
  const char* answer_ = nullptr;
  FlatNumbers numbers_;
  std::string message_;
  bool is_done_ = false;
};

}  // namespace
}  // namespace jacfuzz

extern "C" {

void* jacfuzz_open(const char* hello) { return new jacfuzz::Job(hello); }

std::size_t jacfuzz_next(void* job, const char* answer, const double* numbers, unsigned count,
                         const char** message) {
  const std::string& next = static_cast<jacfuzz::Job*>(job)->resume(answer, {numbers, count});
  *message = next.data();
  return next.size();
}

void jacfuzz_close(void* job) {
  const std::unique_ptr<jacfuzz::Job> owned(static_cast<jacfuzz::Job*>(job));
  owned->resume(nullptr, {});
}
}
