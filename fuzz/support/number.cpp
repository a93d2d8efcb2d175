#include "support/number.h"

#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>

namespace jacfuzz {

std::size_t read_number(std::string_view text, double& value) {
  static auto* const plain = ::newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789.eE+-")));
  char* end = nullptr;
  errno = 0;
  const double read = ::strtod_l(digits.c_str(), &end, plain);
  if (end == digits.c_str() || (errno == ERANGE && (read == 0 || std::isinf(read)))) return 0;
  value = read;
  return end - digits.c_str();
}

}  // namespace jacfuzz
