// Max pooling as image networks use it. With 32-bit indices and a few loads in flight at once, it
// is bound by memory, where the general kernel is bound by latency.

#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>

namespace cuactor::detail {
namespace {

constexpr int largest_window = 3;

struct ImageAxis {
  int input;
  Divisor output;
  int window;
  int before;
  int stride;

  /// A tap outside the window or x repeats one inside, which changes no maximum.
  [[nodiscard]] __device__ int tap(unsigned position, int number) const {
    const int start = (static_cast<int>(position) * stride) - before;
    return min(max(start + min(number, window - 1), 0), input - 1);
  }
};

template <class T>
__global__ void pool_maxima(T* y, const T* x, ImageAxis down, ImageAxis across, Divisor packs,
                            std::int64_t count) {
  constexpr int width = full_width<T>;
  follow_earlier_kernels();
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    const auto site = packs.divide(static_cast<unsigned>(index));
    const auto line = across.output.divide(site.quotient);
    const auto image = down.output.divide(line.quotient);
    Pack<T> taps[largest_window * largest_window];
    static_for<largest_window * largest_window>([&](int tap) {
      const unsigned row =
          (image.quotient * down.input) + down.tap(image.remainder, tap / largest_window);
      const unsigned pixel =
          (row * across.input) + across.tap(line.remainder, tap % largest_window);
      taps[tap] = Pack<T>::load(x + (((pixel * packs.value()) + site.remainder) * width));
    });
    Pack<T> largest = taps[0];
    static_for<(largest_window * largest_window) - 1>(
        [&](int tap) { largest = largest.maximum(taps[tap + 1]); });
    largest.store(y + (index * width));
  }
}

template <class T>
void launch_maxima(DeviceStream& stream, const TensorView& x, const TensorView& y,
                   const Window& window) {
  const auto axis = [&](std::size_t index) {
    // A stride past x's end has one window to move.
    return ImageAxis{static_cast<int>(x.shape[index + 2]), Divisor(y.shape[index + 2]),
                     static_cast<int>(window.size[index]), static_cast<int>(window.before[index]),
                     static_cast<int>(std::min<std::int64_t>(window.stride[index], INT32_MAX))};
  };
  const std::int64_t count = y.count() / full_width<T>;
  launch_kernel(stream, pool_maxima<T>, {.blocks = blocks_for(count), .early = true},
                static_cast<T*>(y.data), static_cast<const T*>(x.data), axis(0), axis(1),
                Divisor(x.shape[1] / full_width<T>), count);
}

}  // namespace

bool launch_small_maxima(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const auto given = arguments.parameters<PoolParameters>();
  const auto fits = [](const TensorView& tensor) {
    return tensor.is_packed(Format::channels_last) && tensor.alignment() == vector_bytes &&
           tensor.count() <= INT32_MAX;
  };
  if (given.mode != PoolMode::max || given.blend.alpha != 1 || given.blend.beta != 0 ||
      size_of(x.dtype) != sizeof(Half) || x.rank() != 4 || x.shape[1] % full_width<Half> != 0 ||
      std::ranges::max(given.window.size) > largest_window || !fits(x) || !fits(y)) {
    return false;
  }
  (x.dtype == DType::f16 ? launch_maxima<Half> : launch_maxima<BFloat16>)(stream, x, y,
                                                                          given.window);
  return true;
}

}  // namespace cuactor::detail
