#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/convolution/cuda/lowering.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>

namespace cuactor::detail {
namespace {

__global__ void pack_weights(const __grid_constant__ Lowering lowering, Lowering::Pack* weights) {
  for (std::int64_t job = grid_index(); job < lowering.weight_jobs(); job += grid_step()) {
    lowering.pack_weights(weights, job);
  }
}

__global__ void pack_inputs(const __grid_constant__ Lowering lowering, Lowering::Pack* inputs,
                            std::int64_t start) {
  for (std::int64_t job = grid_index(); job < lowering.input_jobs(); job += grid_step()) {
    lowering.pack_inputs(inputs, start, job);
  }
}

__global__ void finish_sums(const __grid_constant__ Lowering lowering, const std::int32_t* sums,
                            std::int64_t start) {
  for (std::int64_t job = grid_index(); job < lowering.output_jobs(); job += grid_step()) {
    lowering.finish(sums, start, job);
  }
}

}  // namespace

Result<void> lower_weights(DeviceStream& stream, const Lowering& lowering, void* weights) {
  launch_kernel(stream, pack_weights, {blocks_for(lowering.weight_jobs())}, lowering,
                static_cast<Lowering::Pack*>(weights));
  return check_launch("the kernel that packs i8 weights");
}

Result<void> lower_inputs(DeviceStream& stream, const Lowering& lowering, void* inputs,
                          std::int64_t start) {
  launch_kernel(stream, pack_inputs, {blocks_for(lowering.input_jobs())}, lowering,
                static_cast<Lowering::Pack*>(inputs), start);
  return check_launch("the kernel that packs i8 inputs");
}

Result<void> finish_lowered(DeviceStream& stream, const Lowering& lowering, const void* sums,
                            std::int64_t start) {
  launch_kernel(stream, finish_sums, {blocks_for(lowering.output_jobs())}, lowering,
                static_cast<const std::int32_t*>(sums), start);
  return check_launch("the i8 convolution's epilogue kernel");
}

}  // namespace cuactor::detail
