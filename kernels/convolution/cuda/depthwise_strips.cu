// A thread computes a *strip* of y: a few neighbouring pixels of one row, for a vector of channels.
// Their windows overlap, so each pixel of x that it loads serves several sums. A block takes a
// *slab* of up to 64 channels, and strips that lie below each other and so share rows in the cache.

#include <array>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise_problem.cuh>

namespace cuactor::detail {
namespace {

constexpr unsigned most_slab_vectors = 16;
/// From one tap's weights to the next's in shared memory. The gap spreads them over the banks.
constexpr unsigned slab_pitch = (most_slab_vectors + 1) * depthwise_channels;
static_assert(depthwise_most_taps * slab_pitch * sizeof(float) <= 48 * 1024);

template <class T>
using ChannelVector = AlignedVector<T, depthwise_channels>;

/// A thread's channels as whole registers. Held as 16-bit values, they would be taken apart and put
/// together again wherever a load is conditional.
template <class T>
using ChannelBits = std::conditional_t<std::is_same_v<T, float>, float4, uint2>;

template <class T>
__device__ ChannelVector<float> widen_channels(const ChannelBits<T> bits) {
  if constexpr (std::is_same_v<T, float>) {
    return {{bits.x, bits.y, bits.z, bits.w}};
  } else if constexpr (std::is_same_v<T, Half>) {
    const float2 front = __half22float2(reinterpret_cast<const __half2&>(bits.x));
    const float2 back = __half22float2(reinterpret_cast<const __half2&>(bits.y));
    return {{front.x, front.y, back.x, back.y}};
  } else {
    constexpr unsigned upper = 0xFFFF0000;
    return {{__uint_as_float(bits.x << 16U), __uint_as_float(bits.x & upper),
             __uint_as_float(bits.y << 16U), __uint_as_float(bits.y & upper)}};
  }
}

struct StripGrid {
  Divisor slabs;
  Divisor rows;
  Divisor strips_per_row;
};

/// Takes `taps` columns of the window at a time, for strips of `pixels`. With one tap it takes any
/// window. With more, `stride` must be that along a row, and there must be no dilation along it.
template <class T, int taps, int stride, int pixels>
__global__ void __launch_bounds__(block_threads, 2)
    convolve_strips(const __grid_constant__ DepthwiseProblem problem,
                    const __grid_constant__ StripGrid grid) {
  constexpr int width = depthwise_channels;
  constexpr int span = ((pixels - 1) * stride) + taps;
  extern __shared__ __align__(16) float slab_weights[];

  const auto [block, slab] = grid.slabs.divide(blockIdx.x);
  const auto [strip_column, row] = grid.rows.divide((block * blockDim.y) + threadIdx.y);
  const auto [image, strip] = grid.strips_per_row.divide(strip_column);
  const unsigned column = strip * pixels;
  const unsigned first_channel = slab * blockDim.x * width;
  const unsigned channel = first_channel + (threadIdx.x * width);
  const bool has_work = image < problem.images && channel < problem.channels;

  follow_earlier_kernels();
  ChannelVector<T> bias{};
  if (has_work && problem.bias != nullptr) {
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      bias.values[lane] =
          static_cast<const T*>(problem.bias)[(channel + lane) * problem.bias_stride];
    }
  }
  problem.stage_weights<T, 4>(first_channel, blockDim.x * width, slab_weights, slab_pitch);
  __syncthreads();
  if (!has_work) {
    return;
  }

  std::array<float, pixels * width> sums;
#pragma unroll
  for (int index = 0; index < pixels * width; ++index) {
    sums[index] = widen(bias.values[index % width]);
  }
  const unsigned spacing = taps == 1 ? problem.across.stride : 1;
  const std::int64_t step = std::int64_t{spacing} * problem.x.column_stride;
  const unsigned window_width = taps == 1 ? problem.across.taps : taps;
  const float* weights = slab_weights + (threadIdx.x * width);
#pragma unroll 1
  for (unsigned tap_row = 0; tap_row < problem.down.taps; ++tap_row) {
    const unsigned x_row = problem.down.input(row, tap_row);
    const unsigned row_length = x_row < problem.down.inputs ? problem.across.inputs : 0;
#pragma unroll 1
    for (unsigned first_tap = 0; first_tap < window_width; first_tap += taps) {
      // Padding is multiplied too: under an infinite weight it gives NaN, as on the host.
      const unsigned x_column = problem.across.input(column, first_tap);
      const T* from = problem.x.at<T>(image, x_row, x_column, channel);
      ChannelBits<T> loaded[span]{};
#pragma unroll
      for (int place = 0; place < span; ++place, from += step) {
        if (x_column + (place * spacing) < row_length) {
          loaded[place] = *reinterpret_cast<const ChannelBits<T>*>(from);
        }
      }
      ChannelVector<float> inputs[span];
#pragma unroll
      for (int place = 0; place < span; ++place) {
        inputs[place] = widen_channels<T>(loaded[place]);
      }
#pragma unroll
      for (int tap = 0; tap < taps; ++tap, weights += slab_pitch) {
        const auto weight = ChannelVector<float>::load(weights);
#pragma unroll
        for (int index = 0; index < pixels * width; ++index) {
          sums[index] += weight.values[index % width] *
                         inputs[(index / width * stride) + tap].values[index % width];
        }
      }
    }
  }

