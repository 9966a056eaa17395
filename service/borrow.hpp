#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <cuactor/messages/sender.hpp>

// What cudaStream_t points to.
struct CUstream_st;

namespace cuactor {

struct BorrowOptions {
  /// In elements. Empty for row-major. Where no step is taken, any will do, as in `Buffer::view`.
  Dims strides{};
  /// Called once, when the last handle is gone and the device is done with the memory, also if
  /// `borrow` fails. It runs as a continuation of the sender's stream. What it throws is ignored.
  std::function<void()> deleter{};
  /// The CUDA stream that is still working on the memory, if any. All requests on the tensor follow
  /// what it has been given so far, as after `wait_for_cuda_stream`.
  std::optional<CUstream_st*> producer{};
  /// Whether to refuse every request that would write the tensor or a view of it.
  bool read_only = false;
};

namespace detail {
/// `name` is for errors and reports, and is never freed.
Result<TensorRef> borrow(const Sender& sender, const char* name, void* data, DType dtype,
                         const Dims& shape, BorrowOptions options);

template <ElementOrAny T>
Result<Tensor<T>> with_type(Result<TensorRef> tensor) {
  if (!tensor) {
    return tensor.error();
  }
  return Tensors::wrap<T>(std::move(tensor).value());
}
}  // namespace detail

/// A tensor over memory that is yours: device or managed memory of the sender's GPU, or host memory
/// on the mock. It need only be aligned for `T`. It waits only as `send` does, for room.
///
/// Memory that lies within a tensor which this device has borrowed or exported, and which is still
/// in use, gives a view of that buffer. Any other overlap with one fails with `invalid_argument`,
/// as does memory of another kind or GPU. An isolated device or a `Recorder` gives `unsupported`.
template <Element T>
[[nodiscard]] Result<Tensor<T>> borrow(const Sender& sender, T* data, const Dims& shape,
                                       BorrowOptions options = {}) {
  return detail::with_type<T>(
      detail::borrow(sender, "borrow", data, dtype_of<T>, shape, std::move(options)));
}

}  // namespace cuactor
