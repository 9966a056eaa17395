#pragma once

// Tensors from and to other libraries, without a copy. The mock's are `kDLCPU`. An isolated device
// or a `Recorder` gives `unsupported`.

#include <memory>
#include <optional>
#include <utility>

#include <cuactor/service/borrow.hpp>

struct DLManagedTensor;

namespace cuactor {

/// Calls the tensor's own deleter.
struct DLPackDeleter {
  void operator()(DLManagedTensor* tensor) const noexcept;
};

/// The owner of a DLPack tensor. `release()` it for a consumer that takes it over.
using DLPackTensor = std::unique_ptr<DLManagedTensor, DLPackDeleter>;

namespace detail {
Result<TensorRef> from_dlpack(const Sender& sender, DLPackTensor tensor, DType dtype,
                              std::optional<CUstream_st*> producer);
Future<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor);
Result<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor, CUstream_st* consumer);
}  // namespace detail

/// As `borrow`, with the tensor's layout and deleter. It also fails with `invalid_argument` for
/// another dtype or device. `producer` is the CUDA stream that is still working on it, if any.
template <Element T>
[[nodiscard]] Result<Tensor<T>> from_dlpack(const Sender& sender, DLPackTensor tensor,
                                            std::optional<CUstream_st*> producer = {}) {
  return detail::with_type<T>(
      detail::from_dlpack(sender, std::move(tensor), dtype_of<T>, producer));
}

/// Gives the tensor once the device has finished all requests on its buffer so far, so any stream
/// may use it. Fails with `dependency_failed` if a request that was to write it failed. Its memory
/// stays until its deleter is called, on any thread, when the consumer's work on it has finished.
template <Element T>
[[nodiscard]] Future<DLPackTensor> to_dlpack(const Sender& sender, const Tensor<T>& tensor) {
  return detail::to_dlpack(sender, detail::Tensors::ref(tensor));
}

/// The same for one CUDA stream, which waits for those requests on the device. The caller waits
/// until they have been launched, as in `signal_cuda_stream`. The memory also outlasts the work
/// that `consumer` has been given when the deleter is called, so the stream must exist until then.
template <Element T>
[[nodiscard]] Result<DLPackTensor> to_dlpack(const Sender& sender, const Tensor<T>& tensor,
                                             CUstream_st* consumer) {
  return detail::to_dlpack(sender, detail::Tensors::ref(tensor), consumer);
}

}  // namespace cuactor
