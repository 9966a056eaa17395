#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/convolution/cuda/conv_plan.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* depthwise_route = "own kernel, depthwise";

/// The least size of a piece that cuts `count` into as few pieces as `most` does.
std::int64_t even_piece(std::int64_t count, std::int64_t most) {
  return divide_up(count, divide_up(count, most));
}

/// An estimate of the time, in instructions of one of a multiprocessor's four schedulers.
double depthwise_cost(const Convolution& conv, const DepthwiseTiling& tiling, int multiprocessors) {
  const Window& window = conv.window;
  const std::int64_t blocks = divide_up(conv.groups, tiling.slab) *
                              divide_up(conv.y.shape[0], tiling.images) *
                              divide_up(conv.y.shape[2], tiling.down * tiling.cell_height) *
                              divide_up(conv.y.shape[3], tiling.across * cell_width);
  const std::int64_t threads = tiling.cells() * tiling.slab / 2;
  const std::int64_t taps = window.size[0] * window.size[1];
  const std::int64_t lines = ((tiling.cell_height - 1) * window.stride[0]) + window.size[0];
  const std::int64_t span = cell_width - 1 + window.size[1];
  const std::int64_t staging = tiling.patch_bytes(conv) + (tiling.slab * taps * 12);
  const std::int64_t per_thread = 150 + (staging / threads) + (lines * span * 4) +
                                  (tiling.cell_height * ((taps * ((2 * cell_width) + 1)) + 80));
  const double warps_per_scheduler =
      static_cast<double>(blocks * divide_up(threads, 32)) / (4.0 * multiprocessors);
  // A scheduler needs a few warps to keep busy.
  return static_cast<double>(per_thread) * (warps_per_scheduler + 2);
}

std::optional<DepthwiseTiling> choose_depthwise_tiling(const Convolution& conv,
                                                       int multiprocessors) {
  // Two whole sectors of each pixel.
  constexpr std::int64_t slab_bytes = 64;
  // Every GPU gives a block this much without being asked.
  constexpr std::int64_t most_shared_bytes = std::int64_t{44} << 10U;
  if (!has_depthwise_tiles(conv)) {
    return std::nullopt;
  }
  const auto element = static_cast<std::int64_t>(size_of(conv.x.dtype));
  const std::int64_t run = vector_axis(conv.x) == 1U ? 16 / element : depthwise_channels;
  const std::int64_t slab = even_piece(conv.groups / run, slab_bytes / element / run) * run;
  const std::int64_t cells = most_cell_threads / (slab / 2);
  std::optional<DepthwiseTiling> best;
  double least = 0;
  for (std::int64_t height = 1; height <= most_cell_height; ++height) {
    for (std::int64_t across = 1; across <= cells; ++across) {
      for (std::int64_t down = 1; across * down <= cells; ++down) {
        const DepthwiseTiling tiling{
            slab, run, height, across, down, even_piece(conv.y.shape[0], cells / (across * down))};
        const double cost = depthwise_cost(conv, tiling, multiprocessors);
        if (tiling.shared_bytes(conv) <= most_shared_bytes && (!best || cost < least)) {
          best = tiling;
          least = cost;
        }
      }
    }
  }
  return best;
}

class DepthwisePlan final : public ConvKernelPlan {
 public:
  DepthwisePlan(const Convolution& conv, int multiprocessors)
      : multiprocessors_(multiprocessors),
        tiling_(choose_depthwise_tiling(conv, multiprocessors)) {}

  [[nodiscard]] std::string route() const override { return depthwise_route; }

 private:
  Result<void> launch(DeviceStream& stream, const Convolution& conv) override {
    return tiling_ ? convolve_depthwise_tiles(stream, conv, *tiling_)
                   : convolve_depthwise_strips(stream, conv, multiprocessors_);
  }

  int multiprocessors_;
  std::optional<DepthwiseTiling> tiling_;
};

/// Whether each thread's channels are one aligned vector, at an offset that fits 32 bits.
bool has_channel_vectors(const TensorView& tensor) {
  for (const std::size_t axis : {0, 2, 3}) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] % depthwise_channels != 0) {
      return false;
    }
  }
  return tensor.strides[1] == 1 && tensor.shape[1] % depthwise_channels == 0 &&
         tensor.alignment() >= depthwise_channels * size_of(tensor.dtype) &&
         tensor.extent() <= INT32_MAX;
}

bool suits_depthwise_kernel(const Convolution& conv) {
  // cuDNN's limits on sizes are this kernel's too. A strip's last window may lie
  // several strides past the row, and its position must still fit 32 bits.
  return conv.window.size.size() == 2 && conv.groups == conv.x.shape[1] &&
         conv.groups == conv.y.shape[1] && conv.y.dtype != DType::f64 && suits_cudnn_evened(conv) &&
         conv.y.count() > 0 && std::ranges::max(conv.window.stride) <= INT16_MAX &&
         !conv.blends() && conv.w.is_packed() &&
         conv.w.count() / conv.groups <= depthwise_most_taps && has_channel_vectors(conv.x) &&
         has_channel_vectors(conv.y) &&
         (!conv.residual.present || has_channel_vectors(conv.residual));
}

}  // namespace

std::vector<Route> depthwise_routes(const Context& context, const Convolution& conv) {
  if (!suits_depthwise_kernel(conv)) {
    return {};
  }
  return {{depthwise_route, [&context, conv]() -> Result<std::unique_ptr<Plan>> {
             return std::make_unique<DepthwisePlan>(conv, context.properties().multiprocessors);
           }}};
}

}  // namespace cuactor::detail
