#pragma once

#include <string>
#include <vector>

#include <cuactor/actors/handles/device.hpp>

#include "support/fixture.hpp"

namespace cuactor::test {

inline const std::string scale_source = R"(
  extern "C" __global__ void scale(const float* input, float* output, float alpha, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
      output[i] = input[i] * alpha + 1;
    }
  })";

using Scale = TypedKernel<In<float>, Out<float>, float, int>;
using Floats = std::vector<float>;

inline Module compiled(const Device& gpu, const KernelSource& source) {
  return gpu.compile(source).get().value();
}

inline void scale_twin(const LaunchConfig& /*config*/, const float* input, float* output,
                       float alpha, int count) {
  for (int i = 0; i < count; ++i) {
    output[i] = (input[i] * alpha) + 1;
  }
}

inline Scale scale_of(const Module& module) {
  return module.kernel<In<float>, Out<float>, float, int>("scale").value().with_twin(scale_twin);
}

inline Scale make_scale(const Device& gpu) {
  return scale_of(compiled(gpu, {.source = scale_source}));
}

/// Checks that the module's `scale` runs.
inline void check_scales(const Device& gpu, const Module& module) {
  const Tensor<float> y = gpu.zeros<float>({2});
  gpu.send(scale_of(module)(LaunchConfig::linear(2), gpu.upload<float>({2}, {1, 2}), y, 2.0F, 2));
  CHECK(read(gpu, y) == Floats{3, 5});
}

}  // namespace cuactor::test
