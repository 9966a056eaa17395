#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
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
