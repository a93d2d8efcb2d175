// Instrumented code calls this at start-up. It lets the ops link into a program without
// libFuzzer, whose own definition otherwise wins.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_cov_8bit_counters_init(char* /*first*/, char* /*last*/) {}
}
// NOLINTEND(bugprone-reserved-identifier)
