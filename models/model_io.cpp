#include <algorithm>

#include <fmt/ranges.h>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/model_io.hpp>

namespace cuactor::detail {

std::size_t find_output(const std::vector<std::string>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Exception(invalid("there is no output {}; the model has {}", printable_name(name),
                            printable_name(fmt::to_string(fmt::join(names, ", ")))));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::size_t find_output(const std::vector<std::string>& names, std::size_t index) {
  if (index >= names.size()) {
    throw Exception(invalid("there is no output {}; the model has {}", index, names.size()));
  }
  return index;
}

}  // namespace cuactor::detail
