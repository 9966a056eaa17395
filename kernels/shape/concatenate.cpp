// Concatenation copies each input into its part of y.

#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/shape/copy_batch.hpp>
#include <cuactor/kernels/shape/enqueue.hpp>
#include <cuactor/kernels/shape/shape.hpp>

namespace cuactor::detail {
namespace rearrange {
namespace {

template <class Batch>
Result<void> concatenate_in_batches(DeviceStream& stream, std::span<const TensorView> inputs,
                                    const TensorView& y, std::size_t axis) {
  Batch batch;
  std::int64_t start = 0;
  for (const TensorView& x : inputs) {
    if (x.count() == 0) {
      continue;
    }
    const TensorView part{
        {x.shape, y.strides},
        after(y.data, static_cast<std::size_t>(start * y.strides[axis]) * size_of(y.dtype)),
        y.dtype};
    start += x.shape[axis];
    Mapping mapping(x, part);
    mapping.simplify();
    if (!CompactCopy::can_hold(mapping)) {
      CUACTOR_TRY(enqueue_copy(stream, x, part));
      continue;
    }
    if (batch.is_full()) {
      CUACTOR_TRY(enqueue_items(stream, batch));
      batch = {};
    }
    batch.add(CompactCopy(mapping));
  }
  return batch.count() == 0 ? Result<void>{} : enqueue_items(stream, batch);
}

Result<void> launch_concatenate(DeviceStream& stream, const Arguments& arguments) {
  const auto inputs = std::span(arguments.tensors).first(arguments.tensors.size() - 1);
  const TensorView& y = arguments.tensors.back();
  const std::int64_t named = arguments.parameters<ConcatenateParameters>().axis;
  const auto axis = static_cast<std::size_t>(named < 0 ? named + std::ssize(y.shape) : named);
  return inputs.size() <= SmallCopyBatch::most_copies
             ? concatenate_in_batches<SmallCopyBatch>(stream, inputs, y, axis)
             : concatenate_in_batches<LargeCopyBatch>(stream, inputs, y, axis);
}

}  // namespace
}  // namespace rearrange

const Kernel concatenate_kernel{.mock = {.launch = rearrange::launch_concatenate},
                                .cuda = {.launch = rearrange::launch_concatenate},
                                .name = "concatenate"};

}  // namespace cuactor::detail
