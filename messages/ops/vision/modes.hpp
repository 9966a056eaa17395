#pragma once

#include <cstdint>

#include <cuactor/base/status.hpp>

namespace cuactor::detail {

/// Checks that the field `name` holds an enumerator of `type`, which counts from 0 to `last`.
template <class Enum>
Result<void> check_mode_up_to(Enum last, const char* type, const char* name, Enum value) {
  if (value < Enum{} || value > last) {
    return invalid("{} is {}, which is no {}", name, static_cast<std::int64_t>(value), type);
  }
  return {};
}

}  // namespace cuactor::detail
