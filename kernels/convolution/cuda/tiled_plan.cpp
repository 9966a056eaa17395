#include <algorithm>
#include <memory>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>

namespace cuactor::detail {
namespace {

std::string name_of(const ConvTiling& tiling, DType dtype) {
  return fmt::format("own kernel, {}tiles of {} in {} part{}",
                     dtype == DType::f32 ? "split products, " : "", tiling.sites, tiling.parts,
                     tiling.parts == 1 ? "" : "s");
}

class TiledPlan final : public ConvKernelPlan {
 public:
  TiledPlan(const ConvTiling& tiling, DType dtype) : tiling_(tiling), dtype_(dtype) {}

  [[nodiscard]] std::string route() const override { return name_of(tiling_, dtype_); }

 private:
  Result<void> launch(DeviceStream& stream, const Convolution& conv) override {
    return convolve_tiled(stream, conv, tiling_);
  }

  ConvTiling tiling_;
  DType dtype_;
};

Result<std::unique_ptr<Plan>> build_tiled(const Convolution& conv, const ConvTiling& tiling) {
  CUACTOR_TRY(prepare_tiled(conv, tiling));
  return build_repacked(conv, {.outputs = choose_format({&conv.y, &conv.residual})},
                        [&](const Convolution& /*repacked*/) -> Result<std::unique_ptr<ConvPlan>> {
                          return std::make_unique<TiledPlan>(tiling, conv.y.dtype);
                        });
}

/// The sum of a split product is as exact as f32's only if f32 rounds often too.
constexpr std::int64_t least_split_depth = 128;

bool suits_tiles(const Convolution& conv) {
  const DType dtype = conv.y.dtype;
  return loaded_architecture() >= 80 && dtype != DType::f64 && conv.window.size.size() == 2 &&
         conv.groups == 1 && suits_cudnn_evened(conv) && !conv.blends() &&
         conv.x.shape[1] % 4 == 0 && conv.w.count() <= INT32_MAX / 2 &&
         (dtype != DType::f32 || conv.w.count() / conv.w.shape[0] >= least_split_depth);
}

std::int64_t tiles_of(const Convolution& conv, int sites) {
  const std::int64_t filters = conv.y.shape[1];
  return divide_up(conv.y.count() / filters, sites) * divide_up(filters, tile_filters);
}

/// An estimate of the time, in slices of a small tile.
double tiling_cost(const Convolution& conv, const ConvTiling& tiling, int multiprocessors) {
  const std::int64_t rounds =
      divide_up(tiles_of(conv, tiling.sites) * tiling.parts, multiprocessors);
  const double start = conv.y.dtype == DType::f32 ? 1 : 2;
  const double block = static_cast<double>(divide_up(slices_of(conv), tiling.parts)) +
                       (tiling.parts == 1 ? start : 2 * start);
  return (static_cast<double>(rounds) + 0.5) * block * (tiling.sites == 64 ? 1 : 1.75);
}

}  // namespace

std::vector<Route> tiled_routes(const Context& context, const Convolution& conv) {
  if (!suits_tiles(conv)) {
    return {};
  }
  constexpr std::int64_t most_blocks_per_multiprocessor = 3;
  const int multiprocessors = context.properties().multiprocessors;
  const int most_parts = loaded_architecture() >= 90 ? 8 : 1;
  std::vector<ConvTiling> tilings;
  for (const int sites : {64, 128}) {
    // Parts only serve to give idle multiprocessors work.
    const std::int64_t useful =
        most_blocks_per_multiprocessor * multiprocessors / tiles_of(conv, sites);
    for (int parts = 1;
         parts == 1 || parts <= std::min<std::int64_t>({most_parts, slices_of(conv), useful});
         parts *= 2) {
      tilings.push_back({sites, parts});
    }
  }
  std::ranges::stable_sort(tilings, {}, [&](const ConvTiling& tiling) {
    return tiling_cost(conv, tiling, multiprocessors);
  });
  std::vector<Route> routes(tilings.size());
  std::ranges::transform(tilings, routes.begin(), [&](const ConvTiling& tiling) {
    return Route{name_of(tiling, conv.y.dtype),
                 [conv, tiling] { return build_tiled(conv, tiling); }};
  });
  return routes;
}

}  // namespace cuactor::detail
