#include <algorithm>
#include <cstdint>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/stored_type.hpp>
#include <cuactor/kernels/sampling/row_sampler.hpp>
#include <cuactor/kernels/sampling/sampling.hpp>

namespace cuactor::detail {
namespace {

/// Most logits of a row fall into a few bins, and atomics on one address take turns. So the lanes
/// of a warp add to different copies of a bin.
constexpr unsigned bin_copies = 16;

/// A block's shared memory.
struct SamplingMemory {
  /// The two halves of each sum, since only 32-bit atomics are fast in shared memory.
  std::uint32_t low[tally_bins * bin_copies];
  std::uint32_t high[tally_bins * bin_copies];
  /// What the block shows to its cluster. Passes use the two in turn, so that a block can fill one
  /// while others still read the other.
  std::uint64_t shown[2][tally_bins];
  std::uint64_t warp_sums[tally_bins / warp_threads];
  std::uint64_t running_sums[tally_bins];
};

/// The team of a `RowSampler`, as a cluster of one or more blocks of `max_block_threads`.
class ClusterSamplingTeam {
 public:
  __device__ ClusterSamplingTeam(SamplingMemory& memory, unsigned blocks)
      : memory_(&memory),
        blocks_(blocks),
        member_(((blockIdx.x % blocks) * max_block_threads) + threadIdx.x) {}

  [[nodiscard]] __device__ bool leads() const { return member_ == 0; }

  __device__ RankedToken best(const LogitRow& row) {
    std::uint64_t highest = 0;
    for_each_logit(row, member_, row.vocabulary, size(), [&](float logit, std::uint32_t token) {
      highest = std::max(highest, RankedToken::of(order_key(logit), token).rank);
    });
    highest = highest_in_warp(highest);
    std::uint64_t* shown = next_shown();
    if (lane() == 0) {
      shown[threadIdx.x / warp_threads] = highest;
    }
    meet_cluster(static_cast<int>(blocks_));
    // A block has as many warps as a warp has lanes.
#pragma unroll 4
    for (unsigned block = 0; block < blocks_; ++block) {
      highest = std::max(highest, shown_by(block, shown)[lane()]);
    }
    return {highest_in_warp(highest)};
  }

  __device__ const std::uint64_t* sum(const LogitRow& row, const Tally& tally) {
    for (unsigned index = threadIdx.x; index < tally_bins * bin_copies;
         index += max_block_threads) {
      memory_->low[index] = 0;
      memory_->high[index] = 0;
    }
    __syncthreads();
    add_own_share(row, tally);
    __syncthreads();
    std::uint64_t* shown = next_shown();
    if (threadIdx.x < tally_bins) {
      shown[threadIdx.x] = sum_of_copies(threadIdx.x);
    }
    meet_cluster(static_cast<int>(blocks_));
    make_running_sums(shown);
    return memory_->running_sums;
  }

 private:
  __device__ static unsigned lane() { return threadIdx.x % warp_threads; }
  [[nodiscard]] __device__ unsigned size() const { return blocks_ * max_block_threads; }

  __device__ std::uint64_t* next_shown() { return memory_->shown[++passes_ % 2]; }
  __device__ const std::uint64_t* shown_by(unsigned block, const std::uint64_t* own) const {
    return blocks_ > 1 ? in_block(own, static_cast<int>(block)) : own;
  }

  __device__ static std::uint64_t highest_in_warp(std::uint64_t rank) {
    for (int bit = 1; bit < static_cast<int>(warp_threads); bit *= 2) {
      rank = std::max<std::uint64_t>(rank, __shfl_xor_sync(~0U, rank, bit));
    }
    return rank;
  }

  /// Calls `function(logit, token)` for every `step`th token of [first, end).
  template <class Function>
  __device__ static void for_each_logit(const LogitRow& row, std::uint32_t first, std::uint32_t end,
                                        std::uint32_t step, const Function& function) {
    constexpr int batch = 8;
    for (std::uint32_t token = first; token < end; token += batch * step) {
      float logits[batch];
      visit_stored<double>(row.dtype, row.data, [&](const auto* elements) {
        static_for<batch>([&](int turn) {
          const std::uint32_t within_row = min(token + (turn * step), end - 1);
          logits[turn] = convert<float>(elements[row.start + (within_row * row.stride)]);
        });
      });
      static_for<batch>([&](int turn) {
        if (token + (turn * step) < end) {
          function(logits[turn], token + (turn * step));
        }
      });
    }
  }

