#pragma once

// What both depthwise kernels know of a convolution. See depthwise.hpp.

#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>

namespace cuactor::detail {

/// A tensor whose channels are contiguous.
struct DepthwiseImages {
  explicit DepthwiseImages(const TensorView& tensor) {
    if (tensor.present) {
      data = tensor.data;
      image_stride = static_cast<unsigned>(tensor.strides[0]);
      row_stride = static_cast<unsigned>(tensor.strides[2]);
      column_stride = static_cast<unsigned>(tensor.strides[3]);
    }
  }

  /// The column may lie in the padding.
  template <class T>
  [[nodiscard]] __device__ T* at(unsigned image, unsigned row, unsigned column,
                                 unsigned channel) const {
    return static_cast<T*>(data) + ((image * image_stride) + (row * row_stride) + channel) +
           (static_cast<int>(column) * std::int64_t{column_stride});
  }

  void* data = nullptr;
  unsigned image_stride = 0;
  unsigned row_stride = 0;
  unsigned column_stride = 0;
};

/// Positions are unsigned, so that one comparison finds the padding at either end.
struct DepthwiseAxis {
  DepthwiseAxis(const Convolution& conv, std::size_t axis)
      : inputs(static_cast<unsigned>(conv.x.shape[axis + 2])),
        outputs(static_cast<unsigned>(conv.y.shape[axis + 2])),
        taps(static_cast<unsigned>(conv.window.size[axis])),
        before(static_cast<unsigned>(conv.window.before[axis])),
        stride(static_cast<unsigned>(conv.window.stride[axis])),
        dilation(static_cast<unsigned>(conv.window.dilation[axis])) {}

  [[nodiscard]] __device__ unsigned input(unsigned output, unsigned tap) const {
    return (output * stride) + (tap * dilation) - before;
  }

  unsigned inputs;
  unsigned outputs;
  unsigned taps;
  unsigned before;
  unsigned stride;
  unsigned dilation;
};

struct DepthwiseProblem {
  explicit DepthwiseProblem(const Convolution& conv)
      : x(conv.x),
        y(conv.y),
        residual(conv.residual),
        w(conv.w.data),
        bias(conv.bias.present ? conv.bias.data : nullptr),
        bias_stride(conv.bias.present ? conv.bias.strides[0] : 0),
        down(conv, 0),
        across(conv, 1),
        images(static_cast<unsigned>(conv.y.shape[0])),
        channels(static_cast<unsigned>(conv.groups)),
        taps(conv.w.count() / conv.groups),
        flipped(conv.flipped),
        activation(CheapActivation::of(conv.activation).value()) {}

  /// w has each channel's taps together, but a thread wants each tap's channels together, as f32.
  /// So the block copies the weights of up to `slab` channels to rows that lie `pitch` apart.
  template <class T, int batch>
  __device__ void stage_weights(unsigned first, unsigned slab, float* to, unsigned pitch) const {
    const unsigned count = min(slab, channels - first) * taps.value();
    const T* from = static_cast<const T*>(w) + (first * taps.value());
    const unsigned threads = blockDim.x * blockDim.y;
#pragma unroll 1
    for (unsigned start = (threadIdx.y * blockDim.x) + threadIdx.x; start < count;
         start += batch * threads) {
      // A batch of loads is under way before the first is needed.
      T values[batch];
      static_for<batch>(
          [&](int item) { values[item] = from[min(start + (item * threads), count - 1)]; });
      static_for<batch>([&](int item) {
        if (const unsigned index = start + (item * threads); index < count) {
          const auto [channel, tap] = taps.divide(index);
          to[((flipped ? taps.value() - 1 - tap : tap) * pitch) + channel] = widen(values[item]);
        }
      });
    }
  }

  DepthwiseImages x;
  DepthwiseImages y;
  DepthwiseImages residual;
  const void* w;
  const void* bias;
  std::int64_t bias_stride;
  DepthwiseAxis down;
  DepthwiseAxis across;
  unsigned images;
  unsigned channels;
  Divisor taps;
  bool flipped;
  CheapActivation activation;
};

}  // namespace cuactor::detail
