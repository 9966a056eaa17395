#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/epilogue/cuda/epilogue.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>

namespace cuactor::detail {
namespace {

template <class T, class Sum>
__global__ void finish_elements(T* y, const Sum* sums, const Bias<T>* bias, const T* residual,
                                ActivationFunction activation, Blend blend,
                                const __grid_constant__ OffsetCalculator<4> offset_calc) {
  for (std::int64_t index = grid_index(); index < offset_calc.count(); index += grid_step()) {
    const auto at = offset_calc.at(index);
    SumOf<T> value = widen(sums[at[1]]);
    if (bias != nullptr) {
      value += widen(bias[at[2]]);
    }
    if (residual != nullptr) {
      value += widen(residual[at[3]]);
    }
    finish_sum(y + at[0], value, activation, blend);
  }
}

template <class T>
const T* elements(const TensorView& tensor) {
  return tensor.present ? static_cast<const T*>(tensor.data) : nullptr;
}

template <class T, class Sum>
void finish(DeviceStream& stream, const Epilogue& work) {
  const Layout nowhere{.shape = work.y.shape, .strides = Dims::filled(work.y.rank(), 0)};
  Layout bias = nowhere;
  bias.strides[work.bias_axis] = work.bias.present ? work.bias.strides[0] : 0;
  const OffsetCalculator<4> offset_calc(
      {&work.y, &work.sums, &bias, work.residual.present ? &work.residual : &nowhere});
  launch_kernel(stream, finish_elements<T, Sum>, {blocks_for(offset_calc.count())},
                static_cast<T*>(work.y.data), static_cast<const Sum*>(work.sums.data),
                elements<Bias<T>>(work.bias), elements<T>(work.residual), work.activation,
                work.blend, offset_calc);
}

/// The bias of a tensor without gaps: each of its `channels` holds for `run` elements in turn.
struct BiasInMemoryOrder {
  Divisor run;
  Divisor channels;
  std::int64_t stride;
};

/// `finish_elements` for tensors that lie alike and without gaps, at 16 bytes a thread.
template <class T>
__global__ void finish_packs(T* y, const T* sums, const T* bias, const T* residual,
                             CheapActivation activation, BiasInMemoryOrder order, unsigned packs) {
  constexpr int width = Pack<T>::width;
  follow_earlier_kernels();
  for (std::int64_t pack = grid_index(); pack < packs; pack += grid_step()) {
    const auto first = static_cast<unsigned>(pack) * width;
    auto values = Pack<T>::load(sums + first).widened();
    if (bias != nullptr) {
      auto [runs, place] = order.run.divide(first);
      unsigned channel = order.channels.divide(runs).remainder;
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        values[lane] += widen(bias[channel * order.stride]);
        if (++place == order.run.value()) {
          place = 0;
          channel = channel + 1 == order.channels.value() ? 0 : channel + 1;
        }
      }
    }
    if (residual != nullptr) {
      const auto terms = Pack<T>::load(residual + first).widened();
      static_for<width>([&](int lane) { values[lane] += terms[lane]; });
    }
    activation(values);
    Pack<T>::store(y + first, values);
  }
}

bool suits_finish_packs(const Epilogue& work) {
  const TensorView& y = work.y;
  const auto all_packed = [&](Format format) {
    const auto fits = [&](const TensorView& tensor) {
      return tensor.dtype == y.dtype && tensor.is_packed(format) &&
             tensor.alignment() == vector_bytes;
    };
    return fits(y) && fits(work.sums) && (!work.residual.present || fits(work.residual));
  };
  return y.dtype != DType::i8 && y.dtype != DType::f64 && work.blend.alpha == 1 &&
         work.blend.beta == 0 && y.count() > 0 && y.count() <= INT32_MAX &&
         y.bytes() % vector_bytes == 0 &&
         (all_packed(Format::row_major) || (y.rank() > 2 && all_packed(Format::channels_last)));
}

/// An activation that is not cheap takes a second pass, which is vectorized too.
Result<void> finish_in_packs(DeviceStream& stream, const Epilogue& work) {
  const TensorView& y = work.y;
  const auto cheap = CheapActivation::of(work.activation);
  const std::int64_t channels = y.shape[work.bias_axis];
  const BiasInMemoryOrder order{Divisor(channels > 1 ? y.strides[work.bias_axis] : 1),
                                Divisor(channels), work.bias.present ? work.bias.strides[0] : 0};
  const auto packs = static_cast<unsigned>(y.bytes() / vector_bytes);
  visit_floating(y.dtype, [&]<class T>() {
    if constexpr (!std::is_same_v<T, double>) {
      launch_kernel(stream, finish_packs<T>, {.blocks = blocks_for(packs), .early = true},
                    static_cast<T*>(y.data), elements<T>(work.sums), elements<T>(work.bias),
                    elements<T>(work.residual), cheap.value_or(*CheapActivation::of({})), order,
                    packs);
    }
  });
  const Result<void> launched = check_launch("the epilogue kernel");
  return cheap || !launched ? launched : activate_on_cuda(stream, y, work.activation);
}

}  // namespace

Result<void> enqueue_epilogue(DeviceStream& stream, const Epilogue& epilogue) {
  const TensorView& y = epilogue.y;
  if (!epilogue.bias.present && !epilogue.residual.present && epilogue.blend.alpha == 1) {
    if (epilogue.sums.data == y.data) {
      return activate_on_cuda(stream, y, epilogue.activation);
    }
    if (epilogue.sums.dtype == y.dtype && epilogue.activation.is_identity() &&
        epilogue.blend.beta == 0) {
      return copy_on_cuda(stream, epilogue.sums, y);
    }
  }
  if (suits_finish_packs(epilogue)) {
    return finish_in_packs(stream, epilogue);
  }
  if (y.dtype == DType::i8) {
    finish<std::int8_t, std::int32_t>(stream, epilogue);
  } else {
    visit_floating(y.dtype, [&]<class T>() {
      if (epilogue.sums.dtype == y.dtype) {
        finish<T, T>(stream, epilogue);
      } else {
        finish<T, Accumulator<T>>(stream, epilogue);
      }
    });
  }
  return check_launch("the epilogue kernel");
}

}  // namespace cuactor::detail
