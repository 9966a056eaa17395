#pragma once

#include <chrono>
#include <cstdint>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::bench {

/// Gives a function that sends a kernel which runs for a given time.
inline auto long_kernel(const Device& gpu) {
  const KernelSource source{.source = R"(
    __device__ long now() {
      long time;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
      return time;
    }
    __global__ void spin(long nanoseconds) {
      for (const long end = now() + nanoseconds; now() < end;) {
      }
    })"};
  return [gpu, spin = gpu.compile(source).get().value().kernel<std::int64_t>("spin").value()](
             std::chrono::nanoseconds time) {
    return gpu.send(spin(LaunchConfig::linear(1), std::int64_t{time.count()}));
  };
}

}  // namespace cuactor::bench
