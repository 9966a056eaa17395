#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/convolution/cuda/tile.cuh>

namespace cuactor::detail {
namespace {

template <class T, unsigned sites, unsigned run>
__global__ void __launch_bounds__(tile_threads, sizeof(T) * sites <= 256 ? 3 : 2)
    convolve_tiles(const __grid_constant__ TiledProblem problem) {
  __shared__ uint4 corners[sites];
  extern __shared__ __align__(128) float room[];
  ConvTile<T, sites, run> tile(problem, corners, room);
  tile.prefetch_weights();
  follow_earlier_kernels();
  tile.compute();
}

template <class T>
auto kernel_for(bool whole_packs, int sites) {
  if (whole_packs) {
    return sites == 64 ? convolve_tiles<T, 64, 8> : convolve_tiles<T, 128, 8>;
  }
  return sites == 64 ? convolve_tiles<T, 64, 4> : convolve_tiles<T, 128, 4>;
}

auto kernel_for(const Convolution& conv, const ConvTiling& tiling) {
  if (conv.y.dtype == DType::f32) {
    return tiling.sites == 64 ? convolve_tiles<float, 64, 4> : convolve_tiles<float, 128, 4>;
  }
  const bool whole_packs = conv.x.shape[1] % full_width<Half> == 0;
  return conv.y.dtype == DType::f16 ? kernel_for<Half>(whole_packs, tiling.sites)
                                    : kernel_for<BFloat16>(whole_packs, tiling.sites);
}

std::size_t room_bytes(const ConvTiling& tiling, unsigned slices) {
  return tiling.sites == 64 ? TileRoom<64>::bytes(slices) : TileRoom<128>::bytes(slices);
}

TiledProblem::Axis axis_of(const Convolution& conv, std::size_t axis) {
  const Window& window = conv.window;
  // A flipped window starts at its far end, and steps backwards.
  const std::int64_t start = conv.flipped ? (window.size[axis] - 1) * window.dilation[axis] : 0;
  return {static_cast<unsigned>(conv.x.shape[axis + 2]), Divisor(conv.y.shape[axis + 2]),
          static_cast<unsigned>(window.before[axis] - start),
          static_cast<unsigned>(window.stride[axis]),
          static_cast<unsigned>(conv.flipped ? -window.dilation[axis] : window.dilation[axis])};
}

}  // namespace

Result<void> prepare_tiled(const Convolution& conv, const ConvTiling& tiling) {
  // All plans set the same limit, so that none lowers it for another.
  return check(
      cudaFuncSetAttribute(kernel_for(conv, tiling), cudaFuncAttributeMaxDynamicSharedMemorySize,
                           static_cast<int>(room_bytes(tiling, UINT32_MAX))),
      "cudaFuncSetAttribute");
}

Result<void> convolve_tiled(DeviceStream& stream, const Convolution& conv,
                            const ConvTiling& tiling) {
  const std::int64_t filters = conv.y.shape[1];
  const std::int64_t sites = conv.y.count() / filters;
  const std::int64_t depth = conv.w.count() / filters;
  const std::int64_t filter_tiles = divide_up(filters, tile_filters);
  const bool planar = !conv.y.is_packed(Format::channels_last);
  const TiledProblem problem{
      .x = conv.x.data,
      .w = conv.w.data,
      .bias = conv.bias.present ? conv.bias.data : nullptr,
      .residual = conv.residual.present ? conv.residual.data : nullptr,
      .y = conv.y.data,
      .down = axis_of(conv, 0),
      .across = axis_of(conv, 1),
      .channels = Divisor(conv.x.shape[1]),
      .window_width = Divisor(conv.window.size[1]),
      .filter_tiles = Divisor(filter_tiles),
      .parts = Divisor(tiling.parts),
      .sites = static_cast<unsigned>(sites),
      .filters = static_cast<unsigned>(filters),
      .depth = static_cast<unsigned>(depth),
      .part_slices = static_cast<unsigned>(divide_up(slices_of(conv), tiling.parts)),
      .image_sites = Divisor(sites / conv.y.shape[0]),
      .planar = planar,
      .stores_packs = !planar && filters * size_of(conv.y.dtype) % vector_bytes == 0,
      .activation = CheapActivation::of(conv.activation).value()};
  const std::int64_t blocks = divide_up(sites, tiling.sites) * filter_tiles * tiling.parts;
  launch_kernel(stream, kernel_for(conv, tiling),
                {.blocks = static_cast<unsigned>(blocks),
                 .threads = tile_threads,
                 .shared_bytes = room_bytes(tiling, problem.part_slices),
                 .early = true,
                 .cluster = static_cast<unsigned>(tiling.parts)},
                problem);
  return check_launch("the tiled convolution kernel");
}

}  // namespace cuactor::detail
