#include <cstdlib>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cuactor/actors/config/log.hpp>

namespace cuactor::detail {
namespace {

// Not registered with spdlog, whose registry and default logger are the application's.
std::shared_ptr<spdlog::logger> default_logger() {
  auto logger = std::make_shared<spdlog::logger>("cuactor",
                                                 std::make_shared<spdlog::sinks::stderr_sink_mt>());
  const char* level = std::getenv("CUACTOR_LOG");  // NOLINT(concurrency-mt-unsafe)
  logger->set_level(level == nullptr ? spdlog::level::off : spdlog::level::from_str(level));
  return logger;
}

void write(spdlog::logger& logger, spdlog::level::level_enum level, std::string_view message) {
  logger.log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

Log::Log(const RuntimeOptions& options)
    : logger_(options.logger ? options.logger : default_logger()) {}

void Log::debug(std::string_view message) const {
  write(*logger_, spdlog::level::debug, message);
}

void Log::info(std::string_view message) const {
  write(*logger_, spdlog::level::info, message);
}

void Log::warn(std::string_view message) const {
  write(*logger_, spdlog::level::warn, message);
}

void Log::error(std::string_view message) const {
  write(*logger_, spdlog::level::err, message);
}

}  // namespace cuactor::detail
