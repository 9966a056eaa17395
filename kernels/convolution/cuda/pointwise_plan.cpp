// A convolution whose windows are single pixels is a matrix product.

#include <memory>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/fused_trial.hpp>
#include <cuactor/kernels/convolution/cuda/pointwise_plan.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>

namespace cuactor::detail {
namespace {

const char* pointwise_route(const Convolution& conv) {
  return libraries_fuse(conv.activation) ? "cuBLASLt, fused" : "cuBLASLt, own activation";
}

Product product_of(const Convolution& conv) {
  const auto matrix = [](const TensorView& tensor) {
    const std::int64_t channels = tensor.shape[1];
    return TensorView{Layout::packed({tensor.count() / channels, channels}), tensor.data,
                      tensor.dtype};
  };
  Product product{.a = matrix(conv.x),
                  .b = matrix(conv.w),
                  .y = matrix(conv.y),
                  .bias = conv.bias,
                  .blend = {.beta = conv.residual.present ? 1.0 : 0.0}};
  transpose(product.b);
  return product;
}

class PointwisePlan final : public Plan {
 public:
  PointwisePlan(const char* route, LtProduct product)
      : route_(route), product_(std::move(product)) {}

  [[nodiscard]] std::string route() const override { return route_; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return product_.workspace_bytes(); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Convolution conv = for_engines(arguments);
    CUACTOR_TRY(product_.run(as_cuda(stream), product_of(conv), workspace,
                             conv.residual.present ? conv.residual.data : nullptr));
    return libraries_fuse(conv.activation) ? Result<void>{}
                                           : activate_on_cuda(stream, conv.y, conv.activation);
  }

 private:
  const char* route_;
  LtProduct product_;
};

Result<std::unique_ptr<Plan>> build_pointwise(Context& context, const Convolution& conv) {
  Product product = product_of(conv);
  Result<LtProduct> made =
      LtProduct::make(context, product, conv.activation.kind == Activation::relu);
  CUACTOR_TRY(made);
  const FusedTrial trial{
      .engine = "cuBLASLt",
      .dtype = conv.y.dtype,
      .activation = libraries_fuse(conv.activation) ? conv.activation : ActivationFunction{},
      .has_residual = conv.residual.present,
      .input_bytes = std::max(conv.x.bytes(), conv.w.bytes()),
      .bias_bytes = conv.bias.bytes(),
      .y_bytes = conv.y.bytes(),
      .workspace_bytes = made->workspace_bytes(),
      .enqueue = [&](CudaStream& stream, void* zeros, void* bias, void* y, void* workspace) {
        product.a.data = product.b.data = zeros;
        product.bias.data = bias;
        product.y.data = y;
        return made->run(stream, product, workspace);
      }};
  CUACTOR_TRY(trial.run(context));
  return std::make_unique<PointwisePlan>(pointwise_route(conv), std::move(*made));
}

}  // namespace

std::vector<Route> pointwise_routes(Context& context, const Arguments& arguments) {
  const Convolution conv = for_engines(arguments);
  const Dims ones{1, 1};
  if (!is_plain_product(conv) || !conv.bias.present || conv.window.size != ones ||
      conv.window.stride != ones || conv.window.before != Dims{0, 0}) {
    return {};
  }
  return {{pointwise_route(conv), [&context, conv] { return build_pointwise(context, conv); }}};
}

}  // namespace cuactor::detail
