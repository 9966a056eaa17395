#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/testing/faults.hpp>

namespace cuactor::detail {
namespace {

Error out_of_memory(const Box& box) {
  std::size_t bytes = 0;
  for (const TensorView& tensor : box.arguments().tensors) {
    bytes = std::max(bytes, tensor.bytes());
  }
  return within(box.name(), shortage(bytes, 0));
}

void fault_kernel(const Box& box, Context& context, DeviceStream& stream) {
  const std::string reason = fmt::format("it was injected into {}", box.name());
  if (context.worker() == nullptr) {
    as_mock(stream).fault()->raise(reason);
    return;
  }
  // The worker ends with what it would have reported.
  MockFault reported;
  reported.raise(reason);
  context.worker()->interrupt(reported.status().error());
}

}  // namespace

Result<Progress> cause(testing::Fault fault, const Box& box, StreamRecord& stream,
                       Generation& generation, DeviceStream& device_stream) {
  using testing::Fault;
  if (fault == Fault::out_of_memory) {
    return out_of_memory(box);
  }
  if (fault == Fault::kernel_fault) {
    fault_kernel(box, *generation.context(), device_stream);
    return Progress::launched;
  }
  (fault == Fault::stream_actor_dies ? stream.actor() : generation.context_actor()).kill();
  return Progress::polling;
}

}  // namespace cuactor::detail
