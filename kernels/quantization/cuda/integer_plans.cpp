// Chooses how a GPU runs an `IntegerProduct`. Our own kernels take one launch. cuBLASLt has tensor
// cores, but zero points and most layouts cost it up to three launches more. So it comes first if
// it needs none of those, or the product is large.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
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
constexpr const char* lt_integer_route = "cuBLASLt";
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
    // From about here on, tensor cores make up for the launches around them.
    constexpr double least_products = 0x1p26;
    // A tile takes as long with a few lines as with all.
    constexpr std::int64_t tile = 32;
    const double products = static_cast<double>(batches * std::max(rows, tile)) *
                            static_cast<double>(std::max(columns, tile)) *
                            static_cast<double>(packs * bytes_per_pack);
    return products >= least_products && (batches == 1 || std::min(rows, columns) >= tile);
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

/// The caller's tensors that cuBLASLt can use where they lie. Both factors have a line in each row.
struct UsableMatrices {
  std::optional<TensorView> a;
  std::optional<TensorView> b;
  std::optional<TensorView> y;
};

UsableMatrices usable_matrices(const IntegerProduct<ConvLines>& /*product*/) {
  return {};
}

UsableMatrices usable_matrices(const IntegerProduct<MatrixLines>& product) {
  constexpr std::int64_t multiple = LtProduct::int8_multiple;
  const auto if_usable = [](const std::optional<TensorView>& view) {
    const bool usable = view && view->shape[2] % multiple == 0 && vector_axis(*view) == 2U &&
                        MatrixLayout::of(*view).leading();
    return usable ? view : std::nullopt;
  };
  return {if_usable(product.a.stored()),
          if_usable(product.b.count() % multiple == 0 ? product.b.stored() : std::nullopt),
          if_usable(MatrixLines::stored_output(product))};
}

/// Whether y is more than a copy of the dot products.
template <class Lines>
bool has_zero_points(const IntegerProduct<Lines>& product) {
  return product.a.bytes().has_zero_points() || product.b.bytes().has_zero_points();
}

/// What cuBLASLt multiplies: the usable tensors, and room in the workspace for the others.
class IntegerMatrices {
 public:
  /// Gives `unsupported` if that would take too much room.
  static Result<void> check(const IntegerSizes& sizes, const UsableMatrices& usable) {
    if (sizes.packs == 0) {
      return failure(ErrorCode::unsupported, "the sums have no terms");
    }
    const auto rows = static_cast<double>(sizes.rows);
    const auto columns = static_cast<double>(padded_columns(sizes));
    const auto depth = static_cast<double>(sizes.packs * bytes_per_pack);
    const double bytes_per_entry = (usable.a ? 0 : rows * depth) +
                                   (usable.b ? 0 : columns * depth) +
                                   (usable.y ? 0 : rows * columns * sizeof(std::int32_t)) +
                                   ((rows + columns) * sizeof(LineSummary));
    if (static_cast<double>(sizes.batches) * bytes_per_entry > 0x1p30) {
      return failure(ErrorCode::unsupported, "the tensors are too large to repack");
    }
    return {};
  }

  /// `workspace` may be null, for the layouts and `bytes` alone.
  IntegerMatrices(const IntegerSizes& sizes, const UsableMatrices& usable, void* workspace) {
    const auto reserve = [&](std::size_t wanted) {
      const std::size_t start = std::exchange(bytes, bytes + aligned_size(wanted));
      return workspace == nullptr ? nullptr : after(workspace, start);
    };
    const auto place = [&](const std::optional<TensorView>& given, const Dims& shape, DType dtype) {
      TensorView view = given.value_or(TensorView{Layout::packed(shape), nullptr, dtype});
      view.data = given ? view.data : reserve(view.bytes());
      return view;
    };
    const std::int64_t depth = sizes.packs * bytes_per_pack;
    const std::int64_t columns = padded_columns(sizes);
    product = {.a = place(usable.a, {sizes.batches, sizes.rows, depth}, DType::i8),
               .b = place(usable.b, {sizes.batches, columns, depth}, DType::i8),
               .y = place(usable.y, {sizes.batches, sizes.rows, columns}, DType::i32)};
    transpose(product.b);
    product.bias.present = false;
    summaries = static_cast<LineSummary*>(reserve(
        static_cast<std::size_t>(sizes.batches * (sizes.rows + columns)) * sizeof(LineSummary)));
  }

