#pragma once

// An `IntegerProduct` in one launch. A block computes 32 by 32 elements of y, from 128 bytes of
// each line at a time. Tiles are this small so that the products of a single inference fill a GPU.

#include <cstdint>

#include <cuactor/kernels/quantization/integer_product.hpp>

namespace cuactor::detail {

/// One side's lines, in shared memory. Each thread of the block loads one pack.
struct IntegerTile {
  static constexpr int lines = 32;
  static constexpr int depth = 8;
  static constexpr int threads = lines * depth;

  /// One longer than it needs to be, which spreads the lines over the shared memory's banks.
  BytePack packs[lines][depth + 1];
  LineSummary summaries[lines];
};

template <class Lines>
CUACTOR_HOST_DEVICE std::int64_t tiles_along(const Lines& lines) {
  return divide_up(lines.count(), IntegerTile::lines);
}

/// A thread's share in filling a tile. Neighbouring threads take what lies close in memory.
template <class Lines>
class IntegerTileLoader {
 public:
  /// A tile that reaches past the last line repeats it.
  __device__ IntegerTileLoader(const Lines& lines, std::int64_t batch, std::int64_t first)
      : lines_(&lines),
        slot_(lines.step() == 1 ? threadIdx.x / IntegerTile::depth
                                : threadIdx.x % IntegerTile::lines),
        place_(lines.step() == 1 ? threadIdx.x % IntegerTile::depth
                                 : threadIdx.x / IntegerTile::lines),
        line_(
            lines.line(batch, first + slot_ < lines.count() ? first + slot_ : lines.count() - 1)) {}

  /// Loads the tile that starts at pack `first` of `packs`.
  __device__ void load(IntegerTile& tile, std::int64_t first, std::int64_t packs) {
    const BytePack pack = first + place_ < packs ? lines_->pack(line_, first + place_) : BytePack{};
    line_.summary.add(pack);
    tile.packs[slot_][place_] = pack;
  }

  /// Puts together what the threads of each line have added up. The whole block must call it.
  __device__ void summarize(IntegerTile& tile) const {
    if (place_ == 0) {
      tile.summaries[slot_] = line_.summary;
    }
    __syncthreads();
    if (place_ != 0) {
      atomicAdd(&tile.summaries[slot_].sum, line_.summary.sum);
    }
  }

 private:
  const Lines* lines_;
  unsigned slot_;
  unsigned place_;
  typename Lines::Line line_;
};

/// A thread computes two by two elements, which lie half a tile apart.
template <class Lines>
__global__ void __launch_bounds__(IntegerTile::threads)
    multiply_integer_tiles(const __grid_constant__ IntegerProduct<Lines> product) {
  constexpr int half = IntegerTile::lines / 2;
  __shared__ IntegerTile a;
  __shared__ IntegerTile b;
  const auto row_of = [](int element) { return (threadIdx.x / half) + (element / 2 * half); };
  const auto column_of = [](int element) { return (threadIdx.x % half) + (element % 2 * half); };
  const std::int64_t down = tiles_along(product.a);
  const std::int64_t across = tiles_along(product.b);
  const std::int64_t packs = product.packs();

  for (std::int64_t tile = blockIdx.x; tile < product.batches * down * across; tile += gridDim.x) {
    const std::int64_t batch = tile / across / down;
    const std::int64_t top = tile / across % down * IntegerTile::lines;
    const std::int64_t left = tile % across * IntegerTile::lines;
    IntegerTileLoader<Lines> a_loader(product.a, batch, top);
    IntegerTileLoader<Lines> b_loader(product.b, batch, left);

    std::uint32_t sums[4] = {};
    for (std::int64_t first = 0; first < packs; first += IntegerTile::depth) {
      a_loader.load(a, first, packs);
      b_loader.load(b, first, packs);
      __syncthreads();
      static_for<IntegerTile::depth>([&](int place) {
        static_for<4>([&](int element) {
          const BytePack from_a = a.packs[row_of(element)][place];
          const BytePack from_b = b.packs[column_of(element)][place];
          sums[element] = add_products(from_a, from_b, sums[element]);
        });
      });
      __syncthreads();
    }

    a_loader.summarize(a);
    b_loader.summarize(b);
    __syncthreads();
    static_for<4>([&](int element) {
      const unsigned row = row_of(element);
      const unsigned column = column_of(element);
      if (top + row < product.a.count() && left + column < product.b.count()) {
        product.output.store(a.summaries[row], b.summaries[column], sums[element]);
      }
    });
    __syncthreads();
  }
}

}  // namespace cuactor::detail
