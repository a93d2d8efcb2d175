// Instrumented code calls these at start-up. They let the ops link into a program without
// libFuzzer, whose own definitions otherwise win.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_cov_8bit_counters_init(char* /*first*/, char* /*last*/) {}
[[gnu::weak]] void __sanitizer_cov_pcs_init(const void* /*first*/, const void* /*last*/) {}
}
// NOLINTEND(bugprone-reserved-identifier)
