#pragma once

// A product of a few rows with a layer's weights, as in a decoding step. Its time goes into reading
// the weights once, and for a small layer into starting the kernel. Our kernel starts while the one
// before it still runs, and uses that time to bring the weights into the L2 cache.

#include <cstddef>
#include <memory>

#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

inline constexpr const char* few_rows_route = "own kernel, few rows";

/// What one warp computes. Each of these is a kernel of its own.
struct WarpTile {
  /// The tensor cores take rows and columns in groups of this many.
  static constexpr int group = 8;
  /// The elements along K that a warp gets with one load.
  static constexpr int step_depth = 32;

  int rows;
  int columns;
  /// How many loads along K are in flight together.
  int steps;

  bool operator==(const WarpTile&) const = default;
  [[nodiscard]] constexpr int depth() const { return steps * step_depth; }
  [[nodiscard]] constexpr int most_warps() const { return rows == group ? 16 : 8; }
};

inline constexpr WarpTile warp_tiles[]{{8, 8, 4},   {8, 16, 4},  {8, 8, 8},
                                       {16, 16, 4}, {16, 32, 2}, {32, 16, 2},
                                       {32, 32, 2}, {32, 32, 4}, {32, 64, 2}};

/// How a product is divided among warps. Those that share columns each sum a part of K.
struct FewRowsSplit {
  WarpTile tile;
  /// A block's warps along N, which is a power of two, and along K.
  int column_warps;
  int depth_warps;
  /// The blocks of a cluster, which divide K further.
  int depth_blocks;
  /// How many weights of each column are prefetched.
  int prefetch_depth;

  [[nodiscard]] constexpr int block_columns() const { return tile.columns * column_warps; }
  /// Between rows of partial sums. An odd number of groups spreads a warp's stores over all banks.
  [[nodiscard]] constexpr int sums_stride() const { return block_columns() | WarpTile::group; }
  [[nodiscard]] constexpr std::size_t shared_bytes(std::int64_t rows) const {
    return static_cast<std::size_t>(depth_warps * rows * sums_stride()) * sizeof(float);
  }
};

/// Whether the kernel can take the product, and is faster there than cuBLASLt.
bool has_few_rows(const Product& product);
std::unique_ptr<Plan> build_few_rows_plan(const Context& context, const Product& product);

Result<void> multiply_few_rows(DeviceStream& stream, const Product& product,
                               const FewRowsSplit& split);

}  // namespace cuactor::detail
