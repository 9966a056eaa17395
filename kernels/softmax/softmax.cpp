#include <algorithm>
#include <utility>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/softmax/rows.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>

namespace cuactor::detail {
namespace {

template <class Pass>
void softmax_on_host(const Arguments& arguments) {
  const SoftmaxRows rows = SoftmaxRows::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    rows.starts.for_each([&](const OffsetCalculator<3>::Offsets& at) {
      const StridedSoftmaxRow<T, double, Pass::inputs, SingleThread> row(rows, at, {});
      Pass::template run<T, double>(row, SingleThread{}, rows.log);
    });
  });
}

}  // namespace

SoftmaxRows SoftmaxRows::of(const Arguments& arguments) {
  const auto parameters = arguments.parameters<SoftmaxParameters>();
  const std::vector<TensorView>& given = arguments.tensors;
  std::array tensors{given.back(), given.front(), given[given.size() - 2]};
  const auto rank = std::max<std::int64_t>(std::ssize(given[0].shape), 1);
  const auto axis = static_cast<std::size_t>((parameters.axis + rank) % rank);
  std::int64_t length = 1;
  OffsetCalculator<3>::Offsets strides{};
  for (std::size_t which = 0; which < tensors.size() && given[0].rank() > 0; ++which) {
    length = std::exchange(tensors[which].shape[axis], 1);
    strides[which] = tensors[which].strides[axis];
  }
  const auto& [output, first, second] = tensors;
  return {.starts = OffsetCalculator<3>({&output, &first, &second}),
          .strides = strides,
          .data = {output.data, first.data, second.data},
          .axis = axis,
          .length = length,
          .log = parameters.log != 0,
          .blend = parameters.blend};
}

const Kernel softmax_forward_kernel{
    .mock = {.launch = launch_on_host<softmax_on_host<ForwardSoftmax>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(softmax_forward_on_cuda)},
    .name = "softmax_forward"};
const Kernel softmax_backward_kernel{
    .mock = {.launch = launch_on_host<softmax_on_host<BackwardSoftmax>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(softmax_backward_on_cuda)},
    .name = "softmax_backward"};

}  // namespace cuactor::detail
