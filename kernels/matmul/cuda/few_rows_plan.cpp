#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/matmul/cuda/few_rows.hpp>

namespace cuactor::detail {
namespace {

class FewRowsPlan final : public Plan {
 public:
  explicit FewRowsPlan(const FewRowsSplit& split) : split_(split) {}

  [[nodiscard]] std::string route() const override { return few_rows_route; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return multiply_few_rows(stream, Product::of(arguments), split_);
  }

 private:
  FewRowsSplit split_;
};

/// Small layers wait on latency, which short turns on many warps hide best. Large ones need many
/// loads in flight.
WarpTile few_rows_tile(std::int64_t rows, const MatrixLayout& b, std::int64_t warps) {
  constexpr std::int64_t weights_of_large_layer = 1 << 25;
  constexpr WarpTile short_turns{WarpTile::group, 2};
  if (rows > WarpTile::group) {
    return {rows <= 16 ? 16 : 32, 4};
  }
  if (b.rows <= 2 * short_turns.depth() * std::min<std::int64_t>(warps, short_turns.most_warps())) {
    return short_turns;
  }
  return {WarpTile::group, b.rows * b.columns < weights_of_large_layer ? 4 : 8};
}

FewRowsSplit split_few_rows(std::int64_t rows, const MatrixLayout& b,
                            std::int64_t multiprocessors) {
  // Blocks get as many warps as lets them all run at once. The larger tiles take twice the
  // registers.
  constexpr std::int64_t resident_warps = 32;
  constexpr std::int64_t least_warps = 4;
  const std::int64_t room =
      multiprocessors * resident_warps / divide_up(b.columns, WarpTile::group);
  const WarpTile tile = few_rows_tile(rows, b, room);
  const bool is_large = tile.rows > WarpTile::group || tile.steps > 4;
  const auto most_warps =
      std::clamp<std::int64_t>(is_large ? room / 2 : room, least_warps, tile.most_warps());
  const std::int64_t turns = divide_up(b.rows, tile.depth());
  const std::int64_t warps = divide_up(turns, divide_up(turns, most_warps));
  constexpr std::int64_t rows_per_warp = 4;

  // A longer prefetch delays the loads of the kernel before by more than it saves.
  constexpr std::int64_t prefetched_weights = 3 << 20;
  constexpr std::int64_t least_prefetch = 256;
  const std::int64_t prefetch = prefetched_weights / b.columns / least_prefetch * least_prefetch;
  return {.tile = tile,
          .warps = static_cast<int>(std::max(warps, divide_up(rows, rows_per_warp))),
          .prefetch_depth = static_cast<int>(std::min(b.rows, prefetch))};
}

/// The limits were measured on an H200.
bool few_rows_beat_blas(std::int64_t rows, const MatrixLayout& b) {
  // Few columns make too few blocks, and many short ones give each block too little to do.
  constexpr std::int64_t most_depth_per_column = 16;
  constexpr std::int64_t most_short_columns = 8192;
  constexpr std::int64_t long_column = 2048;
  if (b.rows > most_depth_per_column * b.columns) {
    return false;
  }
  if (rows <= WarpTile::group) {
    return b.columns <= most_short_columns || b.rows >= long_column;
  }
  // Every block reads all of a, which is now more than its weights. So only small layers gain.
  constexpr std::int64_t most_rows = 32;
  constexpr std::int64_t most_columns = 2048;
  constexpr std::int64_t most_products = 30'000'000;
  return rows <= most_rows && b.columns <= most_columns &&
         rows * b.rows * b.columns <= most_products;
}

}  // namespace

bool has_few_rows(const Product& product) {
  const MatrixLayout b = MatrixLayout::of(product.b);
  // The kernel counts columns and elements of K in 32 bits.
  constexpr std::int64_t largest_size = 1 << 30;
  return product.has_vectors_along_depth() && b.rows > 0 &&
         std::max(b.rows, b.columns) <= largest_size &&
         few_rows_beat_blas(MatrixLayout::of(product.a).rows, b) && loaded_architecture() >= 90;
}

std::unique_ptr<Plan> build_few_rows_plan(const Context& context, const Product& product) {
  return std::make_unique<FewRowsPlan>(split_few_rows(MatrixLayout::of(product.a).rows,
                                                      MatrixLayout::of(product.b),
                                                      context.properties().multiprocessors));
}

}  // namespace cuactor::detail
