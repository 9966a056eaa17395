// A convolution is the product of a matrix that has a row for each window and one that has a row
// for each filter. If the windows are single pixels, x itself is the first matrix. If they are
// patches that do not overlap, a strided copy of x is.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/fused_trial.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/convolution/cuda/product_plan.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>

namespace cuactor::detail {
namespace {

/// x as [N, windows..., elements of a window...], the last in the order of a filter in this format.
TensorView windows_of(const Convolution& conv, Format format) {
  TensorView windows{{}, conv.x.data, conv.x.dtype};
  const auto append = [&](std::int64_t size, std::int64_t stride) {
    windows.shape.push_back(size);
    windows.strides.push_back(size > 1 ? stride : 0);
  };
  const auto append_spatial = [&](const Dims& shape, const Dims& steps) {
    for (std::size_t axis = 2; axis < shape.size(); ++axis) {
      append(shape[axis], shape[axis] > 1 ? conv.x.strides[axis] * steps[axis - 2] : 0);
    }
  };
  append(conv.x.shape[0], conv.x.strides[0]);
  append_spatial(conv.y.shape, conv.window.stride);
  if (format == Format::row_major) {
    append(conv.x.shape[1], conv.x.strides[1]);
  }
  append_spatial(conv.w.shape, conv.window.dilation);
  if (format == Format::channels_last) {
    append(conv.x.shape[1], conv.x.strides[1]);
  }
  return windows;
}

/// Whether each image's y can be the product of w and its x, as both lie in memory.
bool multiplies_planes(const Convolution& conv) {
  const std::size_t plane_bytes = conv.y.bytes() / static_cast<std::size_t>(conv.y.shape[0]) /
                                  static_cast<std::size_t>(conv.y.shape[1]);
  return conv.is_pointwise() && plane_bytes % vector_bytes == 0 &&
         fits_engines(conv.x, Format::row_major) && fits_engines(conv.y, Format::row_major);
}

class ConvProductPlan final : public ConvPlan {
 public:
  /// y is channels last, unless `planes` says that it `multiplies_planes`.
  ConvProductPlan(const Convolution& conv, bool planes)
      : planes_(planes),
        format_(conv.w.is_packed() ? Format::row_major : Format::channels_last),
        // cuBLASLt's bias runs along y's innermost axis, and its ReLU needs one.
        adds_bias_(conv.bias.present && !planes),
        rectifies_(adds_bias_ && conv.activation.kind == Activation::relu),
        finishes_(adds_bias_ == conv.bias.present &&
                  (rectifies_ || conv.activation.is_identity())) {
    x_ = repacking_.admit(inputs(conv), Format::row_major, conv.x.dtype);
    w_ = repacking_.admit(conv.w, format_, conv.w.dtype);
  }

  Result<void> build(Context& context, const Convolution& conv) {
    Product product = product_of(conv);
    Result<LtProduct> made = LtProduct::make(context, product, rectifies_);
    CUACTOR_TRY(made);
    multiplier_.emplace(std::move(*made));
    passed_over = multiplier_->timing_notes();
    if (!rectifies_) {
      return {};
    }
    const FusedTrial trial{
        .engine = "cuBLASLt",
        .dtype = conv.y.dtype,
        .activation = conv.activation,
        .has_residual = conv.residual.present,
        .input_bytes = std::max(x_.bytes(), w_.bytes()),
        .bias_bytes = conv.bias.bytes(),
        .y_bytes = conv.y.bytes(),
        .workspace_bytes = multiplier_->workspace_bytes(),
        .enqueue = [&](CudaStream& stream, void* zeros, void* bias, void* y, void* workspace) {
          product.a.data = product.b.data = zeros;
          product.bias.data = bias;
          product.y.data = y;
          return multiplier_->run(stream, product, workspace);
        }};
    return trial.run(context);
  }

  [[nodiscard]] std::string route() const override {
    return fmt::format("cuBLASLt, {}{}", finishes_ ? "fused" : "own epilogue",
                       x_.place ? ", windows copied" : "");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacking_.bytes() + multiplier_->workspace_bytes();
  }

  Result<void> convolve(DeviceStream& stream, const Convolution& conv, void* workspace) override {
    CUACTOR_TRY(x_.load(stream, inputs(conv), workspace));
    CUACTOR_TRY(w_.load(stream, conv.w, workspace));
    CUACTOR_TRY(multiplier_->run(as_cuda(stream), product_of(conv),
                                 after(workspace, repacking_.bytes()),
                                 conv.residual.present ? conv.residual.data : nullptr));
    if (finishes_) {
      return {};
    }
    Convolution rest = conv;
    rest.bias.present = conv.bias.present && !adds_bias_;
    rest.residual.present = false;
    return enqueue_epilogue(stream, conv.y, rest);
  }

 private:
  [[nodiscard]] TensorView inputs(const Convolution& conv) const {
    return planes_ ? conv.x : windows_of(conv, format_);
  }

  [[nodiscard]] Product product_of(const Convolution& conv) const {
    const auto packed = [](const TensorView& tensor, const Dims& shape) {
      return TensorView{Layout::packed(shape), tensor.data, tensor.dtype};
    };
    const std::int64_t filters = conv.y.shape[1];
    const std::int64_t depth = conv.w.count() / filters;
    const std::int64_t sites = conv.y.count() / filters;
    Product product{.bias = conv.bias, .blend = {.beta = conv.residual.present ? 1.0 : 0.0}};
    product.bias.present = adds_bias_;
    if (planes_) {
      const std::int64_t images = conv.y.shape[0];
      product.a = packed(w_, {images, filters, depth});
      product.a.strides[0] = 0;
      product.b = packed(x_, {images, depth, sites / images});
      product.y = packed(conv.y, {images, filters, sites / images});
    } else {
      product.a = packed(x_, {sites, depth});
      product.b = packed(w_, {filters, depth});
      product.y = packed(conv.y, {sites, filters});
      transpose(product.b);
    }
    return product.simplified();
  }

  bool planes_;
  /// Of w.
  Format format_;
  /// What cuBLASLt does of the epilogue, and whether that is all of it.
  bool adds_bias_;
  bool rectifies_;
  bool finishes_;
  CudnnOperand x_;
  CudnnOperand w_;
  Repacking repacking_;
  std::optional<LtProduct> multiplier_;
};

Result<std::unique_ptr<Plan>> build_conv_product(Context& context, const Convolution& conv) {
  const bool planes = multiplies_planes(conv);
  return build_repacked(
      conv, {.inputs_last = false, .outputs = planes ? Format::row_major : Format::channels_last},
      [&](const Convolution& repacked) -> Result<std::unique_ptr<ConvPlan>> {
        auto plan = std::make_unique<ConvProductPlan>(repacked, planes);
        CUACTOR_TRY(plan->build(context, repacked));
        return plan;
      });
}

}  // namespace

std::vector<Route> product_routes(Context& context, const Convolution& conv) {
  const Window& window = conv.window;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    if (window.before[axis] != 0 || window.after[axis] != 0 ||
        window.size[axis] > window.stride[axis]) {
      return {};
    }
  }
  if (conv.groups != 1 || conv.blends() || !suits_cudnn(conv)) {
    return {};
  }
  return {{"cuBLASLt", [&context, conv] { return build_conv_product(context, conv); }}};
}

}  // namespace cuactor::detail
