// Chooses how a GPU runs a convolution.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/common/cuda/timing.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/convolution/cuda/product_plan.hpp>
#include <cuactor/kernels/convolution/cuda/shortcuts.hpp>
#include <cuactor/kernels/convolution/cuda/stem.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {
namespace {

/// How many engines may fail their trial run before the next route is taken.
constexpr std::size_t engines_per_route = 3;

/// "eng32_" for "eng32_k2=2_k6=3".
std::string without_knobs(const std::string& engine) {
  const std::size_t end = engine.find('_');
  return end == std::string::npos ? engine : engine.substr(0, end + 1);
}

class DirectPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return name_of(ConvRoute::own_kernel); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return convolve_directly(stream, Convolution(arguments));
  }
};

/// Runs a plan with the parameters that it was built for, whichever it is given.
class BoundConvPlan final : public Plan {
 public:
  BoundConvPlan(std::unique_ptr<Plan> plan, std::vector<std::byte> parameters)
      : plan_(std::move(plan)), parameters_(std::move(parameters)) {}

  [[nodiscard]] std::string route() const override { return plan_->route(); }
  [[nodiscard]] std::size_t workspace_bytes() const override { return plan_->workspace_bytes(); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    return plan_->run(stream, {arguments.tensors, parameters_}, workspace);
  }

  /// The plan inside, with this one's notes after its own.
  std::unique_ptr<Plan> release() {
    plan_->passed_over.insert(plan_->passed_over.end(), passed_over.begin(), passed_over.end());
    return std::move(plan_);
  }

 private:
  std::unique_ptr<Plan> plan_;
  std::vector<std::byte> parameters_;
};

/// `fastest_route` files its choice under the parameters that it is given. So it gets the timing
/// key in their place, and plans that bring the real ones along.
Result<std::unique_ptr<Plan>> fastest_conv_route(Context& context, const Arguments& arguments,
                                                 std::vector<Route> routes) {
  for (Route& route : routes) {
    route.build = [&arguments, build = route.build]() -> Result<std::unique_ptr<Plan>> {
      Result<std::unique_ptr<Plan>> plan = build();
      CUACTOR_TRY(plan);
      return std::make_unique<BoundConvPlan>(std::move(*plan), arguments.parameter_bytes);
    };
  }
  const Arguments keyed{arguments.tensors, Convolution(arguments).timing_key()};
  Result<std::unique_ptr<Plan>> fastest =
      fastest_route(context, conv_forward_kernel, keyed, routes);
  CUACTOR_TRY(fastest);
  return static_cast<BoundConvPlan&>(**fastest).release();
}

/// Whether the route can run this convolution, and is more than a repeat of its neighbour.
bool applies(ConvRoute route, const Convolution& conv) {
  const bool adds = conv.bias.present || conv.residual.present;
  const bool narrow = size_of(conv.y.dtype) < size_of(DType::f32);
  // A result that overflows 16 bits may fit once it is scaled.
  const bool may_round = !narrow || !conv.blends();
  // cuDNN's fast engines for groups only convolve, and only into x's dtype. So do those for f64.
  const bool may_fuse =
      (conv.groups == 1 && conv.y.dtype != DType::f64) || (!adds && conv.activation.is_identity());
  switch (route) {
    case ConvRoute::fused:
      return may_round && may_fuse && libraries_fuse(conv.activation);
    case ConvRoute::own_activation:
      return may_round && may_fuse && adds && !conv.activation.is_identity();
    case ConvRoute::wide_epilogue:
      return narrow && ((may_fuse && adds) || conv.blends());
    default:
      return true;
  }
}

/// cuDNN recommends its generic engine when no fast one can do all that the route asks. Unless the
/// convolution is tiny, a fast engine for the convolution alone and a pass over y take far less
/// time.
bool is_slow_fusion(ConvRoute route, const Convolution& conv, const std::string& engine) {
  constexpr double tiny_products = 0x1p24;
  const bool fuses = conv.bias.present || conv.residual.present || !conv.activation.is_identity();
  return engine == "eng0" && fuses && route != ConvRoute::own_epilogue && !conv.blends() &&
         conv.products() > tiny_products;
}

/// The route's first engine that passes its trial run.
Result<std::unique_ptr<Plan>> build_with_cudnn(ConvRoute route, Context& context,
                                               const Arguments& arguments) {
  std::vector<std::string> barred;
  std::vector<std::string> failed;
  while (barred.size() < engines_per_route) {
    auto plan = std::make_unique<CudnnConvPlan>(arguments, route);
    CUACTOR_TRY(plan->build(context, barred));
    if (is_slow_fusion(route, Convolution(arguments), plan->engine())) {
      failed.push_back(fmt::format("{} is cuDNN's slow, generic engine", plan->engine()));
      break;
    }
    const Result<void> trial = plan->verify(context);
    if (trial) {
      plan->passed_over.insert(plan->passed_over.begin(), failed.begin(), failed.end());
      return plan;
    }
    if (trial.error().code != ErrorCode::unsupported) {
      return trial.error();
    }
    failed.push_back(trial.error().message);
    barred.push_back(without_knobs(plan->engine()));
  }
  return failure(ErrorCode::unsupported, "{}", fmt::join(failed, ", "));
}

