#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/ir/tensor_info.hpp>

namespace cuactor {

std::string to_string(const TensorInfo& info) {
  const std::string start = fmt::format("{}: {}", printable_name(info.name), to_string(info.dtype));
  if (!info.axes) {
    return start + " of any shape";
  }
  std::vector<std::string> axes;
  for (const Axis& axis : *info.axes) {
    axes.push_back(axis.size ? std::to_string(*axis.size)
                             : printable_name(axis.name.empty() ? "?" : axis.name));
  }
  return fmt::format("{} [{}]", start, fmt::join(axes, ", "));
}

}  // namespace cuactor
