// Generates single ops and programs from a catalogue.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

struct GeneratorOptions {
  std::vector<std::string> ops;  // Empty for the whole catalogue.
  int max_order = jacfuzz::max_order;
  bool layouts = false;  // Varies memory layouts.
};

// The catalogue must outlive the generator. Throws BadInput for an op that it lacks.
std::unique_ptr<Generator> make_catalogue_generator(const Catalogue& catalogue,
                                                    GeneratorOptions options);

}  // namespace jacfuzz
