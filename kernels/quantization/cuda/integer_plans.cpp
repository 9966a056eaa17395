// Chooses how a GPU runs an `IntegerProduct`. Our own kernels take one launch, and cuBLASLt takes
// four but has tensor cores. So cuBLASLt comes first only for a large product.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>
#include <cuactor/kernels/quantization/conv_lines.hpp>
#include <cuactor/kernels/quantization/cuda/integer_launches.hpp>
#include <cuactor/kernels/quantization/integer_kernels.hpp>
#include <cuactor/kernels/quantization/matrix_lines.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* own_integer_route = "own kernel";
constexpr const char* packed_integer_route = "cuBLASLt, repacking all";

/// What the choice of a route depends on.
struct IntegerSizes {
  template <class Lines>
  explicit IntegerSizes(const IntegerProduct<Lines>& product)
      : batches(product.batches),
        rows(product.a.count()),
        columns(product.b.count()),
        packs(product.packs()) {}

  /// Not so for short lines of which one side has only a few, as in a depthwise convolution.
  [[nodiscard]] bool suits_tiles() const { return std::min(rows, columns) >= 8 || packs > 16; }
  [[nodiscard]] bool is_large() const {
    const double products =
        static_cast<double>(batches * rows * columns) * static_cast<double>(packs * bytes_per_pack);
    return products >= 0x1p29 && std::min(rows, columns) >= 32;
  }

  std::int64_t batches;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t packs;
};

template <class Lines>
class OwnIntegerPlan final : public Plan {
 public:
  explicit OwnIntegerPlan(bool tiled) : tiled_(tiled) {}

  [[nodiscard]] std::string route() const override {
    return std::string(own_integer_route) + (tiled_ ? ", tiles" : "");
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    const IntegerProduct<Lines> product = Lines::product_of(arguments);
    return tiled_ ? IntegerLaunches<Lines>::multiply_tiles(stream, product)
                  : IntegerLaunches<Lines>::multiply_elements(stream, product);
  }

 private:
  bool tiled_;
};

/// What cuBLASLt multiplies, with no addresses yet. Gives `unsupported` if it takes too much room.
Result<Product> packed_integer_matrices(const IntegerSizes& sizes) {
  constexpr std::int64_t multiple = LtProduct::int8_multiple;
  static_assert(bytes_per_pack % multiple == 0);
  const std::int64_t depth = sizes.packs * bytes_per_pack;
  const std::int64_t columns = divide_up(sizes.columns, multiple) * multiple;
  if (depth == 0) {
    return failure(ErrorCode::unsupported, "the sums have no terms");
  }
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double bytes_per_entry = (real(sizes.rows + columns) * real(depth + sizeof(LineSummary))) +
                                 (real(sizes.rows) * real(columns) * sizeof(std::int32_t));
  if (real(sizes.batches) * bytes_per_entry > 0x1p30) {
    return failure(ErrorCode::unsupported, "the tensors are too large to repack");
  }
  Product matrices{
      .a = {Layout::packed({sizes.batches, sizes.rows, depth}), nullptr, DType::i8},
      .b = {Layout::packed({sizes.batches, columns, depth}), nullptr, DType::i8},
      .y = {Layout::packed({sizes.batches, sizes.rows, columns}), nullptr, DType::i32}};
  transpose(matrices.b);
  matrices.bias.present = false;
  return matrices;
}

template <class Lines>
class PackedIntegerPlan final : public Plan {
 public:
  PackedIntegerPlan(const Product& matrices, LtProduct multiplier)
      : matrices_(matrices), multiplier_(std::move(multiplier)) {
    passed_over = multiplier_.timing_notes();
    const auto reserve = [&](std::size_t bytes) {
      return std::exchange(own_bytes_, own_bytes_ + aligned_size(bytes));
    };
    const Dims& y = matrices.y.shape;
    a_place_ = reserve(matrices.a.bytes());
    b_place_ = reserve(matrices.b.bytes());
    y_place_ = reserve(matrices.y.bytes());
    summaries_place_ =
        reserve(static_cast<std::size_t>(y[0] * (y[1] + y[2])) * sizeof(LineSummary));
  }

  [[nodiscard]] std::string route() const override { return packed_integer_route; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return own_bytes_ + multiplier_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const IntegerProduct<Lines> product = Lines::product_of(arguments);
    matrices_.a.data = after(workspace, a_place_);
    matrices_.b.data = after(workspace, b_place_);
    matrices_.y.data = after(workspace, y_place_);
    const PackedLines a{.packs = static_cast<BytePack*>(matrices_.a.data),
                        .summaries = static_cast<LineSummary*>(after(workspace, summaries_place_)),
                        .lines = product.a.count(),
                        .rows = product.a.count()};
    const PackedLines b{.packs = static_cast<BytePack*>(matrices_.b.data),
                        .summaries = a.summaries + (product.batches * a.rows),
                        .lines = product.b.count(),
                        .rows = matrices_.y.shape[2]};
    CUACTOR_TRY(IntegerLaunches<Lines>::pack(stream, product, a, b));
    CUACTOR_TRY(multiplier_.run(as_cuda(stream), matrices_, after(workspace, own_bytes_)));
    return take_out_zero_points(stream, matrices_.y, a, b, product.output);
  }

 private:
  Product matrices_;
  LtProduct multiplier_;
  std::size_t own_bytes_ = 0;
  std::size_t a_place_;
  std::size_t b_place_;
  std::size_t y_place_;
  std::size_t summaries_place_;
};

template <class Lines>
Result<std::unique_ptr<Plan>> build_integer_product(Context& context, const Arguments& arguments) {
  const IntegerSizes sizes(Lines::product_of(arguments));
  const auto own = [&]() -> Result<std::unique_ptr<Plan>> {
    return std::make_unique<OwnIntegerPlan<Lines>>(sizes.suits_tiles());
  };
  const auto packed = [&]() -> Result<std::unique_ptr<Plan>> {
    const Result<Product> matrices = packed_integer_matrices(sizes);
    CUACTOR_TRY(matrices);
    Result<LtProduct> multiplier = LtProduct::make(context, matrices->simplified());
    CUACTOR_TRY(multiplier);
    return std::make_unique<PackedIntegerPlan<Lines>>(*matrices, std::move(*multiplier));
  };
  std::vector<Route> routes{{own_integer_route, own}, {packed_integer_route, packed}};
  if (sizes.is_large()) {
    std::swap(routes[0], routes[1]);
  }
  return first_route(context, routes);
}

}  // namespace

Result<std::unique_ptr<Plan>> build_integer_matmul_on_cuda(Context& context,
                                                           const Arguments& arguments) {
  return build_integer_product<MatrixLines>(context, arguments);
}

Result<std::unique_ptr<Plan>> build_integer_conv_on_cuda(Context& context,
                                                         const Arguments& arguments) {
  return build_integer_product<ConvLines>(context, arguments);
}

}  // namespace cuactor::detail