  __device__ void add_own_share(const LogitRow& row, const Tally& tally) const {
    // Bins of neighbouring tokens each get threads of their own. Otherwise all share the row.
    const bool by_position = tally.bin_tokens > 0;
    const unsigned step = by_position ? size() / tally_bins : size();
    const unsigned own_bin = member_ / step;
    const std::uint32_t begin = tally.begin + (own_bin * tally.bin_tokens);
    const std::uint32_t end = by_position ? min(begin + tally.bin_tokens, tally.end) : tally.end;
    for_each_logit(
        row, begin + (member_ % step), end, step, [&](float logit, std::uint32_t /*token*/) {
          tally.count(logit, own_bin, [&](std::uint32_t bin, std::uint64_t amount) {
            const unsigned index = (bin * bin_copies) + (threadIdx.x % bin_copies);
            const auto low = static_cast<std::uint32_t>(amount);
            const std::uint32_t carry = atomicAdd(&memory_->low[index], low) + low < low ? 1 : 0;
            if (const auto high = static_cast<std::uint32_t>(amount >> 32U) + carry; high != 0) {
              atomicAdd(&memory_->high[index], high);
            }
          });
        });
  }

  [[nodiscard]] __device__ std::uint64_t sum_of_copies(unsigned bin) const {
    std::uint64_t sum = 0;
    for (unsigned copy = 0; copy < bin_copies; ++copy) {
      // Neighbouring bins start at different copies, and so in different banks.
      const unsigned index = (bin * bin_copies) + ((copy + (bin / 2)) % bin_copies);
      sum += (std::uint64_t{memory_->high[index]} << 32U) + memory_->low[index];
    }
    return sum;
  }

  __device__ void make_running_sums(const std::uint64_t* shown) const {
    const unsigned bin = threadIdx.x;
    std::uint64_t sum = 0;
    if (bin < tally_bins) {
#pragma unroll 4
      for (unsigned block = 0; block < blocks_; ++block) {
        sum += shown_by(block, shown)[bin];
      }
      for (unsigned distance = 1; distance < warp_threads; distance *= 2) {
        const std::uint64_t earlier = __shfl_up_sync(~0U, sum, distance);
        sum += lane() >= distance ? earlier : 0;
      }
      if (lane() == warp_threads - 1) {
        memory_->warp_sums[bin / warp_threads] = sum;
      }
    }
    __syncthreads();
    if (bin < tally_bins) {
      for (unsigned warp = 0; warp < bin / warp_threads; ++warp) {
        sum += memory_->warp_sums[warp];
      }
      memory_->running_sums[bin] = sum;
    }
    __syncthreads();
  }

  SamplingMemory* memory_;
  unsigned blocks_;
  unsigned member_;
  unsigned passes_ = 0;
};

__global__ void __launch_bounds__(max_block_threads, 1)
    sample_rows(const __grid_constant__ TokenBatch batch, unsigned cluster) {
  __shared__ SamplingMemory memory;
  ClusterSamplingTeam team(memory, cluster);
  follow_earlier_kernels();
  for (std::int64_t number = blockIdx.x / cluster; number < batch.rows();
       number += gridDim.x / cluster) {
    const LogitRow row = batch.row(number);
    const std::int32_t token = RowSampler<ClusterSamplingTeam>::pick(team, row);
    if (team.leads()) {
      batch.store(number, token);
    }
  }
  leave_cluster(static_cast<int>(cluster));
}

/// The blocks that share a row: several, if the rows are long and too few to fill the GPU.
unsigned sampling_cluster(std::int64_t rows, std::int64_t vocabulary) {
  constexpr unsigned largest_cluster = 8;
  constexpr std::int64_t blocks_to_fill_a_gpu = 128;
  constexpr std::int64_t least_tokens_per_block = 4096;
  unsigned blocks = 1;
  while (blocks < largest_cluster && rows <= blocks_to_fill_a_gpu / (2 * blocks) &&
         vocabulary >= 2 * blocks * least_tokens_per_block) {
    blocks *= 2;
  }
  return blocks > 1 && loaded_architecture() >= 90 ? blocks : 1;
}

}  // namespace

Result<void> sample_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const Dims& shape = arguments.tensors[0].shape;
  const unsigned cluster = sampling_cluster(shape[0], shape[1]);
  const auto teams = static_cast<unsigned>(std::min<std::int64_t>(shape[0], 1024));
  launch_kernel(
      stream, sample_rows,
      {.blocks = teams * cluster, .threads = max_block_threads, .early = true, .cluster = cluster},
      TokenBatch(arguments), cluster);
  return check_launch("the sampling kernel");
}

}  // namespace cuactor::detail
