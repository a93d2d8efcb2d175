// Columns of plain text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

using Row = std::vector<std::string>;

// `alignments` has an 'l' or an 'r' for each column.
std::string format_table(const std::vector<Row>& rows, std::string_view alignments);

}  // namespace jacfuzz
