#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/base/dtype_set.hpp>

namespace cuactor::detail {

std::string DTypeSet::names() const {
  std::vector<std::string_view> listed;
  for (const DType dtype : all_dtypes) {
    if (contains(dtype)) {
      listed.push_back(to_string(dtype));
    }
  }
  if (listed.size() < 2) {
    return std::string(listed.empty() ? "nothing" : listed[0]);
  }
  return fmt::format("{} or {}", fmt::join(listed.begin(), listed.end() - 1, ", "), listed.back());
}

}  // namespace cuactor::detail
