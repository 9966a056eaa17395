#include <utility>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/commands/alloc.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/recording.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

/// A buffer's first writer. It takes the memory at launch, so a long backlog holds none.
class AllocBox final : public VoidBox {
 public:
  AllocBox(const Field& tensor, bool zeroed, const SubmitQueue& queue)
      : VoidBox("Alloc", {&tensor, 1}, queue), zeroed_(zeroed) {
    set_parameters(std::as_bytes(std::span(&zeroed, 1)));
  }

  [[nodiscard]] bool is_brief() const override { return !zeroed_ || is_small(); }
  [[nodiscard]] bool suits_guests() const override { return true; }
  [[nodiscard]] bool touches_values() const override { return zeroed_; }
  [[nodiscard]] Purpose purpose() const override { return Purpose::allocation; }

  Result<void> enqueue_work(DeviceStream& stream, Plan* /*plan*/, void* /*workspace*/) override {
    const TensorView& tensor = arguments().tensors[0];
    return zeroed_ ? stream.zero(tensor.data, tensor.bytes()) : Result<void>{};
  }

 private:
  Result<Progress> enqueue(Launcher& launcher) override {
    const std::size_t bytes = arguments().tensors[0].bytes();
    Storage& storage = *operands()[0].storage;
    Result<Memory> memory = launcher.allocate(bytes, storage.budget());
    CUACTOR_TRY(memory);
    storage.set_memory(std::move(*memory));
    if (bytes == 0) {
      return Progress::skipped;
    }
    locate();
    CUACTOR_TRY(enqueue_work(launcher.stream(), nullptr, nullptr));
    return Progress::launched;
  }

  bool zeroed_;
};

}  // namespace

// Every request that succeeds clears the marks of what it writes.
const RequestKind clear_failure_kind{
    .name = "ClearFailure", .check = nullptr, .kernel = nullptr, .accepts = dtypes::all};

TensorRef submit_alloc(SubmitQueue& queue, DType dtype, const Dims& shape, Format format,
                       bool zeroed) {
  const Result<Layout> layout = packed_layout(shape, format, dtype);
  if (!layout) {
    count_refusal(queue, "Alloc", layout.error());
    return {.dtype = dtype,
            .defect = std::make_shared<const Error>(within("Alloc", layout.error()))};
  }
  TensorRef tensor{
      .storage = std::make_shared<Storage>(queue.home().share(), layout->count(), queue.budget()),
      .layout = *layout,
      .dtype = dtype};
  if (Recording* recording = queue.recording()) {
    recording->adopt(queue, tensor, zeroed);
  } else {
    tensor.storage->set_ready(send_allocation(queue, tensor, zeroed));
  }
  return tensor;
}

Future<void> send_allocation(SubmitQueue& queue, TensorRef tensor, bool zeroed) {
  Storage& storage = *tensor.storage;
  auto box =
      std::make_unique<AllocBox>(Field{{"the tensor", Access::write}, &tensor}, zeroed, queue);
  Future<void> future = box->future();
  storage.set_allocation(future);
  queue.enqueue(std::move(box));
  return future;
}

void send_new_allocation(SubmitQueue& queue, TensorRef tensor) {
  queue.enqueue(
      std::make_unique<AllocBox>(Field{{"the tensor", Access::write}, &tensor}, false, queue));
}

void extend_ready(const TensorRef& tensor, Future<void> first_write) {
  if (tensor.storage) {
    tensor.storage->set_ready(when_all(tensor.storage->ready(), std::move(first_write)));
  }
}

}  // namespace cuactor::detail
