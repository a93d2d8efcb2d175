// The program's side when a caller lends it a function (docs/protocol.md).
#pragma once

namespace jacfuzz {

// Reads the caller's hello from `in`, does the job that it names, and sends the outcome to `out`.
// Returns the exit code: 0, or 2 if the job could not be done.
int serve_lender(int in, int out);

}  // namespace jacfuzz
