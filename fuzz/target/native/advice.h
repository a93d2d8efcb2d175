// Says where a hand-written Jacobian is wrong in its author's terms, and what the mistake may be.
#pragma once

#include "target/native/chart.h"
#include "target/target.h"

namespace jacfuzz {

// `results` are as measured. If `in_blocks`, columns count within their block.
std::string advice_on_a_jacobian(const BlackBox& f, const Chart& chart, const Tensors& results,
                                 bool in_blocks, const WrongEntry& entry);

}  // namespace jacfuzz