  if (problem.residual.data != nullptr) {
#pragma unroll
    for (int pixel = 0; pixel < pixels; ++pixel) {
      if (column + pixel < problem.across.outputs) {
        const ChannelVector<float> residual =
            widen_channels<T>(*reinterpret_cast<const ChannelBits<T>*>(
                problem.residual.at<T>(image, row, column + pixel, channel)));
#pragma unroll
        for (int lane = 0; lane < width; ++lane) {
          sums[(pixel * width) + lane] += residual.values[lane];
        }
      }
    }
  }
  problem.activation(sums);
  T* to = problem.y.at<T>(image, row, column, channel);
#pragma unroll
  for (int pixel = 0; pixel < pixels; ++pixel, to += problem.y.column_stride) {
    if (column + pixel < problem.across.outputs) {
      ChannelVector<T> result;
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        result.values[lane] = convert<T>(sums[(pixel * width) + lane]);
      }
      result.store(to);
    }
  }
}

struct StripKernel {
  void (*function)(DepthwiseProblem, StripGrid);
  int pixels;
};

/// Long strips load least. Short ones spread a small convolution over more multiprocessors.
template <class T, int taps, int stride>
StripKernel strip_kernel(bool is_small) {
  if constexpr (std::is_same_v<T, float>) {
    return {convolve_strips<T, taps, stride, 4>, 4};
  } else {
    return is_small ? StripKernel{convolve_strips<T, taps, stride, 2>, 2}
                    : StripKernel{convolve_strips<T, taps, stride, 8 / stride>, 8 / stride};
  }
}

template <class T>
StripKernel strip_kernel_for(const DepthwiseAxis& across, bool is_small) {
  const auto is = [&](unsigned taps, unsigned stride) {
    return across.taps == taps && across.stride == stride && across.dilation == 1;
  };
  return is(3, 1)   ? strip_kernel<T, 3, 1>(is_small)
         : is(3, 2) ? strip_kernel<T, 3, 2>(is_small)
         : is(5, 2) ? strip_kernel<T, 5, 2>(is_small)
                    : strip_kernel<T, 1, 1>(is_small);
}

}  // namespace

Result<void> convolve_depthwise_strips(DeviceStream& stream, const Convolution& conv,
                                       int multiprocessors) {
  const DepthwiseAxis across(conv, 1);
  // Long strips would leave multiprocessors without a block.
  const bool is_small =
      conv.y.count() < std::int64_t{multiprocessors} * block_threads * depthwise_channels * 8;
  const StripKernel kernel = conv.y.dtype == DType::f32 ? strip_kernel_for<float>(across, is_small)
                             : conv.y.dtype == DType::f16
                                 ? strip_kernel_for<Half>(across, is_small)
                                 : strip_kernel_for<BFloat16>(across, is_small);
  const std::int64_t taps = conv.w.count() / conv.groups;
  const std::int64_t vectors = conv.groups / depthwise_channels;
  const std::int64_t slabs = divide_up(vectors, most_slab_vectors);
  const auto slab_vectors = static_cast<unsigned>(divide_up(vectors, slabs));
  const unsigned block_strips = block_threads / slab_vectors;
  const std::int64_t strips_per_row = divide_up(conv.y.shape[3], kernel.pixels);
  const std::int64_t strips = conv.y.shape[0] * conv.y.shape[2] * strips_per_row;
  launch_kernel(stream, kernel.function,
                {.blocks = static_cast<unsigned>(divide_up(strips, block_strips) * slabs),
                 .threads = {slab_vectors, block_strips},
                 .shared_bytes = static_cast<std::size_t>(taps) * slab_pitch * sizeof(float),
                 .early = true},
                DepthwiseProblem(conv),
                {Divisor(slabs), Divisor(conv.y.shape[2]), Divisor(strips_per_row)});
  return check_launch("the depthwise convolution kernel");
}

}  // namespace cuactor::detail
