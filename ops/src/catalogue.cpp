#include "jacfuzz/catalogue.h"

#include "families.h"

namespace jacfuzz {

const Catalogue& builtin_catalogue() {
  static const Catalogue catalogue = [] {
    Catalogue all;
    add_arithmetic(all);
    return all;
  }();
  return catalogue;
}

}  // namespace jacfuzz
