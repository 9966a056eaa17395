#include <limits>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/service/borrow.hpp>
#include <cuactor/service/external_memory.hpp>
#include <cuactor/service/handover.hpp>

namespace cuactor::detail {
namespace {

/// The duty to call a deleter. Its last owner may be a stream's actor, so the call goes to a
/// strand.
struct Loan {
  Loan(std::function<void()> given, std::shared_ptr<Strand> continuations)
      : deleter(std::move(given)), strand(std::move(continuations)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {  // NOLINT(bugprone-exception-escape): only when out of host memory
    if (deleter && !strand->is_inherited() && !process_is_exiting()) {
      strand->post([call = std::move(deleter)] {
        static_cast<void>(guarded([&] {
          call();
          return Result<void>{};
        }));
      });
    }
  }

  std::function<void()> deleter;
  std::shared_ptr<Strand> strand;
  /// The earlier buffer that the memory lies in, if any.
  std::shared_ptr<Storage> enclosing;
};

Result<Layout> layout_of(const Dims& shape, const Dims& strides, DType dtype) {
  if (strides.empty()) {
    return packed_layout(shape, Format::row_major, dtype);
  }
  constexpr std::int64_t most_elements = std::numeric_limits<std::int64_t>::max() / 64;
  return bounded_layout({.shape = shape, .strides = strides}, most_elements, dtype);
}

Result<void> check_data(CudaInterop& interop, const void* data, const Layout& layout, DType dtype) {
  if (layout.count() == 0) {
    return {};
  }
  if (data == nullptr) {
    return invalid("data is null, but shape {} has elements", layout.shape);
  }
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0) {
    return invalid("data is at {}, but {} needs a multiple of {} bytes", data, to_string(dtype),
                   size_of(dtype));
  }
  return interop.check_memory(data, bytes_spanned(layout, dtype));
}

/// Gives `wanted`, which has no buffer yet, the memory at `data`.
Result<TensorRef> take_over(SubmitQueue& queue, const char* name, void* data, TensorRef wanted,
                            const std::shared_ptr<Loan>& loan, std::unique_ptr<Fence> fence) {
  ExternalMemory& external = ExternalMemory::of_process();
  std::unique_lock lock = external.lock();
  const Result<TensorRef> known =
      external.find(queue.services(), data, wanted.layout, wanted.dtype);
  CUACTOR_TRY(known);
  std::unique_ptr<VoidBox> box;
  if (known->storage) {
    // The same buffer, by a pointer that counts this loan's handles and requests apart.
    loan->enclosing = known->storage;
    wanted.storage = std::shared_ptr<Storage>(loan, known->storage.get());
    wanted.layout = known->layout;
    // Otherwise its `buffer()` would be a way to write all that the first loan protects.
    wanted.read_only = wanted.read_only || known->storage->is_read_only();
    box = make_takeover(queue, name, nothing_of(wanted), std::move(fence));
    external.add(*known, loan);
  } else {
    wanted.storage = std::make_shared<Storage>(queue.home().share(), wanted.layout.extent());
    wanted.storage->borrow(Memory(loan, data), queue.services().generation(), wanted.read_only);
    box = make_takeover(queue, name, wanted.whole(), std::move(fence));
    wanted.storage->set_allocation(box->future());
    wanted.storage->set_ready(wanted.storage->allocation());
    external.add(wanted, wanted.storage);
  }
  lock.unlock();
  queue.enqueue(std::move(box));
  return wanted;
}

}  // namespace

Result<TensorRef> borrow(const Sender& sender, const char* name, void* data, DType dtype,
                         const Dims& shape, BorrowOptions options) {
  SubmitQueue& queue = Senders::queue(sender);
  const auto loan = std::make_shared<Loan>(std::exchange(options.deleter, nullptr), queue.strand());
  const Result<std::shared_ptr<CudaInterop>> interop = interop_of(queue, name);
  CUACTOR_TRY(interop);
  const auto make = [&]() -> Result<TensorRef> {
    const Result<Layout> layout = layout_of(shape, options.strides, dtype);
    CUACTOR_TRY(layout);
    CUACTOR_TRY(check_data(**interop, data, *layout, dtype));
    Result<std::unique_ptr<Fence>> fence = nullptr;
    if (options.producer) {
      fence = (*interop)->fence_after(*options.producer);
    }
    CUACTOR_TRY(fence);
    TensorRef wanted{.layout = *layout, .dtype = dtype, .read_only = options.read_only};
    return take_over(queue, name, data, std::move(wanted), loan, std::move(*fence));
  };
  Result<TensorRef> tensor = make();
  return tensor ? std::move(tensor) : within(name, tensor.error());
}

}  // namespace cuactor::detail
