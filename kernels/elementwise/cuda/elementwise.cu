#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/map.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>

namespace cuactor::detail {
namespace {

/// For the usual case, with a tenth of `map_elements`' arguments, which makes its launch cheaper.
template <class T>
__global__ void combine_plain(const T* a, const T* b, T* y, std::int64_t groups,
                              ApplyArithmetic formula) {
  constexpr int width = full_width<T>;
  using Real = typename Map<T, ApplyArithmetic>::Real;
  for (std::int64_t group = grid_index(); group < groups; group += grid_step()) {
    const auto left = AlignedVector<T, width>::load(a + (group * width));
    const auto right = AlignedVector<T, width>::load(b + (group * width));
    blend_into<width>(y + (group * width), Blend{}, [&](int component) {
      return formula(std::array{convert<Real>(left.values[component]),
                                convert<Real>(right.values[component])});
    });
  }
}

/// Whether all are laid out alike, in whole components without gaps.
template <class T>
bool is_plain(const std::vector<TensorView>& tensors) {
  const TensorView& y = tensors[2];
  return std::ranges::all_of(tensors,
                             [&](const TensorView& tensor) {
                               return tensor.alignment() == vector_bytes &&
                                      tensor.shape == y.shape && tensor.strides == y.strides;
                             }) &&
         y.count() % full_width<T> == 0 && y.extent() == y.count();
}

}  // namespace

Result<void> arithmetic_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const ApplyArithmetic formula{arguments.parameters<ArithmeticParameters>().arithmetic};
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const std::vector<TensorView>& tensors = arguments.tensors;
    if (!is_plain<T>(tensors)) {
      map_on_cuda<T>(stream, tensors, formula);
      return;
    }
    const std::int64_t groups = tensors[2].count() / full_width<T>;
    launch_kernel(stream, combine_plain<T>, {blocks_for(groups)},
                  static_cast<const T*>(tensors[0].data), static_cast<const T*>(tensors[1].data),
                  static_cast<T*>(tensors[2].data), groups, formula);
  });
  return check_launch("the elementwise kernel");
}

}  // namespace cuactor::detail
