#pragma once

// Tensors from and to other libraries, without a copy. The mock's are `kDLCPU`. An isolated device
// or a `Recorder` gives `unsupported`.
//
// DLPack has two structs. The versioned one, since DLPack 1.0, can also say that a tensor is
// read-only. This header only names them, so it goes with a dlpack.h of any version, or with none.

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include <cuactor/service/borrow.hpp>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace cuactor {

/// Calls the tensor's own deleter.
struct DLPackDeleter {
  void operator()(DLManagedTensor* tensor) const noexcept;
};

/// The owner of a DLPack tensor. `release()` it for a consumer that takes it over.
using DLPackTensor = std::unique_ptr<DLManagedTensor, DLPackDeleter>;

/// Calls the tensor's own deleter, whatever its version.
struct DLPackVersionedDeleter {
  void operator()(DLManagedTensorVersioned* tensor) const noexcept;
};

/// As `DLPackTensor`, for the struct that Python's capsules name `dltensor_versioned`.
using DLPackVersionedTensor = std::unique_ptr<DLManagedTensorVersioned, DLPackVersionedDeleter>;

struct DLPackExportOptions {
  /// Whether to tell the consumer not to write. A tensor that `is_read_only` always tells it so.
  bool read_only = false;
};

namespace detail {
template <ElementOrAny T>
inline constexpr std::optional<DType> wanted_dtype{};
template <Element T>
inline constexpr std::optional<DType> wanted_dtype<T> = dtype_of<T>;

Result<TensorRef> from_dlpack(const Sender& sender, DLPackTensor tensor, std::optional<DType> dtype,
                              std::optional<CUstream_st*> producer);
Future<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor);
Result<DLPackTensor> to_dlpack(const Sender& sender, TensorRef tensor, CUstream_st* consumer);
Result<TensorRef> from_dlpack(const Sender& sender, DLPackVersionedTensor tensor,
                              std::optional<DType> dtype, std::optional<CUstream_st*> producer);
Future<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender, TensorRef tensor,
                                                  DLPackExportOptions options);
Result<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender, TensorRef tensor,
                                                  CUstream_st* consumer,
                                                  DLPackExportOptions options);
}  // namespace detail

/// As `borrow`, with the tensor's layout and deleter. It also fails with `invalid_argument` for
/// another dtype or device. With `Any`, the tensor keeps its dtype, if we have that. `producer` is
/// the CUDA stream that is still working on it, if any.
template <ElementOrAny T>
[[nodiscard]] Result<Tensor<T>> from_dlpack(const Sender& sender, DLPackTensor tensor,
                                            std::optional<CUstream_st*> producer = {}) {
  return detail::with_type<T>(
      detail::from_dlpack(sender, std::move(tensor), detail::wanted_dtype<T>, producer));
}

/// The same for the versioned struct, whose read-only flag acts as `BorrowOptions::read_only`. A
/// major version other than 1 gives `unsupported`.
// The owner's type is deduced so that `nullptr` and `{}` can only mean the overload above.
template <ElementOrAny T, std::same_as<DLPackVersionedTensor> Owner>
[[nodiscard]] Result<Tensor<T>> from_dlpack(const Sender& sender, Owner tensor,
                                            std::optional<CUstream_st*> producer = {}) {
  return detail::with_type<T>(
      detail::from_dlpack(sender, std::move(tensor), detail::wanted_dtype<T>, producer));
}

/// Gives the tensor once the device has finished all requests on its buffer so far, so any stream
/// may use it. Fails with `dependency_failed` if a request that was to write it failed. Its memory
/// stays until its deleter is called, on any thread, when the consumer's work on it has finished.
/// A read-only tensor gives `invalid_argument`, since this struct cannot say that it is.
template <ElementOrAny T>
[[nodiscard]] Future<DLPackTensor> to_dlpack(const Sender& sender, const Tensor<T>& tensor) {
  return detail::to_dlpack(sender, detail::Tensors::ref(tensor));
}

/// The same for one CUDA stream, which waits for those requests on the device. The caller waits
/// until they have been launched, as in `signal_cuda_stream`. The memory also outlasts the work
/// that `consumer` has been given when the deleter is called, so the stream must exist until then.
template <ElementOrAny T>
[[nodiscard]] Result<DLPackTensor> to_dlpack(const Sender& sender, const Tensor<T>& tensor,
                                             CUstream_st* consumer) {
  return detail::to_dlpack(sender, detail::Tensors::ref(tensor), consumer);
}

/// As `to_dlpack`, in the versioned struct.
template <ElementOrAny T>
[[nodiscard]] Future<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender,
                                                                const Tensor<T>& tensor,
                                                                DLPackExportOptions options = {}) {
  return detail::to_dlpack_versioned(sender, detail::Tensors::ref(tensor), options);
}

/// As `to_dlpack` for one CUDA stream, in the versioned struct.
template <ElementOrAny T>
[[nodiscard]] Result<DLPackVersionedTensor> to_dlpack_versioned(const Sender& sender,
                                                                const Tensor<T>& tensor,
                                                                CUstream_st* consumer,
                                                                DLPackExportOptions options = {}) {
  return detail::to_dlpack_versioned(sender, detail::Tensors::ref(tensor), consumer, options);
}

}  // namespace cuactor
