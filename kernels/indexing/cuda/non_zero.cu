// An element's column is the number of non-zero elements before it. So x is cut into one segment
// for each warp. The first kernel counts in each segment, and in the second each warp adds up the
// counts before its own, and goes through its segment again to write the coordinates.

#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/indexing/non_zero.hpp>

namespace cuactor::detail {
namespace {

constexpr unsigned segments_per_block = block_threads / warp_threads;
constexpr unsigned most_non_zero_blocks = 1024;

/// The workspace.
struct NonZeroCounts {
  std::int64_t of_block[most_non_zero_blocks];
  std::int64_t of_segment[most_non_zero_blocks][segments_per_block];
};

/// Calls `function(number, found)` for 32 elements of the warp's segment at a time. `number` is the
/// calling thread's element, and `found` has a bit for each thread whose element is not zero.
template <class Function>
__device__ void scan_segment(const NonZeroProblem& problem, std::int64_t segment_length,
                             const Function& function) {
  const std::int64_t begin = grid_index() / warp_threads * segment_length;
  const std::int64_t left = problem.elements.count() - begin;
  const std::int64_t end = begin + (left < segment_length ? left : segment_length);
  for (std::int64_t first = begin; first < end; first += warp_threads) {
    const std::int64_t number = first + (threadIdx.x % warp_threads);
    function(number, __ballot_sync(~0U, number < end && problem.is_non_zero(number)));
  }
}

/// The whole warp must call it, and each thread gets the sum.
__device__ std::int64_t sum_counts(const std::int64_t* counts, unsigned how_many) {
  std::int64_t sum = 0;
  for (unsigned which = threadIdx.x % warp_threads; which < how_many; which += warp_threads) {
    sum += counts[which];
  }
  for (int bit = 1; bit < static_cast<int>(warp_threads); bit *= 2) {
    sum += __shfl_xor_sync(~0U, sum, bit);
  }
  return sum;
}

__global__ void count_non_zero(const __grid_constant__ NonZeroProblem problem,
                               std::int64_t segment_length, NonZeroCounts* counts) {
  std::int64_t count = 0;
  scan_segment(problem, segment_length,
               [&](std::int64_t /*number*/, unsigned found) { count += __popc(found); });
  if (threadIdx.x % warp_threads == 0) {
    counts->of_segment[blockIdx.x][threadIdx.x / warp_threads] = count;
  }
  __syncthreads();
  const std::int64_t of_block = sum_counts(counts->of_segment[blockIdx.x], segments_per_block);
  if (threadIdx.x == 0) {
    counts->of_block[blockIdx.x] = of_block;
  }
}

__global__ void write_non_zero(const __grid_constant__ NonZeroProblem problem,
                               std::int64_t segment_length, const NonZeroCounts* counts) {
  const std::int64_t total = sum_counts(counts->of_block, gridDim.x);
  std::int64_t column = sum_counts(counts->of_block, blockIdx.x);
  column += sum_counts(counts->of_segment[blockIdx.x], threadIdx.x / warp_threads);
  if (column < problem.capacity) {
    const unsigned own_bit = 1U << (threadIdx.x % warp_threads);
    scan_segment(problem, segment_length, [&](std::int64_t number, unsigned found) {
      if ((found & own_bit) != 0) {
        problem.write(column + __popc(found & (own_bit - 1)), number);
      }
      column += __popc(found);
    });
  }
  for (column = total + grid_index(); column < problem.capacity; column += grid_step()) {
    problem.pad(column);
  }
  if (grid_index() == 0) {
    *problem.count = total;
  }
}

class NonZeroPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "own kernel, in two passes"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return sizeof(NonZeroCounts); }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const NonZeroProblem problem = NonZeroProblem::of(arguments);
    const std::int64_t elements = problem.elements.count();
    const unsigned blocks =
        std::min(blocks_for(std::max(elements, problem.capacity)), most_non_zero_blocks);
    const std::int64_t segment_length =
        divide_up(elements, std::int64_t{blocks} * block_threads) * warp_threads;
    auto* counts = static_cast<NonZeroCounts*>(workspace);
    launch_kernel(stream, count_non_zero, {blocks}, problem, segment_length, counts);
    if (Result<void> counted = check_launch("the kernel that counts non-zeros"); !counted) {
      return counted;
    }
    launch_kernel(stream, write_non_zero, {blocks}, problem, segment_length, counts);
    return check_launch("the kernel that lists non-zeros");
  }
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_non_zero_on_cuda(Context& /*context*/,
                                                    const Arguments& /*arguments*/) {
  return std::make_unique<NonZeroPlan>();
}

}  // namespace cuactor::detail
