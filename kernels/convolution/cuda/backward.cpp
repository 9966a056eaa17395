// Chooses how a GPU computes a convolution's gradients.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/convolution/cuda/shortcuts.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

enum class Gradient : std::uint8_t { data, filter };

const TensorView& result_of(Gradient gradient, const Convolution& conv) {
  return gradient == Gradient::data ? conv.x : conv.w;
}

/// The input beside dy.
const TensorView& factor_of(Gradient gradient, const Convolution& conv) {
  return gradient == Gradient::data ? conv.w : conv.x;
}

/// Whether there may be elements of x that no window reads.
bool may_skip_inputs(const Convolution& conv) {
  const Window& window = conv.window;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t last = (conv.y.shape[axis + 2] - 1) * window.stride[axis];
    if (window.dilation[axis] > 1 || window.stride[axis] > window.size[axis] ||
        last + window.size[axis] - window.before[axis] < conv.x.shape[axis + 2]) {
      return true;
    }
  }
  return false;
}

class CudnnGradientPlan final : public Plan {
 public:
  /// cuDNN writes its result in `sums`: the tensors' dtype, or f32.
  CudnnGradientPlan(Gradient gradient, const Convolution& conv, DType sums)
      : gradient_(gradient),
        blends_(conv.blends()),
        clears_(gradient == Gradient::data && may_skip_inputs(conv.evened())),
        graph_(conv.y.dtype) {
    const Format format = format_for_cudnn(conv);
    dy_ = repacking_.admit(conv.y, format, conv.y.dtype);
    const Convolution even = conv.evened();
    const bool data = gradient == Gradient::data;
    factor_ = repacking_.admit(factor_of(gradient, even), format, conv.y.dtype,
                               !data && conv.is_lopsided());
    result_ = repacking_.admit(result_of(gradient, even), format, sums,
                               conv.blend.beta != 0 || (data && conv.is_lopsided()));
    const CudnnGraph::Value dy = graph_.input(dy_);
    const CudnnGraph::Value factor = graph_.input(factor_);
    graph_.output(data ? graph_.data_gradient(dy, factor, even.window)
                       : graph_.filter_gradient(dy, factor, even.window),
                  result_);
  }

  static const char* name(bool blends, bool widens) {
    const char* blended = widens ? "cuDNN, own f32 epilogue" : "cuDNN, own epilogue";
    return blends ? blended : "cuDNN, whole";
  }

  /// Gives `unsupported` if cuDNN has no engine.
  Result<void> build(Context& context) {
    return graph_.build(context, {.last_resorts = !widens()});
  }

  [[nodiscard]] std::string route() const override {
    return fmt::format("{}{}; {}", name(blends_, widens()),
                       repacking_.bytes() > 0 ? ", repacked" : "", graph_.engine());
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacking_.bytes() + graph_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    Convolution conv = for_cudnn(arguments);
    CUACTOR_TRY(dy_.load(stream, conv.y, workspace));
    const bool data = gradient_ == Gradient::data;
    CUACTOR_TRY(data ? factor_.load(stream, conv.w, workspace)
                     : load_evened_x(stream, factor_, conv, workspace));
    result_.locate(result_of(gradient_, conv), workspace);
    // An engine may write only the elements of dx that a window reaches.
    if (clears_) {
      CUACTOR_TRY(stream.zero(result_.data, result_.bytes()));
    }
    std::array addresses{dy_.data, factor_.data, result_.data};
    CUACTOR_TRY(graph_.run(as_cuda(stream), addresses, after(workspace, repacking_.bytes())));
    if (!result_.place && !blends_) {
      return {};
    }
    // The forward pass's epilogue, with nothing to add, crops, unpacks and blends.
    conv.y = result_of(gradient_, conv);
    conv.bias.present = false;
    return enqueue_epilogue(stream, data ? conv.x_within(result_.view()) : result_.view(), conv);
  }

 private:
  [[nodiscard]] bool widens() const { return result_.dtype != dy_.dtype; }

  Gradient gradient_;
  bool blends_;
  bool clears_;
  CudnnOperand dy_;
  CudnnOperand factor_;
  CudnnOperand result_;
  Repacking repacking_;
  CudnnGraph graph_;
};

class DirectGradientPlan final : public Plan {
 public:
  explicit DirectGradientPlan(Gradient gradient) : gradient_(gradient) {}

