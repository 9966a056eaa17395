#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/stem.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* stem_route = "own kernel, few channels";
constexpr std::int64_t stem_most_channels = 16;
/// Every GPU from compute capability 8.0 on gives a block this much.
constexpr std::size_t stem_most_shared_bytes = std::size_t{96} << 10U;
/// More would leave room for fewer blocks, so it is used only where it must be.
constexpr std::size_t stem_usual_shared_bytes = std::size_t{54} << 10U;

Convolution with_three_axes(Convolution conv) {
  conv.raise_rank(max_spatial_rank);
  return conv;
}

class StemPlan final : public ConvKernelPlan {
 public:
  explicit StemPlan(const StemTiling& tiling) : tiling_(tiling) {}

  [[nodiscard]] std::string route() const override { return stem_route; }

 private:
  Result<void> launch(DeviceStream& stream, const Convolution& conv) override {
    return convolve_stem(stream, with_three_axes(conv), tiling_);
  }

  StemTiling tiling_;
};

/// Tiles of this width, if a patch and one bank's weights fit shared memory.
std::optional<StemTiling> stem_tiling_of_width(const Convolution& conv, std::int64_t width) {
  constexpr auto too_many = static_cast<std::int64_t>(stem_most_shared_bytes);
  const Window& window = conv.window;
  const std::int64_t quads = divide_up(conv.x.shape[1], 4);
  StemTiling tiling{.tile = {1, stem_sites / width, width},
                    .patch = {},
                    .patch_quads = quads,
                    .tiles = conv.y.shape[0],
                    .terms = quads,
                    .pitch = 0};
  for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
    tiling.patch[axis] = ((tiling.tile[axis] - 1) * window.stride[axis]) +
                         ((window.size[axis] - 1) * window.dilation[axis]) + 1;
    tiling.patch_quads = std::min(tiling.patch_quads * tiling.patch[axis], too_many);
    tiling.tiles *= divide_up(conv.y.shape[axis + 2], tiling.tile[axis]);
    tiling.terms *= window.size[axis];
  }
  // An odd number of steps keeps a warp's loads of weights free of bank conflicts.
  const std::int64_t steps = divide_up(tiling.terms, stem_step_terms);
  tiling.pitch = (steps + 1 - (steps % 2)) * stem_step_terms;
  return tiling.shared_bytes() <= stem_most_shared_bytes ? std::optional(tiling) : std::nullopt;
}

std::optional<StemTiling> choose_stem_tiling(const Convolution& conv, int multiprocessors) {
  const std::int64_t banks = divide_up(conv.y.shape[1], stem_bank_filters);
  // In the time that it takes to gather a quad.
  const auto cost = [&](const StemTiling& tiling) {
    return static_cast<double>(tiling.tiles) *
           static_cast<double>(tiling.patch_quads + (banks * (1000 + (64 * tiling.terms))));
  };
  std::optional<StemTiling> best;
  for (std::int64_t width = stem_sites; width >= 8; width /= 2) {
    const std::optional<StemTiling> tiling = stem_tiling_of_width(conv, width);
    if (tiling && (!best || cost(*tiling) < cost(*best))) {
      best = tiling;
    }
  }
  if (!best) {
    return best;
  }
  // The more banks a block has, the less often a patch is gathered, but few tiles need many blocks.
  const std::int64_t room = std::int64_t{multiprocessors} * stem_blocks_per_multiprocessor;
  std::int64_t sets = std::clamp<std::int64_t>(room / best->tiles, 1, banks);
  best->banks_per_block = std::min<std::int64_t>(divide_up(banks, sets), 64);
  while (best->banks_per_block > 1 && best->shared_bytes() > stem_usual_shared_bytes) {
    --best->banks_per_block;
  }
  sets = divide_up(banks, best->banks_per_block);
  best->banks_per_block = divide_up(banks, sets);
  best->blocks = std::clamp<std::int64_t>(room / sets, 1, best->tiles);
  return best;
}

}  // namespace

std::vector<Route> stem_routes(const Context& context, const Convolution& conv) {
  if (loaded_architecture() < 80 || size_of(conv.y.dtype) != sizeof(Half) || conv.groups != 1 ||
      conv.x.shape[1] > stem_most_channels || conv.residual.present || conv.blends() ||
      conv.flipped || !suits_cudnn_evened(conv) ||
      std::max({conv.x.extent(), conv.w.extent(), conv.y.extent()}) > INT32_MAX) {
    return {};
  }
  const std::optional<StemTiling> tiling =
      choose_stem_tiling(with_three_axes(conv), context.properties().multiprocessors);
  if (!tiling) {
    return {};
  }
  return {{stem_route, [dtype = conv.y.dtype, tiling]() -> Result<std::unique_ptr<Plan>> {
             CUACTOR_TRY(prepare_stem(dtype, stem_most_shared_bytes));
             return std::make_unique<StemPlan>(*tiling);
           }}};
}

}  // namespace cuactor::detail
