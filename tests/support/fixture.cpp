#include <cmath>
#include <filesystem>
#include <limits>
#include <random>

#include "support/fixture.hpp"
#include "support/probes.hpp"
#include "support/worker.hpp"

namespace cuactor::test {
namespace {

Backend chosen = Backend::mock;
bool all_isolated = false;

Device open(Runtime& runtime, DeviceOptions options) {
  options.backend = chosen;
  return runtime.open(all_isolated ? isolated(options) : options).value();
}

}  // namespace

Backend backend() {
  return chosen;
}

void set_backend(Backend backend) {
  chosen = backend;
}

bool is_isolated() {
  return all_isolated;
}

void set_isolated(bool isolated) {
  all_isolated = isolated;
}

DeviceOptions isolated(DeviceOptions options) {
  options.backend = chosen;
  options.isolated = true;
  if (options.isolation.worker.empty()) {
    options.isolation.worker = std::filesystem::read_symlink("/proc/self/exe");
  }
  return options;
}

WorkerRegistry& worker_registry() {
  static WorkerRegistry registry;
  return registry;
}

std::vector<const detail::Kernel*>& worker_kernels() {
  static std::vector<const detail::Kernel*> kernels = probe_kernels();
  return kernels;
}

std::function<void(const std::string&)>& worker_prelude() {
  static std::function<void(const std::string&)> prelude;
  return prelude;
}

int serve_as_worker(int argc, char** argv) {
  if (worker_prelude()) {
    worker_prelude()(std::filesystem::path(argv[0]).filename());
  }
  return detail::worker_main_with(argc, argv, worker_registry(), worker_kernels());
}

TestDevice::TestDevice(DeviceOptions options, const RuntimeOptions& runtime_options)
    : runtime(runtime_options), gpu(open(runtime, std::move(options))) {}

void check_error(const Error* error, ErrorCode code, std::string_view text) {
  INFO("expected " << code << " with \"" << text << '"');
  CHECK(error != nullptr);
  if (error != nullptr) {
    INFO("got " << *error);
    CHECK(error->code == code);
    CHECK(error->message.find(text) != std::string::npos);
  }
}

std::vector<double> random_values(std::size_t count, std::uint32_t seed) {
  std::mt19937 engine(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    value = (static_cast<double>(engine()) * 0x1p-31) - 1.0;
  }
  return values;
}

double relative_error(const std::vector<double>& actual, const std::vector<double>& expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) {
    return infinity;
  }
  double difference = 0;
  double norm = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    difference += (actual[index] - expected[index]) * (actual[index] - expected[index]);
    norm += expected[index] * expected[index];
  }
  if (std::isnan(difference)) {
    return infinity;
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace cuactor::test
