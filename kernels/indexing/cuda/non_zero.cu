// An element's column is the number of non-zero elements before it. So x is cut into one segment
// for each warp. The first kernel counts in each segment, and in the second each warp adds up the
// counts before its own, and goes through its segment again to write the coordinates.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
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
  constexpr int batch = 4;
  for (std::int64_t first = begin; first < end; first += batch * warp_threads) {
    const auto number_of = [&](int which) {
      return first + (which * warp_threads) + (threadIdx.x % warp_threads);
    };
    std::array<std::int64_t, batch> numbers;
    static_for<batch>(
        [&](int which) { numbers[which] = number_of(which) < end ? number_of(which) : first; });
    const std::array<bool, batch> found = problem.are_non_zero(numbers);
    static_for<batch>([&](int which) {
      function(number_of(which), __ballot_sync(~0U, number_of(which) < end && found[which]));
    });
  }
}

/// The whole block must call it, and each thread gets the sum.
__device__ std::int64_t sum_over_block(std::int64_t term) {
  const ThreadGrouping whole_blocks{gridDim.x, block_threads, 1, false};
  ThreadGroup::for_each_job(whole_blocks, [&](std::int64_t /*block*/, const ThreadGroup& group) {
    term = group.reduce(term, Sum{});
  });
  return term;
}

__global__ void count_non_zero(const __grid_constant__ NonZeroProblem problem,
                               std::int64_t segment_length, NonZeroCounts* counts) {
  follow_earlier_kernels();
  std::int64_t count = 0;
  scan_segment(problem, segment_length,
               [&](std::int64_t /*number*/, unsigned found) { count += __popc(found); });
  const bool leads = threadIdx.x % warp_threads == 0;
  if (leads) {
    counts->of_segment[blockIdx.x][threadIdx.x / warp_threads] = count;
  }
  const std::int64_t of_block = sum_over_block(leads ? count : 0);
  if (threadIdx.x == 0) {
    counts->of_block[blockIdx.x] = of_block;
  }
}

__global__ void write_non_zero(const __grid_constant__ NonZeroProblem problem,
                               std::int64_t segment_length, const NonZeroCounts* counts) {
  follow_earlier_kernels();
  std::int64_t total = 0;
  std::int64_t column = 0;
  static_for<most_non_zero_blocks / block_threads>([&](int turn) {
    const unsigned block = threadIdx.x + (turn * block_threads);
    const std::int64_t count = block < gridDim.x ? counts->of_block[block] : 0;
    total += count;
    column += block < blockIdx.x ? count : 0;
  });
  std::int64_t within_block = 0;
  static_for<segments_per_block>([&](unsigned segment) {
    const std::int64_t count = counts->of_segment[blockIdx.x][segment];
    within_block += segment < threadIdx.x / warp_threads ? count : 0;
  });
  total = sum_over_block(total);
  column = sum_over_block(column) + within_block;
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
    launch_kernel(stream, count_non_zero, {.blocks = blocks, .early = true}, problem,
                  segment_length, counts);
    if (Result<void> counted = check_launch("the kernel that counts non-zeros"); !counted) {
      return counted;
    }
    launch_kernel(stream, write_non_zero, {.blocks = blocks, .early = true}, problem,
                  segment_length, counts);
    return check_launch("the kernel that lists non-zeros");
  }
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_non_zero_on_cuda(Context& /*context*/,
                                                    const Arguments& /*arguments*/) {
  return std::make_unique<NonZeroPlan>();
}

}  // namespace cuactor::detail
