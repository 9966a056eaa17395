#pragma once

#include <iostream>
#include <string>
#include <string_view>

#include <cuactor/cuactor.hpp>

namespace examples {

/// Opens the `backend`, which is "cuda", "mock" or "auto", and prints which it took. For "auto",
/// only the lack of a GPU leads to the mock: one that is there and fails is an error.
inline cuactor::Device open_device(cuactor::Runtime& runtime, std::string_view backend,
                                   cuactor::DeviceOptions options = {}) {
  std::string reason;
  if (backend != "mock") {
    options.backend = cuactor::Backend::cuda;
    const auto opened = runtime.open(options);
    if (opened || backend == "cuda" || opened.error().code != cuactor::ErrorCode::no_device) {
      const cuactor::Device& gpu = opened.value();
      std::cout << "backend: cuda (" << gpu.properties().name << ")\n";
      return gpu;
    }
    reason = ", since there is no GPU: " + opened.error().message;
  }
  std::cout << "backend: mock (on the CPU)" << reason << '\n';
  options.backend = cuactor::Backend::mock;
  return runtime.open(options).value();
}

}  // namespace examples
