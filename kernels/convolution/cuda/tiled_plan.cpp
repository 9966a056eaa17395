#include <memory>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>

namespace cuactor::detail {
namespace {

std::string name_of(const ConvTiling& tiling) {
  return fmt::format("own kernel, tiles of {} in {} part{}", tiling.sites, tiling.parts,
                     tiling.parts == 1 ? "" : "s");
}

class TiledPlan final : public Plan {
 public:
  explicit TiledPlan(const ConvTiling& tiling) : tiling_(tiling) {}

  [[nodiscard]] std::string route() const override { return name_of(tiling_); }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return convolve_tiled(stream, for_engines(arguments), tiling_);
  }

 private:
  ConvTiling tiling_;
};

}  // namespace

std::vector<Route> tiled_routes(const Context& context, const Arguments& arguments) {
  const Convolution conv = for_engines(arguments);
  const int architecture = loaded_architecture();
  if (architecture < 80 || !is_plain_product(conv) || conv.x.shape[1] % 4 != 0 ||
      conv.w.count() > INT32_MAX / 2) {
    return {};
  }
  const std::int64_t filters = conv.y.shape[1];
  const std::int64_t slices = divide_up(conv.w.count() / filters, slice_depth);
  const int most_parts = architecture >= 90 ? 8 : 1;
  std::vector<Route> routes;
  for (const int sites : {64, 128}) {
    const std::int64_t tiles =
        divide_up(conv.y.count() / filters, sites) * divide_up(filters, tile_filters);
    // Parts only serve to give idle multiprocessors work.
    const std::int64_t useful = std::int64_t{3} * context.properties().multiprocessors / tiles;
    for (int parts = 1; parts == 1 || parts <= std::min<std::int64_t>({most_parts, slices, useful});
         parts *= 2) {
      const ConvTiling tiling{sites, parts};
      routes.push_back({name_of(tiling), [conv, tiling]() -> Result<std::unique_ptr<Plan>> {
                          CUACTOR_TRY(prepare_tiled(conv, tiling));
                          return std::make_unique<TiledPlan>(tiling);
                        }});
    }
  }
  return routes;
}

}  // namespace cuactor::detail
