#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include <cuactor/messages/tensor/region_index.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

inline std::size_t bytes_spanned(const Layout& layout, DType dtype) {
  return static_cast<std::size_t>(layout.extent()) * size_of(dtype);
}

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
    /// The tensor, in a buffer that begins at address zero.
    Layout absolute;
    /// Where its own buffer begins there.
    std::int64_t base;
    DType dtype;
    std::weak_ptr<Storage> storage;
    std::weak_ptr<void> loan;
  };

  using Entries = std::map<std::size_t, Entry>;

  void erase(Entries::iterator entry);

  std::mutex mutex_;
  /// By their ids. One whose loan has ended stays until it is come across, or the next sweep.
  Entries entries_;
  /// For each dtype, since a layout counts in elements.
  std::map<DType, RegionIndex> indices_;
  std::size_t next_id_ = 0;
  /// At this many entries.
  std::size_t next_sweep_ = 0;
};

}  // namespace cuactor::detail
