#!/bin/bash
# Builds every harness into $OUT, with the service's $CXX, $CXXFLAGS and $LIB_FUZZING_ENGINE.
set -euo pipefail

# CMake reads the first two itself. The flags bring their own optimisation and coverage.
cmake -S "$SRC/jacfuzz" -B "$WORK/build" -G Ninja -DCMAKE_BUILD_TYPE=None \
  -DJACFUZZ_BUILD_CLI=OFF -DJACFUZZ_BUILD_TESTS=OFF -DJACFUZZ_COVERAGE=OFF \
  -DJACFUZZ_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" \
  -DCMAKE_BUILD_RPATH="\$ORIGIN/lib" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags
cmake --build "$WORK/build" --target harnesses

# The harnesses run in another image, which lacks these.
mkdir -p "$OUT/lib"
ldd "$WORK/build/harnesses/fuzz_programs" | awk '/mpfr|gmp/ { print $3 }' | xargs cp -t "$OUT/lib"

for harness in "$WORK"/build/harnesses/fuzz_*; do
  cp "$harness" "$OUT/"
  # Without a corpus, libFuzzer would stop at 4096 bytes, which leaves out the larger tensors.
  printf '[libfuzzer]\nmax_len = 65536\n' >"$OUT/${harness##*/}.options"
done
