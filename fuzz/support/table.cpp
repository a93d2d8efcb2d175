#include "support/table.h"

#include <algorithm>

namespace jacfuzz {

std::string format_table(const std::vector<Row>& rows, std::string_view alignments) {
  // One long name must not push every other row off the screen.
  constexpr std::size_t max_width = 48;
  std::vector<std::size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], max_width);
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - std::min(row[i].size(), widths[i]), ' ');
      text += (alignments[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace jacfuzz
