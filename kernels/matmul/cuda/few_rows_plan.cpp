#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/base/knob.hpp>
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

/// Whether each row of the matrix is made of aligned vectors.
bool has_rows_of_vectors(const TensorView& view, const MatrixLayout& matrix) {
  constexpr int width = full_width<Half>;
  return view.alignment() == vector_bytes && matrix.column_stride == 1 &&
         matrix.columns % width == 0 && matrix.row_stride % width == 0;
}

FewRowsSplit split_few_rows(std::int64_t rows, std::int64_t columns, std::int64_t depth,
                            std::int64_t multiprocessors) {
  FewRowsSplit split{.column_warps = 1, .depth_blocks = 1};
  if (rows <= 8) {
    split.tile = warp_tiles[columns >= 4096 ? 1 : 0];
  } else {
    split.tile = warp_tiles[rows <= 16 ? 4 : 6];
    split.column_warps = 2;
  }
  const std::int64_t blocks = divide_up(columns, split.block_columns());
  const std::int64_t turns = divide_up(depth, split.tile.depth());
  const std::int64_t wanted = std::max<std::int64_t>(2, multiprocessors * 32 / blocks);
  split.depth_warps = static_cast<int>(
      std::min<std::int64_t>({turns, wanted, split.tile.most_warps() / split.column_warps}));
  while (rows > 8 && split.depth_blocks < 8 && 2 * split.depth_blocks * blocks <= multiprocessors &&
         2 * split.depth_blocks * split.depth_warps <= turns) {
    split.depth_blocks *= 2;
  }
  if (const long tile = knob("FEW_TILE", -1); tile >= 0) {
    split = {warp_tiles[tile], static_cast<int>(knob("FEW_N", 1)),
             static_cast<int>(knob("FEW_K", 1)), static_cast<int>(knob("FEW_C", 1)), 0};
  }
  const std::int64_t prefetched_weights = knob("FEW_PREFETCH", 16) << 19;
  split.prefetch_depth =
      static_cast<int>(std::min(depth, prefetched_weights / columns / 256 * 256));
  return split;
}

}  // namespace

bool has_few_rows(const Product& product) {
  const MatrixLayout a = MatrixLayout::of(product.a);
  const MatrixLayout b = MatrixLayout::of(product.b);
  // The kernel counts columns and elements of K in 32 bits.
  constexpr std::int64_t largest_size = 1 << 30;
  return (product.a.dtype == DType::f16 || product.a.dtype == DType::bf16) &&
         product.batch_rank() == 0 && a.rows <= knob("FEW_ROWS", 32) && b.rows > 0 &&
         std::max(b.rows, b.columns) <= largest_size && has_rows_of_vectors(product.a, a) &&
         has_rows_of_vectors(product.b, b.transposed()) && b.rows <= 64 * b.columns &&
         loaded_architecture() >= 90;
}

std::unique_ptr<Plan> build_few_rows_plan(const Context& context, const Product& product) {
  const MatrixLayout b = MatrixLayout::of(product.b);
  return std::make_unique<FewRowsPlan>(split_few_rows(
      MatrixLayout::of(product.a).rows, b.columns, b.rows, context.properties().multiprocessors));
}

}  // namespace cuactor::detail
