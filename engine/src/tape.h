// Writing calls to the tape and reading them back.
#pragma once

#include "jacfuzz/op.h"

namespace jacfuzz {

extern const Options no_options;

// Builds the value of an op that has rules, and records it as one call that hides its parts.
Arrays record_call(const Op& op, const Arrays& args, const Options* options = &no_options);

inline Arrays to_arrays(std::span<const Array> list) {
  return {list.data(), list.data() + list.size()};
}

inline Call make_call(const Arrays& args, const Options& options, const Arrays& results = {}) {
  return {args, options.attrs, options.bodies, options.state, results};
}

inline Call make_call(const Graph::Record& record) {
  return make_call(to_arrays(record.args), *record.options, to_arrays(record.results));
}

}  // namespace jacfuzz
