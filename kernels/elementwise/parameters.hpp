#pragma once

#include <cstdint>

namespace cuactor::detail {

enum class Arithmetic : std::int64_t { add, multiply };

struct ArithmeticParameters {
  Arithmetic arithmetic = Arithmetic::add;
};

}  // namespace cuactor::detail
