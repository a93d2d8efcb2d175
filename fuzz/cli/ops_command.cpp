#include <iostream>
#include <nlohmann/json.hpp>

#include "case/json_text.h"
#include "cli/commands.h"
#include "support/table.h"
#include "support/text.h"

namespace jacfuzz {

int OpsCommand::run(const Catalogue& catalogue) const {
  Json list = Json::array();
  std::vector<Row> rows{{"op", "family", "arguments; attributes"}};
  for (const OpInfo& info : offered_ops(*target.open(catalogue), catalogue)) {
    if (!info.signatures.empty()) {
      list.push_back(
          {{"name", info.name}, {"family", info.family}, {"signatures", info.signatures}});
      for (const std::string& signature : info.signatures)
        rows.push_back({info.name, info.family, signature});
      continue;
    }
    const Op& op = *catalogue.find(info.name);
    list.push_back(
        {{"name", op.name}, {"family", info.family}, {"args", op.args}, {"attrs", op.attrs}});
    rows.push_back({op.name, info.family,
                    join(op.args, ", ") + (op.attrs.empty() ? "" : "; " + join(op.attrs, ", "))});
  }
  std::cout << (json ? format_json(list) : format_table(rows, "lll"));
  return 0;
}

}  // namespace jacfuzz
