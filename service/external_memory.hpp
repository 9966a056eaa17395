#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

/// The tensors of this process whose memory the application knows, since it lent or was lent it.
/// Order, failure marks and aliasing checks are per buffer, so no memory may get a second buffer on
/// one device.
class ExternalMemory {
 public:
  static ExternalMemory& of_process();

  /// For both calls below.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  /// The view of a known buffer that has the elements of `layout` at `data`, or an unset tensor if
  /// none has any of them.
  Result<TensorRef> find(const DeviceServices& device, const void* data, const Layout& layout,
                         DType dtype);
  /// Makes a tensor that has its memory known for as long as `loan` lives, which must keep it
  /// alive.
  void add(const TensorRef& tensor, std::weak_ptr<void> loan);

 private:
  struct Entry {
    const DeviceServices* device;
    std::uint64_t generation;
    /// The buffer's first element, and the tensor's bytes.
    std::uintptr_t base;
    std::uintptr_t begin;
    std::uintptr_t end;
    Layout layout;
    DType dtype;
    std::weak_ptr<Storage> storage;
    std::weak_ptr<void> loan;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace cuactor::detail
