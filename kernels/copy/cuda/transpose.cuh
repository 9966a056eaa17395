#pragma once

// A copy whose source and destination have different innermost axes, as from NCHW to NHWC. In
// either tensor's order, a warp would touch 32 sectors of the other. So a block reads a tile along
// the source's rows into shared memory, and writes it along the destination's.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/offset_calculator.hpp>

namespace cuactor::detail {

/// How such a copy divides into tiles, with 31-bit offsets.
struct TransposeTiles {
  static constexpr int turns = 16;
  static constexpr int elements = turns * block_threads;
  static constexpr int least_side = 4;

  /// One of a tile's two axes.
  struct Side {
    int size;
    /// A tile spans 2 to the power of this.
    int bits;
    unsigned to_stride;
    unsigned from_stride;
  };

  /// For merged layouts, with the destination's innermost axis first. None if the source's is the
  /// same, or if tiles would be mostly empty.
  static std::optional<TransposeTiles> of(const Layout& to, const Layout& from);

  /// The source's innermost axis, and the destination's.
  Side read;
  Side written;
  /// The distance in shared memory between two rows along `read`.
  unsigned pitch;
  /// Where each tile starts in the destination and the source, and along `read` and `written`.
  OffsetCalculator<4> starts;
};

inline std::optional<TransposeTiles> TransposeTiles::of(const Layout& to, const Layout& from) {
  std::size_t inner = 0;
  for (std::size_t axis = 1; axis < from.rank(); ++axis) {
    inner = from.strides[axis] != 0 && from.strides[axis] < from.strides[inner] ? axis : inner;
  }
  if (inner == 0 || std::max(to.extent(), from.extent()) > INT32_MAX) {
    return std::nullopt;
  }
  // A tile is square, unless one axis is short, as with three channels.
  const auto span = [](std::int64_t size) {
    return static_cast<int>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(size, least_side, 64))));
  };
  const int read_span =
      to.shape[inner] < to.shape[0] ? span(to.shape[inner]) : elements / span(to.shape[0]);
  const int written_span = elements / read_span;

  Layout tile_to = to;
  Layout tile_from = from;
  const auto side = [&](std::size_t axis, int tile_span) {
    tile_to.shape[axis] = tile_from.shape[axis] = divide_up(to.shape[axis], tile_span);
    tile_to.strides[axis] *= tile_span;
    tile_from.strides[axis] *= tile_span;
    return Side{static_cast<int>(to.shape[axis]),
                std::countr_zero(static_cast<unsigned>(tile_span)),
                static_cast<unsigned>(to.strides[axis]), static_cast<unsigned>(from.strides[axis])};
  };
  const Side read = side(inner, read_span);
  const Side written = side(0, written_span);
  if (tile_to.count() * elements > 4 * to.count()) {
    return std::nullopt;
  }
  Layout along_read{tile_to.shape, Dims::filled(to.rank(), 0)};
  Layout along_written = along_read;
  along_read.strides[inner] = read_span;
  along_written.strides[0] = written_span;
  // The gap after each row puts the elements that a warp writes together in different banks.
  const auto pitch = static_cast<unsigned>(read_span + std::max(32 / written_span, 1));
  return TransposeTiles{read, written, pitch,
                        OffsetCalculator<4>({&tile_to, &tile_from, &along_read, &along_written})};
}

/// An element of a tile that is walked row by row, with a row along `inner`.
struct TilePlace {
  __device__ TilePlace(unsigned number, const TransposeTiles::Side& inner)
      : column(number & ((1U << inner.bits) - 1)), row(number >> inner.bits) {}

  unsigned column;
  unsigned row;
};

/// A block for each tile.
template <class Conversion>
__global__ void __launch_bounds__(block_threads)
    transpose_tiles(Conversion copy, const __grid_constant__ TransposeTiles tiles) {
  using Value = typename Conversion::Value;
  constexpr int turns = TransposeTiles::turns;
  // A slot is at least as wide as a bank.
  struct alignas(std::max<std::size_t>(sizeof(Value), 4)) Slot {
    unsigned char bytes[sizeof(Value)];
  };
  __shared__ Slot
      slots[TransposeTiles::elements + (TransposeTiles::elements / TransposeTiles::least_side)];
  const TransposeTiles::Side& read = tiles.read;
  const TransposeTiles::Side& written = tiles.written;
  const auto start = tiles.starts.at(blockIdx.x);
  const auto to_start = static_cast<unsigned>(start[0]);
  const auto from_start = static_cast<unsigned>(start[1]);
  const auto read_left = static_cast<unsigned>(read.size - start[2]);
  const auto written_left = static_cast<unsigned>(written.size - start[3]);
  const auto slot = [&](unsigned along_read, unsigned along_written) -> Value& {
    return reinterpret_cast<Value&>(slots[along_read + (along_written * tiles.pitch)]);
  };
  const auto place = [&](int turn, const TransposeTiles::Side& inner) {
    return TilePlace(threadIdx.x + (turn * block_threads), inner);
  };
  follow_earlier_kernels();

  Value values[turns];
  copy.with_load([&](const auto& load) {
    // No branch parts the loads: a place past the tensor's edge reads the tile's first element.
    static_for<turns>([&](int turn) {
      const auto [column, row] = place(turn, read);
      const unsigned offset = (column * read.from_stride) + (row * written.from_stride);
      values[turn] = load(from_start + (column < read_left && row < written_left ? offset : 0));
    });
  });
  static_for<turns>([&](int turn) {
    const auto [column, row] = place(turn, read);
    slot(column, row) = values[turn];
  });
  __syncthreads();
#pragma unroll 4
  for (int turn = 0; turn < turns; ++turn) {
    if (const auto [column, row] = place(turn, written); column < written_left && row < read_left) {
      copy.store(to_start + (column * written.to_stride) + (row * read.to_stride),
                 slot(row, column));
    }
  }
}

}  // namespace cuactor::detail
