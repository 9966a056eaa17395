#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>

namespace cuactor::detail {
namespace {

class RepackedConvPlan final : public ConvPlan {
 public:
  RepackedConvPlan(const Convolution& conv, const ConvFormats& formats) {
    const auto admit = [&](const TensorView& tensor, Format format) {
      return tensor.present ? repacking_.admit(tensor, format, tensor.dtype) : CudnnOperand{};
    };
    if (formats.inputs_last) {
      x_ = admit(conv.x, Format::channels_last);
      w_ = admit(conv.w, Format::channels_last);
    }
    y_ = admit(conv.y, formats.outputs);
    residual_ = admit(conv.residual, formats.outputs);
    bias_ = admit(conv.bias, Format::row_major);
  }

  Result<void> build(const Convolution& conv, const BuildConvPlan& build_inner) {
    Result<std::unique_ptr<ConvPlan>> inner = build_inner(with_copies(conv));
    CUACTOR_TRY(inner);
    inner_ = std::move(*inner);
    passed_over = inner_->passed_over;
    return {};
  }

  [[nodiscard]] std::string route() const override {
    return inner_->route() + (repacking_.bytes() > 0 ? ", repacked" : "");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacking_.bytes() + inner_->workspace_bytes();
  }

  Result<void> convolve(DeviceStream& stream, const Convolution& conv, void* workspace) override {
    CUACTOR_TRY(x_.load(stream, conv.x, workspace));
    CUACTOR_TRY(w_.load(stream, conv.w, workspace));
    CUACTOR_TRY(residual_.load(stream, conv.residual, workspace));
    CUACTOR_TRY(bias_.load(stream, conv.bias, workspace));
    y_.locate(conv.y, workspace);
    CUACTOR_TRY(inner_->convolve(stream, with_copies(conv), after(workspace, repacking_.bytes())));
    return y_.place ? enqueue_copy(stream, y_, conv.y) : Result<void>{};
  }

 private:
  [[nodiscard]] Convolution with_copies(Convolution conv) const {
    const auto replace = [](TensorView& tensor, const CudnnOperand& copy) {
      if (copy.place) {
        tensor = copy.view();
      }
    };
    replace(conv.x, x_);
    replace(conv.w, w_);
    replace(conv.y, y_);
    replace(conv.residual, residual_);
    replace(conv.bias, bias_);
    return conv;
  }

  CudnnOperand x_;
  CudnnOperand w_;
  CudnnOperand y_;
  CudnnOperand residual_;
  CudnnOperand bias_;
  Repacking repacking_;
  std::unique_ptr<ConvPlan> inner_;
};

}  // namespace

Result<void> ConvPlan::run(DeviceStream& stream, const Arguments& arguments, void* workspace) {
  return convolve(stream, for_engines(arguments), workspace);
}

Result<void> ConvKernelPlan::convolve(DeviceStream& stream, const Convolution& conv,
                                      void* /*workspace*/) {
  if (CheapActivation::of(conv.activation)) {
    return launch(stream, conv);
  }
  Convolution linear = conv;
  linear.activation = {};
  CUACTOR_TRY(launch(stream, linear));
  return activate_on_cuda(stream, conv.y, conv.activation);
}

Result<std::unique_ptr<Plan>> build_repacked(const Convolution& conv, const ConvFormats& formats,
                                             const BuildConvPlan& build) {
  auto plan = std::make_unique<RepackedConvPlan>(conv, formats);
  CUACTOR_TRY(plan->build(conv, build));
  return plan;
}

}  // namespace cuactor::detail
