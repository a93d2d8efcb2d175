// Turns a case's program into engine arrays.
#pragma once

#include "case/case.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

// An input array for each of the case's inputs.
Arrays declare_inputs(Graph& graph, const Case& c);

// The results of one step. Throws BadInput if it does not suit its op.
Arrays trace_step(const Catalogue& catalogue, const Step& step, const Arrays& args);

// The case's results, vmap included, from an array for each of its inputs. The case must outlive
// the graph. Throws BadInput, starting with the step's place such as "program[2]", if a step is
// unknown or does not suit its op.
Arrays trace_case(const Catalogue& catalogue, const Case& c, const Arrays& inputs);

// The dtypes and shapes of the case's results, without data. Throws as trace_case does.
std::vector<Tensor> result_types(const Catalogue& catalogue, const Case& c);

}  // namespace jacfuzz
