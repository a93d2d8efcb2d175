#include <iostream>
#include <nlohmann/json.hpp>

#include "case/json_text.h"
#include "cli/commands.h"
#include "faults/faults.h"
#include "support/table.h"
#include "support/text.h"

namespace jacfuzz {

int FaultsCommand::run() const {
  Json list = Json::array();
  std::vector<Row> rows{{"fault", "op", "verdict", "modes", "mechanism"}};
  for (const Fault& fault : all_faults()) {
    list.push_back({{"name", fault.name},
                    {"op", fault.op},
                    {"verdict", name(fault.verdict)},
                    {"modes", fault.modes.names()},
                    {"order", fault.order},
                    {"mechanism", fault.mechanism},
                    {"trigger", fault.trigger}});
    rows.push_back({fault.name, fault.op, std::string(name(fault.verdict)),
                    join(fault.modes.names(), ", "), fault.mechanism});
  }
  std::cout << (json ? format_json(list) : format_table(rows, "lllll"));
  return 0;
}

}  // namespace jacfuzz
