#pragma once

#include <memory>
#include <string_view>

#include <cuactor/actors/config/options.hpp>

namespace cuactor::detail {

/// The runtime's log. It keeps spdlog's headers in one file.
class Log {
 public:
  explicit Log(const RuntimeOptions& options);

  void debug(std::string_view message) const;
  void info(std::string_view message) const;
  void warn(std::string_view message) const;
  void error(std::string_view message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace cuactor::detail