std::vector<Route> cudnn_routes(ConvRoute best, Context& context, const Arguments& arguments) {
  const Convolution conv(arguments);
  std::vector<Route> routes;
  for (const ConvRoute route : {ConvRoute::fused, ConvRoute::own_activation,
                                ConvRoute::wide_epilogue, ConvRoute::own_epilogue}) {
    if (route >= best && suits_cudnn_evened(conv) && applies(route, conv)) {
      routes.push_back(
          {name_of(route), [&, route] { return build_with_cudnn(route, context, arguments); }});
    }
  }
  return routes;
}

void append(std::vector<Route>& routes, const std::vector<Route>& more) {
  routes.insert(routes.end(), more.begin(), more.end());
}

/// Whether an engine that cuDNN compiles could apply an activation that the others cannot.
bool suits_compiled_engine(const Convolution& conv) {
  return size_of(conv.y.dtype) == sizeof(Half) && conv.window.size.size() == 2 &&
         conv.groups == 1 && suits_cudnn(conv) && !conv.blends() &&
         CheapActivation::of(conv.activation) && !libraries_fuse(conv.activation) &&
         conv.y.shape[1] % 8 == 0 && format_for_cudnn(conv) == Format::channels_last;
}

/// cuDNN's best route, and those that may beat it.
std::vector<Route> rivals(Context& context, const Arguments& arguments) {
  std::vector<Route> routes{
      {"cuDNN",
       [&] { return first_route(context, cudnn_routes(ConvRoute::fused, context, arguments)); }}};
  // cuDNN compiles an engine for such an activation. That takes about a second, and the engine may
  // still lose to a precompiled one followed by our kernel, so it is tried only here.
  const Convolution conv = for_engines(arguments);
  if (suits_compiled_engine(conv)) {
    routes.push_back({name_of(ConvRoute::fused),
                      [&] { return build_with_cudnn(ConvRoute::fused, context, arguments); }});
  }
  append(routes, depthwise_routes(context, conv));
  append(routes, stem_routes(context, conv));
  append(routes, product_routes(context, conv));
  append(routes, tiled_routes(context, conv));
  return routes;
}

/// The routes from `best` on. The last takes any convolution.
std::vector<Route> general_conv_routes(ConvRoute best, Context& context,
                                       const Arguments& arguments) {
  const Convolution conv = for_engines(arguments);
  std::vector<Route> routes;
  if (conv.y.dtype == DType::i8) {
    routes.push_back({lowered_route, [&] { return build_lowered_conv(context, arguments); }});
  }
  append(routes, cudnn_routes(best, context, arguments));
  if (best != ConvRoute::own_kernel) {
    append(routes, tiled_routes(context, conv));
  }
  routes.push_back({name_of(ConvRoute::own_kernel), []() -> Result<std::unique_ptr<Plan>> {
                      return std::make_unique<DirectPlan>();
                    }});
  return routes;
}

}  // namespace

// cuDNN takes no empty tensor, and many of its kernels count in 32 bits. Some
// of its engines accept padding that differs at the two ends, and then give wrong numbers.
bool suits_cudnn(const Convolution& conv) {
  const Window& window = conv.window;
  if (conv.y.dtype == DType::i8 || conv.is_lopsided()) {
    return false;
  }
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t padded = conv.x.shape[axis + 2] + window.before[axis] + window.after[axis];
    if (std::max({padded, window.stride[axis], window.dilation[axis]}) > INT32_MAX) {
      return false;
    }
  }
  return conv.x.count() > 0 && conv.w.count() > 0 &&
         std::max({conv.x.count(), conv.w.count(), conv.y.count()}) <= INT32_MAX;
}

bool suits_cudnn_evened(const Convolution& conv) {
  const Convolution even = conv.evened();
  const double grown =
      std::accumulate(even.x.shape.begin(), even.x.shape.end(), 1.0, std::multiplies<double>());
  return conv.x.count() > 0 && grown <= std::max(4 * static_cast<double>(conv.x.count()), 0x1p24) &&
         suits_cudnn(even);
}

Result<std::unique_ptr<Plan>> build_conv_from(ConvRoute best, Context& context,
                                              const Arguments& arguments) {
  return first_route(context, general_conv_routes(best, context, arguments));
}

Result<std::unique_ptr<Plan>> build_conv_on_cuda(Context& context, const Arguments& arguments) {
  if (context.plan_options().time_engines) {
    if (const std::vector<Route> routes = rivals(context, arguments); routes.size() > 1) {
      Result<std::unique_ptr<Plan>> plan = fastest_conv_route(context, arguments, routes);
      if (plan || ends_search(plan.error())) {
        return plan;
      }
    }
  }
  std::vector<Route> routes = conv_shortcuts(context, for_engines(arguments));
  append(routes, general_conv_routes(ConvRoute::fused, context, arguments));
  return first_route(context, routes);
}

}  // namespace cuactor::detail
