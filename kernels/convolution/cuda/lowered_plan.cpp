// Runs an i8 convolution on tensor cores through cuBLASLt, which gives the exact sums, in i32.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/cuda/lowering.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>

namespace cuactor::detail {
namespace {

/// Groups with fewer filters would multiply mostly padding.
constexpr std::int64_t least_group_filters = 8;
constexpr std::int64_t max_weights = std::int64_t{1} << 30;

/// The product of one tile, with no addresses yet.
Product product_of(const Lowering& lowering) {
  const auto packed = [](const Dims& shape, DType dtype) {
    return TensorView{Layout::packed(shape), nullptr, dtype};
  };
  Product product{.a = packed(lowering.inputs(), DType::i8),
                  .b = packed(lowering.weights(), DType::i8),
                  .y = packed(lowering.sums(), DType::i32)};
  transpose(product.b);
  product.bias.present = false;
  return product.simplified();
}

class LoweredPlan final : public Plan {
 public:
  LoweredPlan(const Product& product, LtProduct multiplier)
      : product_(product),
        multiplier_(std::move(multiplier)),
        weights_place_(aligned_size(product.a.bytes())),
        sums_place_(weights_place_ + aligned_size(product.b.bytes())),
        own_bytes_(sums_place_ + aligned_size(product.y.bytes())) {}

  [[nodiscard]] std::string route() const override { return lowered_route; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return own_bytes_ + multiplier_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Lowering lowering{Convolution(arguments)};
    product_.a.data = workspace;
    product_.b.data = after(workspace, weights_place_);
    product_.y.data = after(workspace, sums_place_);
    CUACTOR_TRY(lower_weights(stream, lowering, product_.b.data));
    for (std::int64_t start = 0; start < lowering.sites(); start += lowering.rows()) {
      CUACTOR_TRY(lower_inputs(stream, lowering, product_.a.data, start));
      CUACTOR_TRY(multiplier_.run(as_cuda(stream), product_, after(workspace, own_bytes_)));
      CUACTOR_TRY(finish_lowered(stream, lowering, product_.y.data, start));
    }
    return {};
  }

 private:
  Product product_;
  LtProduct multiplier_;
  std::size_t weights_place_;
  std::size_t sums_place_;
  std::size_t own_bytes_;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_lowered_conv(Context& context, const Arguments& arguments) {
  const Convolution conv(arguments);
  const std::int64_t filters = conv.w.shape[0] / conv.groups;
  if (conv.w.count() == 0 || conv.w.count() > max_weights) {
    return failure(ErrorCode::unsupported, "w has {} elements", conv.w.count());
  }
  if (conv.groups > 1 && filters < least_group_filters) {
    return failure(ErrorCode::unsupported, "a group has only {} filters", filters);
  }
  const Product product = product_of(Lowering(conv));
  if (product.b.count() > max_weights) {
    return failure(ErrorCode::unsupported, "w is too large to repack");
  }
  Result<LtProduct> multiplier = LtProduct::make(context, product);
  CUACTOR_TRY(multiplier);
  return std::make_unique<LoweredPlan>(product, std::move(*multiplier));
}

}  // namespace cuactor::detail
