#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

/// The buffers that a device allocates again after a restart. It keeps none alive. Thread-safe.
class KeptTensors {
 public:
  /// Keeps the tensor's whole buffer.
  Result<void> add(SubmitQueue& home, const TensorRef& tensor);
  [[nodiscard]] bool empty() const;

  /// Gives their memory back, between two generations.
  void release() const;
  /// Sends `stream`, of a new generation, their allocations. A buffer gets its `Storage::contents`
  /// if it has any, and is marked with `cause` otherwise. No other request may be in the order.
  /// The future is that of the uploads.
  [[nodiscard]] Future<void> restore(SubmitQueue& stream, const Error& cause) const;

 private:
  struct Entry {
    std::weak_ptr<Storage> storage;
    DType dtype;
  };

  [[nodiscard]] std::vector<TensorRef> alive() const;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace cuactor::detail