  Product product;
  /// Those of a, and then those of b.
  LineSummary* summaries;
  /// Of the workspace.
  std::size_t bytes = 0;

 private:
  static std::int64_t padded_columns(const IntegerSizes& sizes) {
    constexpr std::int64_t multiple = LtProduct::int8_multiple;
    static_assert(bytes_per_pack % multiple == 0);
    return divide_up(sizes.columns, multiple) * multiple;
  }
};

template <class Lines>
class LtIntegerPlan final : public Plan {
 public:
  static Result<std::unique_ptr<Plan>> build(Context& context, const IntegerSizes& sizes,
                                             const UsableMatrices& usable) {
    CUACTOR_TRY(IntegerMatrices::check(sizes, usable));
    const IntegerMatrices matrices(sizes, usable, nullptr);
    Result<LtProduct> multiplier = LtProduct::make(context, matrices.product.simplified());
    CUACTOR_TRY(multiplier);
    const int in_place = (usable.a ? 1 : 0) + (usable.b ? 1 : 0) + (usable.y ? 1 : 0);
    return std::make_unique<LtIntegerPlan>(std::move(*multiplier), matrices.bytes, in_place);
  }

  LtIntegerPlan(LtProduct multiplier, std::size_t own_bytes, int in_place)
      : multiplier_(std::move(multiplier)), own_bytes_(own_bytes), in_place_(in_place) {
    passed_over = multiplier_.timing_notes();
  }

  [[nodiscard]] std::string route() const override {
    if (in_place_ == 0) {
      return packed_integer_route;
    }
    return std::string(lt_integer_route) + (in_place_ < 3 ? ", repacking some" : "");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return own_bytes_ + multiplier_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const IntegerProduct<Lines> given = Lines::product_of(arguments);
    const UsableMatrices usable = in_place_ > 0 ? usable_matrices(given) : UsableMatrices{};
    const IntegerMatrices matrices(IntegerSizes(given), usable, workspace);
    const Product& product = matrices.product;
    const PackedLines a{.packs = usable.a ? nullptr : static_cast<BytePack*>(product.a.data),
                        .summaries = matrices.summaries,
                        .lines = given.a.count(),
                        .rows = given.a.count(),
                        .summed = given.b.bytes().has_zero_points()};
    const PackedLines b{.packs = usable.b ? nullptr : static_cast<BytePack*>(product.b.data),
                        .summaries = a.summaries + (given.batches * a.rows),
                        .lines = given.b.count(),
                        .rows = product.y.shape[2],
                        .summed = given.a.bytes().has_zero_points()};
    const bool finishes = !usable.y || has_zero_points(given);
    if (finishes || !usable.a) {
      CUACTOR_TRY(IntegerLaunches<Lines>::pack(stream, given, given.a, a));
    }
    if (finishes || !usable.b) {
      CUACTOR_TRY(IntegerLaunches<Lines>::pack(stream, given, given.b, b));
    }
    CUACTOR_TRY(multiplier_.run(as_cuda(stream), product, after(workspace, own_bytes_)));
    return finishes ? take_out_zero_points(stream, product.y, a, b, given.output) : Result<void>{};
  }

 private:
  LtProduct multiplier_;
  std::size_t own_bytes_;
  /// How many of the three tensors are used where they lie.
  int in_place_;
};

template <class Lines>
Result<std::unique_ptr<Plan>> build_integer_product(Context& context, const Arguments& arguments) {
  const IntegerProduct<Lines> product = Lines::product_of(arguments);
  const IntegerSizes sizes(product);
  const UsableMatrices usable = usable_matrices(product);
  std::vector<Route> routes;
  if (usable.a || usable.b || usable.y) {
    routes.push_back(
        {lt_integer_route, [&] { return LtIntegerPlan<Lines>::build(context, sizes, usable); }});
  }
  routes.push_back(
      {packed_integer_route, [&] { return LtIntegerPlan<Lines>::build(context, sizes, {}); }});
  const bool takes_one_launch = usable.a && usable.b && usable.y && !has_zero_points(product);
  routes.insert(takes_one_launch || sizes.is_large() ? routes.end() : routes.begin(),
                {own_integer_route, [&]() -> Result<std::unique_ptr<Plan>> {
                   return std::make_unique<OwnIntegerPlan<Lines>>(sizes.suits_tiles());
                 }});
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
