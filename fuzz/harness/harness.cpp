// A plain libFuzzer target, for services that run one and take only a crash for a finding.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "case/case_bytes.h"
#include "case/json_text.h"
#include "faults/faults.h"
#include "generate/catalogue_generator.h"
#include "generate/target_generator.h"
#include "jacfuzz/catalogue.h"
#include "minimise/triggers.h"
#include "process/child.h"
#include "report/fingerprint.h"
#include "report/folder.h"
#include "report/terminal.h"
#include "search/guidance.h"
#include "support/text.h"
#include "target/engine/engine_target.h"

// A family of ops, or "programs". Each program defines its own.
extern const char* jacfuzz_harness_scope;

namespace jacfuzz {
namespace {

constexpr int thorough_one_in = 128;
// Well within a service's time limit for one input.
constexpr double minimising_seconds = 3;
constexpr int mutation_tries = 200;

[[gnu::used, gnu::section("__libfuzzer_extra_counters"), gnu::aligned(64)]]
std::uint8_t feature_counters[feature_count];

// libFuzzer owns the command line, and does not quote it for the children that it starts.
std::string setting(const char* variable, const char* fallback = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::unique_ptr<Target> open_target() {
  const std::string name = setting("JACFUZZ_FAULT");
  if (name.empty()) return make_engine_target(builtin_catalogue());
  const Fault* fault = find_fault(name);
  if (fault == nullptr) throw BadInput("JACFUZZ_FAULT: unknown fault " + in_quotes(name));
  return make_engine_target(with_fault(builtin_catalogue(), *fault), name);
}

class Harness {
 public:
  explicit Harness(std::string_view scope) : programs_(scope == "programs") {
    for (const Catalogue::Entry& entry : builtin_catalogue().entries()) {
      if (programs_ || entry.family == scope) ops_.push_back(entry.op->name);
    }
    if (ops_.empty()) throw BadInput("no op is in the family " + in_quotes(scope));
    GeneratorOptions options{.ops = ops_};
    // Ops that give bools have a derivative to check only once something selects by them.
    if (std::ranges::count(ops_, "where") == 0) options.ops.emplace_back("where");
    generator_ = make_catalogue_generator(builtin_catalogue(), std::move(options));
    const std::string baseline = setting("JACFUZZ_BASELINE");
    if (!baseline.empty()) policy_.baseline = read_baseline(baseline);
  }

  // Returns the size of the input that it wrote to `out`, or 0 if none fits.
  std::size_t mutate(std::string_view first, std::string_view second, std::span<std::uint8_t> out,
                     unsigned seed) {
    Random random(seed);
    const Parent a = [&] { return read(first); };
    const Parent b = [&] { return read(second); };
    for (int tries = 0; tries < mutation_tries; ++tries) {
      const Case c = breed(*generator_, random, a, b);
      if (!in_scope(c)) continue;
      const std::string bytes = encode_case(c);
      if (bytes.size() > out.size()) continue;
      return bytes.copy(reinterpret_cast<char*>(out.data()), out.size());
    }
    return 0;
  }

  // Returns whether the input may join the corpus. Aborts on an error.
  bool test(std::string_view input) {
    const std::optional<Case> c = read(input);
    if (!c) return false;
    // Chosen by the input alone, so that every crash reproduces.
    const bool thorough = stable_hash(input) % thorough_one_in == 0;
    try {
      Judgement judgement = diagnose(*target_, *c, {.screens = !thorough});
      if (is_error(judgement) && !thorough) judgement = diagnose(*target_, *c);
      if (is_error(judgement) && fails({*c, judgement})) report_and_abort({*c, judgement});
      mark_features(*c, judgement, feature_counters);
      return judgement.verdict != Verdict::unsupported;
    } catch (const BadInput&) {
      return false;
    }
  }

 private:
  bool in_scope(const Case& c) const {
    if (programs_) return c.program.size() >= 2;
    const std::vector<std::string> named = c.ops();
    return std::ranges::find_first_of(named, ops_) != named.end();
  }

  std::optional<Case> read(std::string_view bytes) const {
    std::optional<Case> c = decode_case_unchecked(bytes);
    if (c && !generator_->admits(*c)) c.reset();
    return c;
  }

  Triggers triggers_of(const Finding& finding) const {
    const auto calls_of = [this](const std::string& op) {
      return make_calls_of(*target_, builtin_catalogue(), op);
    };
    return find_triggers(*target_, finding, {.calls_of = calls_of});
  }

  bool fails(const Finding& finding) const {
    return is_error(finding.judgement) &&
           (policy_.baseline.entries.empty() ||
            policy_.baseline.find(fingerprint(target_->info().name, finding.judgement,
                                              triggers_of(finding))) == nullptr);
  }

  // Returns only if the finding turns out to be in the baseline once it is small.
  void report_and_abort(Finding finding) {
    const auto stop = [end = seconds_now() + minimising_seconds] { return seconds_now() > end; };
    finding = minimise(*target_, std::move(finding), {.stop = stop});
    if (!fails(finding)) return;
    Report report = make_report(*target_, finding.c, finding.judgement,
                                {.hits = {{"harness", 1}}, .triggers = triggers_of(finding)});
    try {
      report.path =
          save_report(setting("JACFUZZ_REPORTS", "jacfuzz-out/reports"), report).report.path;
    } catch (const std::exception& error) {
      std::cerr << "jacfuzz: " << printable(error.what()) << '\n' << format_json(report.json());
    }
    std::cerr << describe(report);
    std::abort();
  }

  bool programs_;
  std::vector<std::string> ops_;
  std::unique_ptr<Target> target_ = open_target();
  std::unique_ptr<Generator> generator_;
  Policy policy_;
};

Harness& harness() {
  static Harness instance(jacfuzz_harness_scope);
  return instance;
}

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace
}  // namespace jacfuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  try {
    jacfuzz::harness();
  } catch (const std::exception& error) {
    std::cerr << "jacfuzz: " << jacfuzz::printable(error.what()) << '\n';
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return jacfuzz::harness().test(jacfuzz::view(data, size)) ? 0 : -1;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t capacity, unsigned seed) {
  return jacfuzz::harness().mutate(jacfuzz::view(data, size), {}, {data, capacity}, seed);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second,
                                                 std::size_t second_size, std::uint8_t* out,
                                                 std::size_t capacity, unsigned seed) {
  return jacfuzz::harness().mutate(jacfuzz::view(first, first_size),
                                   jacfuzz::view(second, second_size), {out, capacity}, seed);
}
