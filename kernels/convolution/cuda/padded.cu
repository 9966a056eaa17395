#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/convolution/cuda/padded.hpp>

namespace cuactor::detail {
namespace {

using Quad = AlignedVector<std::uint16_t, 4>;

struct Padded {
  static Padded of(const TensorView& source, const TensorView& copy) {
    Layout from = source.layout();
    Layout to = copy.layout();
    from.shape[1] = to.shape[1] = 1;
    return {OffsetCalculator<2>({&to, &from}), static_cast<std::uint16_t*>(copy.data),
            static_cast<const std::uint16_t*>(source.data), source.strides[1]};
  }

  /// The copy's, then the source's.
  OffsetCalculator<2> pixels;
  std::uint16_t* to;
  const std::uint16_t* from;
  std::int64_t channel_distance;
};

__global__ void pad_pixels(const __grid_constant__ std::array<Padded, 2> tensors, int channels,
                           int padded_channels) {
  follow_earlier_kernels();
  static_for<2>([&](int which) {
    const Padded& tensor = tensors[which];
    for (std::int64_t pixel = grid_index(); pixel < tensor.pixels.count(); pixel += grid_step()) {
      const auto at = tensor.pixels.at(pixel);
      for (int first = 0; first < padded_channels; first += 4) {
        Quad quad{};
        static_for<4>([&](int component) {
          if (first + component < channels) {
            quad.values[component] =
                tensor.from[at[1] + ((first + component) * tensor.channel_distance)];
          }
        });
        quad.store(tensor.to + at[0] + first);
      }
    }
  });
}

}  // namespace

Result<void> pad_channels(DeviceStream& stream, const std::array<TensorView, 2>& sources,
                          const std::array<TensorView, 2>& copies) {
  const std::array tensors{Padded::of(sources[0], copies[0]), Padded::of(sources[1], copies[1])};
  const std::int64_t pixels = std::max(tensors[0].pixels.count(), tensors[1].pixels.count());
  launch_kernel(stream, pad_pixels, {.blocks = blocks_for(pixels), .early = true}, tensors,
                static_cast<int>(sources[0].shape[1]), static_cast<int>(copies[0].shape[1]));
  return check_launch("the kernel that pads channels");
}

}  // namespace cuactor::detail
