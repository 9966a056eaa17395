#pragma once

// The table without its formulas, as an array.

#include <array>
#include <cstddef>

#include <cuactor/kernels/elementwise/table.hpp>

namespace cuactor::detail::elementwise {

inline constexpr std::size_t row_count = [] {
  std::size_t count = 0;
  for_each_row({}, [&](auto /*row*/, auto /*formula*/) { ++count; });
  return count;
}();

inline constexpr std::array<RowInfo, row_count> rows = [] {
  std::array<RowInfo, row_count> all{};
  std::size_t next = 0;
  for_each_row({}, [&](auto row, auto /*formula*/) { all[next++] = row.info(); });
  return all;
}();

}  // namespace cuactor::detail::elementwise
