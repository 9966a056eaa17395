#pragma once

#include <chrono>
#include <string>

#include <cuactor/serving.hpp>

namespace serve {

/// The command line.
struct Options {
  std::string backend = "auto";
  /// A server has many models with many shapes each, and must outlast its workers. The repository
  /// replaces a device that uses up even these restarts.
  cuactor::DeviceOptions device{.plan_cache_size = 4096,
                                .isolated = true,
                                .supervision = {.most_restarts = 30},
                                .observing = {.metrics = true}};
  cuactor::ServerOptions server{};
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(30);
  std::string log_level = "warn";
};

}  // namespace serve
