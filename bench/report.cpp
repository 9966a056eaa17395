#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include <fmt/core.h>

#include "raw.hpp"
#include "report.hpp"

namespace cuactor::bench {
namespace {

/// The word of the kernel module's banner that begins with a digit and has a dot.
std::string driver_version() {
  std::ifstream banner("/proc/driver/nvidia/version");
  for (std::string word; banner >> word;) {
    if (word[0] >= '0' && word[0] <= '9' && word.find('.') != std::string::npos) {
      return word;
    }
  }
  return "unknown";
}

}  // namespace

Json quantile(std::vector<double> samples, double fraction) {
  if (std::ranges::any_of(samples, [](double sample) { return std::isnan(sample); })) {
    return nullptr;
  }
  std::ranges::sort(samples);
  return samples[static_cast<std::size_t>(fraction * static_cast<double>(samples.size()))];
}

std::string figure(const Json& value, int decimals) {
  return value.is_null() ? "-" : fmt::format("{:.{}f}", value.get<double>(), decimals);
}

std::string dotted_cudnn(std::size_t version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

Json describe_machine(const Device& gpu) {
  Json machine{{"card", gpu.properties().name}, {"driver", driver_version()}};
#if BENCH_WITH_CUDA
  const auto [cuda, cudnn] = loaded_versions();
  machine["cuda"] = fmt::format("{}.{}", cuda / 1000, cuda / 10 % 100);
  machine["cudnn"] = dotted_cudnn(cudnn);
#endif
  return machine;
}

void print_machine(const Json& report) {
  const auto text = [&](const char* key) { return report.value(key, "none"); };
  fmt::print("{}, driver {}, CUDA {}, cuDNN {}\n", text("card"), text("driver"), text("cuda"),
             text("cudnn"));
  if (report.contains("pytorch")) {
    fmt::print("PyTorch {}, with cuDNN {}\n", text("pytorch"), text("pytorch_cudnn"));
  }
}

void save(const Json& report, const std::string& path) {
  if (!path.empty() && !(std::ofstream(path) << report.dump(2) << '\n' << std::flush)) {
    throw std::runtime_error(path + " could not be written");
  }
}

}  // namespace cuactor::bench
