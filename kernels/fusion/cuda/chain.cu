#include <cstdint>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/fusion/chain.hpp>

namespace cuactor::detail::chain {
namespace {

/// With `most_slots`, their slots fill the 48 KiB of shared memory that any block may have.
constexpr unsigned chain_threads = 128;

/// Registers cannot be chosen at run time, so a thread's slots are in shared memory. Neighbouring
/// threads have neighbouring halves of a vector, which avoids bank conflicts.
struct SharedSlots {
  static_assert(width == 8);

  __device__ void store(int slot, const Vector& values) {
    half_of(slot, 0) = {values[0], values[1], values[2], values[3]};
    half_of(slot, 1) = {values[4], values[5], values[6], values[7]};
  }
  __device__ void load(int slot, Vector& values) const {
    const float4 halves[]{half_of(slot, 0), half_of(slot, 1)};
    memcpy(values, halves, sizeof halves);
  }
  __device__ float4& half_of(int slot, int half) const {
    extern __shared__ float4 chain_slots[];
    return chain_slots[(((2 * slot) + half) * chain_threads) + threadIdx.x];
  }
};

__global__ void __launch_bounds__(chain_threads, 8)
    run_chain(const __grid_constant__ Program program, std::int64_t count) {
  follow_earlier_kernels();
  if (grid_index() < count) {
    SharedSlots slots;
    program.run(grid_index(), slots);
  }
}

}  // namespace

Result<void> launch_on_cuda(DeviceStream& stream, const Program& program, std::int64_t count) {
  launch_kernel(stream, run_chain,
                {.blocks = static_cast<unsigned>((count + chain_threads - 1) / chain_threads),
                 .threads = chain_threads,
                 .shared_bytes = program.slot_count * chain_threads * sizeof(Vector),
                 .early = true},
                program, count);
  return check_launch("the kernel for elementwise chains");
}

}  // namespace cuactor::detail::chain
