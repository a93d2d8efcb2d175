// What the readers of reports and baselines share.
#pragma once

#include <string>

#include "case/field.h"

namespace jacfuzz {

// Throws BadInput unless the document's `format` is one that this release reads.
inline void require_format(const Field& document, int newest) {
  const Field field = document.at("format");
  if (const std::int64_t format = field.integer(1, INT32_MAX); format > newest) {
    field.fail(std::to_string(format) + " is newer than this jacfuzz, which reads up to " +
               std::to_string(newest) + "; upgrade jacfuzz");
  }
}

inline std::string text_or_empty(const Field& object, const std::string& name) {
  const std::optional<Field> field = object.find(name);
  return field ? field->text() : "";
}

}  // namespace jacfuzz
