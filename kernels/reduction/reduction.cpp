#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {

void reduce_sum_on_host(const Arguments& arguments) {
  const Sums sums = Sums::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const auto* x = static_cast<const T*>(arguments.tensors[0].data);
    auto* y = static_cast<T*>(arguments.tensors[1].data);
    sums.starts.for_each([&](const OffsetCalculator<2>::Offsets& at) {
      double sum = 0;
      sums.terms.for_each(
          [&](const OffsetCalculator<1>::Offsets& term) { sum += widen(x[at[0] + term[0]]); });
      blend_into<1>(y + at[1], sums.blend, [&](int) { return sum; });
    });
  });
}

Sums Sums::of(const Arguments& arguments) {
  const auto given = arguments.parameters<ReduceParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  Layout summed;
  Layout kept;
  Layout results;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Layout& part = is_summed(given.axes, axis, x.rank()) ? summed : kept;
    if (&part == &kept) {
      results.strides.push_back(y.strides[given.keep_axes != 0 ? axis : kept.rank()]);
    }
    part.shape.push_back(x.shape[axis]);
    part.strides.push_back(x.strides[axis]);
  }
  results.shape = kept.shape;
  return {.starts = OffsetCalculator<2>({&kept, &results}),
          .terms = OffsetCalculator<1>({&summed}),
          .blend = given.blend};
}

const Kernel reduce_sum_kernel{.mock = {.build = build_on_host<reduce_sum_on_host>},
                               .cuda = {.build = CUACTOR_IF_CUDA(build_reduce_sum_on_cuda)},
                               .name = "reduce_sum"};

}  // namespace cuactor::detail