  [[nodiscard]] std::string route() const override { return name_of(ConvRoute::own_kernel); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    const Convolution conv(arguments);
    if (gradient_ == Gradient::data) {
      return data_gradient_directly(stream, conv);
    }
    // Without input channels, only dbias has elements.
    return conv.w.count() == 0 ? Result<void>{} : filter_gradient_directly(stream, conv);
  }

 private:
  Gradient gradient_;
};

/// Runs the plan of `Convolution::gradient_as_forward`.
class GradientAsForwardPlan final : public Plan {
 public:
  explicit GradientAsForwardPlan(std::unique_ptr<Plan> forward) : forward_(std::move(forward)) {
    passed_over = forward_->passed_over;
  }

  [[nodiscard]] std::string route() const override { return forward_->route(); }
  [[nodiscard]] std::size_t workspace_bytes() const override { return forward_->workspace_bytes(); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    return static_cast<ConvPlan&>(*forward_).convolve(
        stream, for_cudnn(arguments).gradient_as_forward().value(), workspace);
  }

 private:
  std::unique_ptr<Plan> forward_;
};

std::vector<Route> data_gradient_shortcuts(Context& context, const Convolution& conv) {
  const std::optional<Convolution> forward = conv.gradient_as_forward();
  std::vector<Route> routes = forward ? conv_shortcuts(context, *forward) : std::vector<Route>{};
  for (Route& route : routes) {
    route.build = [build = route.build]() -> Result<std::unique_ptr<Plan>> {
      Result<std::unique_ptr<Plan>> plan = build();
      CUACTOR_TRY(plan);
      return std::make_unique<GradientAsForwardPlan>(std::move(*plan));
    };
  }
  return routes;
}

/// Makes dw and then dbias, which take turns at the workspace.
class FilterAndBiasPlan final : public Plan {
 public:
  FilterAndBiasPlan(std::unique_ptr<Plan> filter, std::unique_ptr<Plan> bias)
      : filter_(std::move(filter)), bias_(std::move(bias)) {
    passed_over = filter_->passed_over;
  }

  [[nodiscard]] std::string route() const override { return filter_->route(); }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return std::max(filter_->workspace_bytes(), bias_->workspace_bytes());
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    CUACTOR_TRY(filter_->run(stream, arguments, workspace));
    return bias_->run(stream, Convolution(arguments).bias_sum(), workspace);
  }

 private:
  std::unique_ptr<Plan> filter_;
  std::unique_ptr<Plan> bias_;
};

Result<std::unique_ptr<Plan>> build_gradient(Gradient gradient, Context& context,
                                             const Arguments& arguments) {
  const Convolution conv = for_cudnn(arguments);
  std::vector<Route> routes;
  if (gradient == Gradient::data) {
    routes = data_gradient_shortcuts(context, conv);
  }
  for (const bool wide : {true, false}) {
    // A sum that overflows 16 bits may fit once it is scaled.
    if (!suits_cudnn_evened(conv) ||
        (wide && (size_of(conv.y.dtype) != sizeof(Half) || !conv.blends()))) {
      continue;
    }
    routes.push_back({CudnnGradientPlan::name(conv.blends(), wide),
                      [&, wide]() -> Result<std::unique_ptr<Plan>> {
                        auto plan = std::make_unique<CudnnGradientPlan>(
                            gradient, conv, wide ? DType::f32 : conv.y.dtype);
                        CUACTOR_TRY(plan->build(context));
                        return plan;
                      }});
  }
  routes.push_back({name_of(ConvRoute::own_kernel), [&]() -> Result<std::unique_ptr<Plan>> {
                      return std::make_unique<DirectGradientPlan>(gradient);
                    }});
  return first_route(context, routes);
}

}  // namespace

Result<std::unique_ptr<Plan>> build_data_gradient_on_cuda(Context& context,
                                                          const Arguments& arguments) {
  return build_gradient(Gradient::data, context, arguments);
}

Result<std::unique_ptr<Plan>> build_filter_gradient_on_cuda(Context& context,
                                                            const Arguments& arguments) {
  const Convolution conv(arguments);
  Result<std::unique_ptr<Plan>> filter = build_gradient(Gradient::filter, context, arguments);
  if (!filter || !conv.bias.present) {
    return filter;
  }
  Result<std::unique_ptr<Plan>> bias = build_reduce_on_cuda(context, conv.bias_sum());
  CUACTOR_TRY(bias);
  return std::make_unique<FilterAndBiasPlan>(std::move(*filter), std::move(*bias));
}

}  // namespace cuactor::detail
