// The rules by which a convolution leaves cuDNN without autotuning.

#include <cuactor/base/knob.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>
#include <cuactor/kernels/convolution/cuda/product_plan.hpp>
#include <cuactor/kernels/convolution/cuda/shortcuts.hpp>
#include <cuactor/kernels/convolution/cuda/stem.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>

namespace cuactor::detail {
namespace {

bool prefers_stem(const Convolution& conv) {
  return conv.x.shape[1] % 8 != 0 && conv.products() >= 0x1p20;
}

bool prefers_product(const Convolution& conv) {
  const bool aligned = conv.x.shape[1] % 8 == 0;
  return conv.is_pointwise() ? aligned : !aligned && conv.products() >= 0x1p20;
}

bool prefers_tiles(const Context& context, const Convolution& conv) {
  if (conv.y.dtype == DType::f32) {
    return !context.plan_options().allow_tf32 && context.properties().compute_capability == 90 &&
           conv.products() >= 0x1p26;
  }
  return fits_engines(conv.x, Format::channels_last) &&
         fits_engines(conv.w, Format::channels_last) && !conv.is_pointwise() &&
         conv.products() >= 0x1p24 && conv.products() <= 0x1p28;
}

}  // namespace

std::vector<Route> conv_shortcuts(Context& context, const Convolution& conv) {
  std::vector<Route> routes;
  const long forced = knob("CONV_ROUTE", 0);
  const auto offer = [&](bool preferred, const std::vector<Route>& more) {
    if (preferred) {
      routes.insert(routes.end(), more.begin(), more.end());
    }
  };
  offer(forced == 0, depthwise_routes(context, conv));
  offer(forced == 0 ? prefers_stem(conv) : forced == 2, stem_routes(context, conv));
  offer(forced == 0 ? prefers_product(conv) : forced == 3, product_routes(context, conv));
  offer(forced == 0 ? prefers_tiles(context, conv) : forced == 4, tiled_routes(context, conv));
  if (forced > 1 && routes.empty()) {
    routes.push_back({"none", []() -> Result<std::unique_ptr<Plan>> {
                        return Error{ErrorCode::device_lost, "none"};
                      }});
  }
  return routes;
}

}  // namespace cuactor::detail
