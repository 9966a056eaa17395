// The depthwise kernel for wide windows. See depthwise.hpp.

#include <array>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/convolution/cuda/depthwise_problem.cuh>

namespace cuactor::detail {
namespace {

struct DepthwiseGrid {
  /// The blocks.
  Divisor slabs;
  Divisor tiles_across;
  Divisor tiles_down;
  /// A tile.
  Divisor cells_across;
  Divisor cells_down;
  unsigned images;
  unsigned cell_height;
  /// Its patch, whose pixels are copied in a few runs of channels each.
  Divisor patch_width;
  unsigned patch_height;
  unsigned patch_bytes;
  Divisor runs;
  unsigned run;
  unsigned weight_pitch;
};

/// The first image, row, column and channel of a tile or a cell.
struct DepthwiseCorner {
  unsigned image;
  unsigned row;
  unsigned column;
  unsigned channel;
};

/// `start_copy`, or on a GPU that lacks it a plain copy.
template <class Bits>
__device__ void copy_to_patch(void* to, const void* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  start_copy<sizeof(Bits)>(static_cast<unsigned>(__cvta_generic_to_shared(to)), from, wanted);
#else
  *static_cast<Bits*>(to) = wanted ? *static_cast<const Bits*>(from) : Bits{};
#endif
}

/// Starts the copies of the patch under a tile. A thread takes runs that lie below each other.
template <class T, class Bits>
__device__ void stage_depthwise_patch(const DepthwiseProblem& problem, const DepthwiseGrid& grid,
                                      const DepthwiseCorner& tile, T* patch) {
  const unsigned row_runs = grid.patch_width.value() * grid.runs.value();
  const T* x = static_cast<const T*>(problem.x.data);
#pragma unroll 1
  for (unsigned job = (threadIdx.y * blockDim.x) + threadIdx.x; job < grid.images * row_runs;
       job += blockDim.x * blockDim.y) {
    const auto [pixel, run] = grid.runs.divide(job);
    const auto [image, column] = grid.patch_width.divide(pixel);
    const unsigned x_column = problem.across.input(tile.column, 0) + column;
    const unsigned channel = tile.channel + (run * grid.run);
    const bool exists = tile.image + image < problem.images && x_column < problem.across.inputs &&
                        channel < problem.channels;
    const unsigned x_rows = exists ? problem.down.inputs : 0;
    unsigned x_row = problem.down.input(tile.row, 0);
    unsigned offset = ((tile.image + image) * problem.x.image_stride) +
                      (x_row * problem.x.row_stride) + (x_column * problem.x.column_stride) +
                      channel;
    Bits* to = reinterpret_cast<Bits*>(patch) + job + (image * (grid.patch_height - 1) * row_runs);
#pragma unroll 2
    for (unsigned row = 0; row < grid.patch_height; ++row) {
      const bool wanted = x_row++ < x_rows;
      copy_to_patch<Bits>(to, x + (wanted ? offset : 0), wanted);
      to += row_runs;
      offset += problem.x.row_stride;
    }
  }
  end_copy_group();
}

template <class T>
__device__ float2 load_channel_pair(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return *reinterpret_cast<const float2*>(from);
  } else if constexpr (std::is_same_v<T, Half>) {
    return __half22float2(*reinterpret_cast<const __half2*>(from));
  } else {
    const unsigned bits = *reinterpret_cast<const unsigned*>(from);
    return {__uint_as_float(bits << 16U), __uint_as_float(bits & 0xFFFF0000U)};
  }
}

/// The two channels of each pixel in one row of a cell.
using CellRow = std::array<float, cell_width * 2>;

template <class T>
__device__ __forceinline__ void finish_cell_row(const DepthwiseProblem& problem,
                                                const DepthwiseCorner& start, CellRow& sums) {
  const unsigned pixels = problem.across.outputs - start.column;
  if (problem.residual.data != nullptr) {
    const T* from = problem.residual.at<T>(start.image, start.row, start.column, start.channel);
    static_for<cell_width>([&](unsigned pixel) {
      if (pixel < pixels) {
        const float2 residual = load_channel_pair(from + (pixel * problem.residual.column_stride));
        sums[2 * pixel] += residual.x;
        sums[(2 * pixel) + 1] += residual.y;
      }
    });
  }
  problem.activation(sums);
  T* to = problem.y.at<T>(start.image, start.row, start.column, start.channel);
  static_for<cell_width>([&](unsigned pixel) {
    const AlignedVector<T, 2> pair{{convert<T>(sums[2 * pixel]), convert<T>(sums[2 * pixel + 1])}};
    if (pixel < pixels) {
      pair.store(to + (pixel * problem.y.column_stride));
    }
  });
}

/// For windows that are `taps` wide, with no stride along a row. threadIdx.x numbers the slab's
/// pairs of channels, and threadIdx.y the cells.
template <class T, int taps>
__global__ void __launch_bounds__(most_cell_threads, 4)
    convolve_cells(const __grid_constant__ DepthwiseProblem problem,
                   const __grid_constant__ DepthwiseGrid grid) {
  constexpr int span = cell_width - 1 + taps;
  extern __shared__ __align__(16) std::byte cells_room[];
  T* patch = reinterpret_cast<T*>(cells_room);
  auto* weights = reinterpret_cast<float*>(cells_room + grid.patch_bytes);
  const unsigned slab = 2 * blockDim.x;

  const auto [tile_number, slab_number] = grid.slabs.divide(blockIdx.x);
  const auto [tile_line, tile_column] = grid.tiles_across.divide(tile_number);
  const auto [tile_image, tile_row] = grid.tiles_down.divide(tile_line);
  const DepthwiseCorner tile{
      tile_image * grid.images, tile_row * grid.cells_down.value() * grid.cell_height,
      tile_column * grid.cells_across.value() * cell_width, slab_number * slab};
  const auto [cell_line, cell_column] = grid.cells_across.divide(threadIdx.y);
  const auto [cell_image, cell_row] = grid.cells_down.divide(cell_line);
  const DepthwiseCorner cell{tile.image + cell_image, tile.row + (cell_row * grid.cell_height),
                             tile.column + (cell_column * cell_width),
                             tile.channel + (2 * threadIdx.x)};
  const bool has_work = cell.image < problem.images && cell.row < problem.down.outputs &&
                        cell.column < problem.across.outputs && cell.channel < problem.channels;

  follow_earlier_kernels();
  if (sizeof(T) == sizeof(float) || grid.run == full_width<T>) {
    stage_depthwise_patch<T, uint4>(problem, grid, tile, patch);
  } else {
    stage_depthwise_patch<T, uint2>(problem, grid, tile, patch);
  }
  T bias[2]{};
  if (has_work && problem.bias != nullptr) {
    static_for<2>([&](int lane) {
      bias[lane] = static_cast<const T*>(problem.bias)[(cell.channel + lane) * problem.bias_stride];
    });
  }
  problem.stage_weights<T, 2 * taps - 1>(tile.channel, slab, weights, grid.weight_pitch);
  await_copy_groups<0>();
  __syncthreads();
  if (!has_work) {
    return;
  }

  CellRow sums[most_cell_height];
  static_for<most_cell_height>([&](int row) {
    static_for<2 * cell_width>([&](int index) { sums[row][index] = widen(bias[index % 2]); });
  });
  const unsigned first_line =
      (cell_image * grid.patch_height) + ((cell.row - tile.row) * problem.down.stride);
  const unsigned first_pixel = (first_line * grid.patch_width.value()) + (cell_column * cell_width);
  const T* from = patch + (first_pixel * slab) + (2 * threadIdx.x);
  const unsigned lines = ((grid.cell_height - 1) * problem.down.stride) + problem.down.taps;
  // Each line of the patch is loaded once, for all rows of the cell whose windows cover it. Padding
  // is multiplied too: under an infinite weight it gives NaN, as on the host.
#pragma unroll 1
  for (unsigned line = 0; line < lines; ++line, from += grid.patch_width.value() * slab) {
    float2 inputs[span];
    static_for<span>([&](int place) { inputs[place] = load_channel_pair(from + (place * slab)); });
    static_for<most_cell_height>([&](unsigned row) {
      const unsigned tap_row = line - (row * problem.down.stride);
      if (row >= grid.cell_height || tap_row >= problem.down.taps) {
        return;
      }
      const float* row_weights = weights + (tap_row * taps * grid.weight_pitch) + (2 * threadIdx.x);
      static_for<taps>([&](int tap) {
        const float2 weight = load_channel_pair(row_weights + (tap * grid.weight_pitch));
        static_for<cell_width>([&](int pixel) {
          sums[row][2 * pixel] += weight.x * inputs[pixel + tap].x;
          sums[row][(2 * pixel) + 1] += weight.y * inputs[pixel + tap].y;
        });
      });
    });
  }
  static_for<most_cell_height>([&](unsigned row) {
    if (row < grid.cell_height && cell.row + row < problem.down.outputs) {
      finish_cell_row<T>(problem, {cell.image, cell.row + row, cell.column, cell.channel},
                         sums[row]);
    }
  });
}

using CellKernel = void (*)(DepthwiseProblem, DepthwiseGrid);

template <class T>
CellKernel cell_kernel_for(const Window& window) {
  if (window.stride[1] != 1 || window.dilation != Dims{1, 1}) {
    return nullptr;
  }
  return window.size[1] == 5   ? convolve_cells<T, 5>
         : window.size[1] == 7 ? convolve_cells<T, 7>
                               : nullptr;
}

CellKernel cell_kernel_for(const Convolution& conv) {
  return conv.y.dtype == DType::f32   ? cell_kernel_for<float>(conv.window)
         : conv.y.dtype == DType::f16 ? cell_kernel_for<Half>(conv.window)
                                      : cell_kernel_for<BFloat16>(conv.window);
}

}  // namespace

