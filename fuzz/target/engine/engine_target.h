// The built-in AD engine as a target.
#pragma once

#include <memory>
#include <string>

#include "jacfuzz/op.h"
#include "target/target.h"

namespace jacfuzz {

// `fault` is only the label of a fault that is already planted in `catalogue`.
std::unique_ptr<Target> make_engine_target(Catalogue catalogue, std::string fault = "");

}  // namespace jacfuzz
