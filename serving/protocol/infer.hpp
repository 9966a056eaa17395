#pragma once

// One inference, as both transports parse it and answer it.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models/model_io.hpp>

namespace cuactor::detail::serving {

struct InferRequest {
  std::string model{};
  /// As it came. Empty for the newest.
  std::string version{};
  std::string id{};
  /// Each is a `HostArray`.
  std::vector<ModelInput> inputs{};
  /// The outputs that it asks for, in the order of the answer. Empty for all.
  std::vector<std::string> outputs{};
  /// The request's parameter `timeout`.
  std::optional<std::chrono::microseconds> timeout{};
};

struct InferResponse {
  std::string model{};
  std::int64_t version = 0;
  std::string id{};
  ModelOutputs outputs{};
};

/// Fails for a parameter of a request, input or output that asks for what cuactor does not do, and
/// that would change the answer if it were ignored, such as `shared_memory_region`.
Result<void> check_parameter(std::string_view name);

}  // namespace cuactor::detail::serving
