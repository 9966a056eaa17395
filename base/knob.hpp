#pragma once

#include <cstdlib>

namespace cuactor::detail {

/// A number that a tuning run sets in the environment, to compare variants with one build.
inline long knob(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::atol(text);
}

}  // namespace cuactor::detail
