#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>

#include "support/probe_kernels.hpp"

namespace cuactor::test {
namespace {

using namespace detail;

__device__ std::int64_t nanoseconds() {
  std::int64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void gate_kernel(volatile std::int32_t* flags, std::int64_t timeout_ns) {
  flags[gate_reached] = 1;
  __threadfence_system();
  for (const std::int64_t start = nanoseconds(); flags[gate_open] == 0;) {
    if (nanoseconds() - start > timeout_ns) {
      flags[gate_timed_out] = 1;
      return;
    }
    __nanosleep(2000);
  }
}

__global__ void mix_kernel(const std::uint32_t* from, std::uint32_t* to, std::int64_t count) {
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    to[index] = (to[index] * 3) + from[index];
  }
}

__global__ void add_one_kernel(float* values, std::int64_t count) {
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    values[index] += 1;
  }
}

__global__ void scale_kernel(const float* x, float* y, std::int64_t count, float scale) {
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    y[index] = x[index] * scale;
  }
}

__global__ void fault_kernel(volatile int* nowhere) {
  *nowhere = 1;
}

}  // namespace

Result<void> gate_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  gate_kernel<<<1, 1, 0, as_cuda(stream).handle()>>>(
      static_cast<std::int32_t*>(arguments.tensors[0].data),
      arguments.parameters<GateParameters>().timeout_ns);
  return check_launch("the gate kernel");
}

Result<void> mix_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& to = arguments.tensors[1];
  mix_kernel<<<blocks_for(to.count()), block_threads, 0, as_cuda(stream).handle()>>>(
      static_cast<const std::uint32_t*>(arguments.tensors[0].data),
      static_cast<std::uint32_t*>(to.data), to.count());
  return check_launch("the mix kernel");
}

Result<void> add_one_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& tensor = arguments.tensors[0];
  const auto threads = static_cast<unsigned>(arguments.parameters<AddOneParameters>().threads);
  add_one_kernel<<<blocks_for(tensor.count()), threads, 0, as_cuda(stream).handle()>>>(
      static_cast<float*>(tensor.data), tensor.count());
  return check_launch("the add kernel");
}

Result<void> fault_on_cuda(DeviceStream& stream, const Arguments& /*arguments*/) {
  fault_kernel<<<1, 1, 0, as_cuda(stream).handle()>>>(nullptr);
  return check_launch("the fault kernel");
}

void scale_on_cuda(CUstream_st* stream, const float* x, float* y, std::int64_t count, float scale) {
  scale_kernel<<<blocks_for(count), block_threads, 0, stream>>>(x, y, count, scale);
}

}  // namespace cuactor::test
