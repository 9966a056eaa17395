#pragma once

#include <algorithm>
#include <cstdint>

#include <cooperative_groups.h>

#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/norm/cuda/operands.cuh>
#include <cuactor/kernels/norm/cuda/tiling.hpp>

namespace cuactor::detail {

/// The calling thread's packs of a tile of one or two tensors. A *slot* is a channel's place in the
/// tile. Each component stays within one slot, and the block's first threads *lead* one slot each.
template <class T, int tensors>
class TileShare {
 public:
  __device__ TileShare(const NormProblem& problem, const Tiling& tiling)
      : tiling_(tiling),
        thread_(static_cast<int>(threadIdx.x)),
        tile_(static_cast<int>(blockIdx.x) / tiling.parts),
        part_(static_cast<int>(blockIdx.x) % tiling.parts),
        length_(static_cast<int>(
            std::min(tiling.tile_distance, tiling.row_distance - (tile_ * tiling.tile_distance)))),
        last_channel_(problem.channels() - 1) {}

  [[nodiscard]] __device__ int slot(int component) const {
    return tiling_.across ? ((thread_ & (tiling_.row_packs - 1)) * Pack<T>::width) + component : 0;
  }
  /// Slots past the last channel repeat it.
  [[nodiscard]] __device__ std::int64_t channel(int slot) const {
    return std::min(first_channel() + slot, last_channel_);
  }
  [[nodiscard]] __device__ bool leads() const { return thread_ < tiling_.channels; }
  /// True for one leader of each channel in the whole grid.
  [[nodiscard]] __device__ bool records() const {
    return leads() && part_ == 0 && first_channel() + thread_ <= last_channel_;
  }
  /// Whether the component is in every pack, a row's short last one included.
  [[nodiscard]] __device__ bool in_short_packs(int component) const {
    return component < length_ % Pack<T>::width;
  }

  /// Loads and keeps the packs, and calls `function(components, pack of each tensor)` for each
  /// place.
  template <class Function>
  __device__ __forceinline__ void read(const std::array<const T*, tensors>& from,
                                       const Function& function) {
#pragma unroll 1
    for (int batch = 0; batch < tiling_.batches; ++batch) {
      int components[batch_packs];
      static_for<batch_packs>([&](int turn) {
        const Place at = place(batch, turn);
        components[turn] = at.components;
        static_for<tensors>([&](int tensor) {
          if (at.components > 0) {
            held_[turn][tensor] =
                Pack<T>::load(from[tensor] + at.offset, tiling_.vectors, at.components);
          }
        });
      });
      static_for<batch_packs>([&](int turn) {
        if (components[turn] > 0) {
          function(components[turn], held_[turn]);
        }
        if (batch + 1 < tiling_.batches) {
          static_for<tensors>(
              [&](int tensor) { stashed(batch, turn, tensor) = held_[turn][tensor]; });
        }
      });
    }
  }

  /// Stores `function(pack of each tensor)` at each place that `read` loaded from.
  template <class Function>
  __device__ __forceinline__ void write(T* to, const Function& function) {
#pragma unroll 1
    for (int batch = tiling_.batches - 1; batch >= 0; --batch) {
      static_for<batch_packs>([&](int turn) {
        if (const Place at = place(batch, turn); at.components > 0) {
          Pack<T>::store(to + at.offset, function(held_[turn]), tiling_.vectors, at.components);
        }
        if (batch > 0) {
          static_for<tensors>(
              [&](int tensor) { held_[turn][tensor] = stashed(batch - 1, turn, tensor); });
        }
      });
    }
  }

  /// Gives each leader its channel's total of `sums(component)`, with the same bits in every part.
  /// The whole grid must call it, and no thread returns before all of its tile's have called.
  template <class Function>
  __device__ __forceinline__ PartialSums total(PartialSums* partials, const Function& sums) const {
    constexpr int warp_size = warp_threads;
    __shared__ PartialSums by_warp[most_tile_threads / warp_size][most_tile_channels];
    static_assert(most_tile_channels == warp_size);
    static_assert(sizeof by_warp + (most_tile_channels * sizeof(SetFigures<double>)) <=
                  tile_sums_bytes);
    const int warps = tiling_.threads / warp_size;
    const int warp = thread_ / warp_size;
    const int member = thread_ % warp_size;
    const auto add_warps = [&] {
      __syncthreads();
      PartialSums sum{0, 0};
#pragma unroll 1
      for (int other = 0; leads() && other < warps; ++other) {
        sum += by_warp[other][thread_];
      }
      return sum;
    };

    const int columns = tiling_.across ? tiling_.row_packs : 1;
    PartialSums own{0, 0};
    static_for<Pack<T>::width>([&](int component) {
      own += sums(component);
      if (tiling_.across || component + 1 == Pack<T>::width) {
#pragma unroll 1
        for (int bit = columns; bit < warp_size; bit *= 2) {
          own += {__shfl_xor_sync(~0U, own.first, bit), __shfl_xor_sync(~0U, own.second, bit)};
        }
        if (member < columns) {
          by_warp[warp][slot(component)] = own;
        }
        own = {0, 0};
      }
    });
    const PartialSums of_block = add_warps();
    if (tiling_.parts == 1) {
      return of_block;
    }

    PartialSums* by_part = partials + (tile_ * tiling_.parts * tiling_.channels);
    if (leads()) {
      by_part[(part_ * tiling_.channels) + thread_] = of_block;
    }
    cooperative_groups::this_grid().sync();
#pragma unroll 1
    for (int part = warp; member < tiling_.channels && part < tiling_.parts; part += warps) {
      own += by_part[(part * tiling_.channels) + member];
    }
    by_warp[warp][member] = own;
    return add_warps();
  }

 private:
  struct Place {
    std::int64_t offset;
    /// Zero or less where the tile has no pack.
    int components;
  };

  [[nodiscard]] __device__ std::int64_t first_channel() const {
    return static_cast<std::int64_t>(tile_) * tiling_.channels;
  }

  [[nodiscard]] __device__ Place place(int batch, int turn) const {
    const int step = (((part_ * tiling_.batches) + batch) * batch_packs) + turn;
    const int pack = (step * tiling_.threads) + thread_;
    const int row = pack / tiling_.row_packs;
    const int column = (pack - (row * tiling_.row_packs)) * Pack<T>::width;
    return {(row * tiling_.row_distance) + (tile_ * tiling_.tile_distance) + column,
            pack < tiling_.packs ? std::min(length_ - column, int{Pack<T>::width}) : 0};
  }

  /// No other thread touches it, so it needs no barrier.
  [[nodiscard]] __device__ Pack<T>& stashed(int batch, int turn, int tensor) const {
    extern __shared__ uint4 stash[];
    const int step = (((batch * batch_packs) + turn) * tensors) + tensor;
    return reinterpret_cast<Pack<T>*>(stash)[(step * tiling_.threads) + thread_];
  }

  const Tiling& tiling_;
  int thread_;
  int tile_;
  int part_;
  int length_;
  std::int64_t last_channel_;
  Pack<T> held_[batch_packs][tensors];
};

}  // namespace cuactor::detail
