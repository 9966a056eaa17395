#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/dropout/dropout.hpp>
#include <cuactor/kernels/dropout/masking.hpp>

namespace cuactor::detail {
namespace {

template <int width, class T>
__global__ void mask_elements(const __grid_constant__ Masking<T> masking, std::int64_t first,
                              std::int64_t groups) {
  follow_earlier_kernels();
  for (std::int64_t group = grid_index(); group < groups; group += grid_step()) {
    masking.template apply<width>(masking.offset_calc.at(first + (group * width)));
  }
}

/// Whether the offset calculator can take every tensor `width` elements at a time, but for a single
/// row's rest.
bool can_vectorize(const OffsetCalculator<4>& offset_calc, const Arguments& arguments,
                   std::int64_t width) {
  const auto fits = [&](TensorView tensor, std::int64_t row_stride) {
    if (!tensor.present) {
      return true;
    }
    if (row_stride != 1 ||
        tensor.alignment() < static_cast<std::size_t>(width) * size_of(tensor.dtype)) {
      return false;
    }
    // The mask's elements are narrower, but must divide into components as the data's do.
    tensor.dtype = arguments.tensors[0].dtype;
    tensor.data = nullptr;
    return offset_calc.row_length() == offset_calc.count() || vector_axis(tensor).has_value();
  };
  const auto strides = offset_calc.row_strides();
  return fits(arguments.tensors[1], strides[0]) && fits(arguments.tensors[0], strides[1]) &&
         fits(arguments.tensors[2], strides[2]);
}

template <class T>
void launch_dropout(DeviceStream& stream, const Arguments& arguments) {
  constexpr int width = full_width<T>;
  const auto masking = Masking<T>::of(arguments);
  const std::int64_t count = masking.offset_calc.count();
  const std::int64_t groups =
      can_vectorize(masking.offset_calc, arguments, width) ? count / width : 0;
  if (groups > 0) {
    launch_kernel(stream, mask_elements<width, T>, {.blocks = blocks_for(groups), .early = true},
                  masking, 0, groups);
  }
  if (const std::int64_t rest = count - (groups * width); rest > 0) {
    launch_kernel(stream, mask_elements<1, T>, {.blocks = blocks_for(rest), .early = true}, masking,
                  count - rest, rest);
  }
}

}  // namespace

Result<void> dropout_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  visit_floating(arguments.tensors[0].dtype,
                 [&]<class T>() { launch_dropout<T>(stream, arguments); });
  return check_launch("the dropout kernel");
}

}  // namespace cuactor::detail
