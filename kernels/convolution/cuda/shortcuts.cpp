// The rules by which a convolution leaves cuDNN without autotuning. Their limits come from
// timing every route on about 250 layers, on an H200.

#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>
#include <cuactor/kernels/convolution/cuda/product_plan.hpp>
#include <cuactor/kernels/convolution/cuda/shortcuts.hpp>
#include <cuactor/kernels/convolution/cuda/stem.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>

namespace cuactor::detail {
namespace {

/// Whether a pixel with these channels is whole vectors of f16, as the libraries' fast kernels
/// need.
bool has_whole_vectors(const TensorView& tensor) {
  return tensor.shape[1] % 8 == 0;
}

bool has_inputs_last(const Convolution& conv) {
  return fits_engines(conv.x, Format::channels_last) && fits_engines(conv.w, Format::channels_last);
}

bool prefers_stem(const Convolution& conv) {
  if (!has_whole_vectors(conv.x)) {
    return conv.products() >= 0x1p20;
  }
  // Gathering a patch still pays if many windows share its pixels.
  const std::size_t last = conv.window.size.size() - 1;
  return conv.window.stride[last] == 1 && conv.window.size[last] > 1 && conv.products() >= 0x1p26;
}

bool prefers_product(const Convolution& conv) {
  const bool whole = has_whole_vectors(conv.x);
  return conv.is_pointwise() ? whole : !whole && conv.products() >= 0x1p20;
}

bool prefers_split_tiles(const Context& context, const Convolution& conv) {
  // Other GPUs were not measured, and many have tensor cores that are too slow for three products.
  if (context.plan_options().allow_tf32 || context.properties().compute_capability != 90) {
    return false;
  }
  // Half-empty tiles do not pay for repacking.
  return conv.products() >= 0x1p26 &&
         (has_inputs_last(conv) || (conv.y.shape[1] > tile_filters / 2 && !conv.is_pointwise()));
}

/// cuBLASLt multiplies faster, which counts only in long sums. Our tiles start sooner, apply more
/// activations, and store rows of any length.
bool prefers_pointwise_tiles(const Convolution& conv) {
  const std::int64_t channels = conv.x.shape[1];
  const bool saves_pass = CheapActivation::of(conv.activation) && !libraries_fuse(conv.activation);
  const bool is_small = channels <= 128 && conv.products() <= 0x1p26;
  return has_inputs_last(conv) && channels <= 256 &&
         (saves_pass || is_small || !has_whole_vectors(conv.y));
}

bool prefers_tiles(const Context& context, const Convolution& conv) {
  if (conv.y.dtype == DType::f32) {
    return prefers_split_tiles(context, conv);
  }
  if (conv.is_pointwise()) {
    return prefers_pointwise_tiles(conv);
  }
  // cuDNN's fastest kernels take a tap's channels 32 at a time. Our tiles run on from tap to tap.
  const bool is_ragged =
      conv.x.shape[1] < 128 && conv.x.shape[1] % 32 != 0 && conv.y.shape[1] >= tile_filters / 2;
  // Our tiles spread a small convolution over more multiprocessors.
  const bool is_small = has_inputs_last(conv) && conv.products() <= 0x1p28;
  return conv.products() >= 0x1p24 && (is_ragged || is_small);
}

}  // namespace

std::vector<Route> conv_shortcuts(Context& context, const Convolution& conv) {
  std::vector<Route> routes = depthwise_routes(context, conv);
  const auto offer = [&](const std::vector<Route>& more) {
    routes.insert(routes.end(), more.begin(), more.end());
  };
  if (prefers_stem(conv)) {
    offer(stem_routes(context, conv));
  }
  if (prefers_tiles(context, conv)) {
    offer(tiled_routes(context, conv));
  }
  if (prefers_product(conv)) {
    offer(product_routes(context, conv));
  }
  return routes;
}

}  // namespace cuactor::detail
