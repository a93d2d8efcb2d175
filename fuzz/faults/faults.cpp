#include "faults/faults.h"

#include "faults/planting.h"

namespace jacfuzz {

const std::vector<Fault>& all_faults() {
  static const std::vector<Fault> all = [] {
    using namespace faults;
    std::vector<Fault> list;
    for (const auto kind : {formula_faults, special_point_faults, kink_faults, overflow_faults,
                            index_faults, dispatch_faults, exception_faults, second_order_faults,
                            batching_faults, combination_faults}) {
      std::ranges::move(kind(), std::back_inserter(list));
    }
    std::ranges::sort(list, {}, &Fault::name);
    return list;
  }();
  return all;
}

const Fault* find_fault(std::string_view name) {
  const auto found = std::ranges::find(all_faults(), name, &Fault::name);
  return found == all_faults().end() ? nullptr : &*found;
}

Catalogue with_fault(const Catalogue& catalogue, const Fault& fault) {
  const Op* sound = catalogue.find(fault.op);
  if (sound == nullptr) {
    throw BadInput("fault \"" + fault.name + "\" needs the op \"" + fault.op + "\"");
  }
  Op op = *sound;
  fault.plant(op);
  return catalogue.with(std::move(op));
}

}  // namespace jacfuzz
