#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/dtype.hpp>
#include <cuactor/base/error.hpp>

namespace cuactor {

namespace detail {

class PinnedAllocator;

/// Host memory from a device's pinned pool.
struct Pinned {
  std::shared_ptr<void> memory{};
  std::size_t bytes = 0;
  const PinnedAllocator* allocator = nullptr;
};

}  // namespace detail

/// Host memory with one owner at a time: you, or a copy in flight. It is either a `std::vector`,
/// which copies stage through pinned chunks, or pinned memory from `Device::pinned`, which they use
/// directly.
template <Element T>
class HostBuffer {
 public:
  HostBuffer() = default;
  HostBuffer(std::vector<T> values) : values_(std::move(values)) {}
  explicit HostBuffer(detail::Pinned pinned) : pinned_(std::move(pinned)) {}
  HostBuffer(HostBuffer&&) noexcept = default;
  HostBuffer& operator=(HostBuffer&&) noexcept = default;
  ~HostBuffer() = default;

  [[nodiscard]] bool is_pinned() const { return pinned_.memory != nullptr; }
  [[nodiscard]] std::size_t size() const {
    return is_pinned() ? pinned_.bytes / sizeof(T) : values_.size();
  }
  [[nodiscard]] bool empty() const { return size() == 0; }

  [[nodiscard]] T* data() {
    return is_pinned() ? static_cast<T*>(pinned_.memory.get()) : values_.data();
  }
  [[nodiscard]] const T* data() const {
    return is_pinned() ? static_cast<const T*>(pinned_.memory.get()) : values_.data();
  }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }

  /// The elements as a vector: the one that it was made from, or a copy of pinned memory.
  [[nodiscard]] std::vector<T> to_vector() && {
    return is_pinned() ? std::vector<T>(begin(), end()) : std::move(values_);
  }

  /// The pool that this is from, if any.
  friend const detail::PinnedAllocator* pinned_by(const HostBuffer& buffer) {
    return buffer.is_pinned() ? buffer.pinned_.allocator : nullptr;
  }

 private:
  std::vector<T> values_;
  detail::Pinned pinned_;
};

namespace detail {

template <Element T>
struct ReturnedBuffer final : Returned {
  explicit ReturnedBuffer(HostBuffer<T> held) : buffer(std::move(held)) {}
  std::mutex mutex;
  std::optional<HostBuffer<T>> buffer;
};

}  // namespace detail

/// Takes the host buffer out of the error of a failed `CopyFromHost<T>` or `CopyToHost<T>`, to try
/// again with it. Gives nothing a second time, or if a hung device may still be using the buffer.
template <Element T>
std::optional<HostBuffer<T>> take_host_buffer(const Error& error) {
  auto* returned = dynamic_cast<detail::ReturnedBuffer<T>*>(error.returned.get());
  if (returned == nullptr) {
    return std::nullopt;
  }
  const std::scoped_lock lock(returned->mutex);
  return std::exchange(returned->buffer, std::nullopt);
}

}  // namespace cuactor