bool has_depthwise_tiles(const Convolution& conv) {
  return cell_kernel_for(conv) != nullptr;
}

Result<void> convolve_depthwise_tiles(DeviceStream& stream, const Convolution& conv,
                                      const DepthwiseTiling& tiling) {
  const DepthwiseGrid grid{
      .slabs = Divisor(divide_up(conv.groups, tiling.slab)),
      .tiles_across = Divisor(divide_up(conv.y.shape[3], tiling.across * cell_width)),
      .tiles_down = Divisor(divide_up(conv.y.shape[2], tiling.down * tiling.cell_height)),
      .cells_across = Divisor(tiling.across),
      .cells_down = Divisor(tiling.down),
      .images = static_cast<unsigned>(tiling.images),
      .cell_height = static_cast<unsigned>(tiling.cell_height),
      .patch_width = Divisor(tiling.patch_width(conv.window)),
      .patch_height = static_cast<unsigned>(tiling.patch_height(conv.window)),
      .patch_bytes = static_cast<unsigned>(tiling.patch_bytes(conv)),
      .runs = Divisor(tiling.slab / tiling.run),
      .run = static_cast<unsigned>(tiling.run),
      .weight_pitch = static_cast<unsigned>(tiling.weight_pitch())};
  const unsigned blocks = grid.slabs.value() * grid.tiles_across.value() * grid.tiles_down.value() *
                          static_cast<unsigned>(divide_up(conv.y.shape[0], tiling.images));
  launch_kernel(
      stream, cell_kernel_for(conv),
      {.blocks = blocks,
       .threads = {static_cast<unsigned>(tiling.slab / 2), static_cast<unsigned>(tiling.cells())},
       .shared_bytes = static_cast<std::size_t>(tiling.shared_bytes(conv)),
       .early = true},
      DepthwiseProblem(conv), grid);
  return check_launch("the tiled depthwise convolution kernel");
}

}  // namespace cuactor::detail
