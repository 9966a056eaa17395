#include <fmt/format.h>

#include "files/checkpoint.hpp"
#include "files/folder.hpp"

namespace classify {

std::vector<float> Checkpoint::take(const std::string& tensor, const Shape& shape) {
  taken_.insert(tensor);
  return file_.floats(tensor, shape);
}

void Checkpoint::check_all_taken(std::string_view spare) const {
  for (const auto& [tensor, entry] : file_.entries()) {
    if (!taken_.contains(tensor) && tensor.find(spare) == std::string::npos) {
      throw InputError(
          name(), fmt::format("has a tensor {}, which {} has no place for", tensor, config_file));
    }
  }
}

}  // namespace classify
