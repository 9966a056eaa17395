#pragma once

// A product of a few rows with a layer's weights, as in a decoding step. Its time goes into reading
// the weights once, and for a small layer into starting the kernel. Our kernel starts while the one
// before it still runs, and uses that time to bring the first weights into the L2 cache.

#include <memory>

#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

inline constexpr const char* few_rows_route = "own kernel, few rows";

/// What a warp loads in one turn of its loop along K.
struct WarpTile {
  /// The tensor cores take rows and columns in groups of this many. A block has one of columns.
  static constexpr int group = 8;
  /// The elements along K that a warp gets with one load.
  static constexpr int step_depth = 32;

  int rows;
  /// How many loads along K are in flight together.
  int steps;

  bool operator==(const WarpTile&) const = default;
  [[nodiscard]] constexpr int depth() const { return steps * step_depth; }
  [[nodiscard]] constexpr int most_warps() const { return rows == group ? 16 : 8; }
};

/// Each of these is a kernel of its own.
inline constexpr WarpTile warp_tiles[]{{8, 2}, {8, 4}, {8, 8}, {16, 4}, {32, 4}};

/// How a block divides its columns' products.
struct FewRowsSplit {
  WarpTile tile;
  /// Each sums a part of K. Together they must have a thread for each of the block's outputs.
  int warps;
  /// How many weights of each column are prefetched.
  int prefetch_depth;
};

/// Whether the kernel can take the product, and is faster there than cuBLASLt.
bool has_few_rows(const Product& product);
std::unique_ptr<Plan> build_few_rows_plan(const Context& context, const Product& product);

Result<void> multiply_few_rows(DeviceStream& stream, const Product& product,
                               const FewRowsSplit& split);

}  // namespace cuactor::detail
