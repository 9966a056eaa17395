#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/infer.hpp>

namespace cuactor::detail::serving {

Result<void> check_parameter(std::string_view name) {
  if (name.starts_with("shared_memory_") || name == "classification") {
    return invalid("the parameter {} is for an extension that cuactor does not have",
                   name == "classification" ? name : "shared_memory_*");
  }
  return {};
}

}  // namespace cuactor::detail::serving
