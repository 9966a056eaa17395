#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/messages/request/request.hpp>
#include <cuactor/messages/tensor/host_buffer.hpp>

namespace cuactor {

/// Copies host memory, in row-major order, into a tensor of any layout. The future hands `source`
/// back.
template <Element T>
struct CopyFromHost {
  HostBuffer<T> source{};
  Tensor<T> destination{};
};

/// Copies a tensor of any layout to host memory, in row-major order. The future hands `destination`
/// back; left empty, it is made for you.
template <Element T>
struct CopyToHost {
  Tensor<T> source{};
  HostBuffer<T> destination{};
};

namespace detail {

class Contents;

/// The host's side of a transfer, without its element type.
class HostSide {
 public:
  virtual ~HostSide() = default;
  [[nodiscard]] virtual std::size_t size() const = 0;
  [[nodiscard]] virtual const PinnedAllocator* pinned_pool() const = 0;
  /// The memory. If it is empty, this only sets room for `count` elements aside.
  virtual void* data(std::size_t count) = 0;
  /// False if `data` may have to get pinned memory, which is slow.
  [[nodiscard]] virtual bool is_at_hand() const { return true; }
  /// Makes elements of the first `bytes` of such room, which is slow for many. Any one thread.
  virtual void extend(std::size_t /*bytes*/) {}
  /// Set for an upload that has no memory, and reads its bytes from here.
  [[nodiscard]] virtual const Contents* contents() const { return nullptr; }
  /// Settles the future. With `hand_back`, the device is done with the memory.
  virtual void settle(const Result<void>& outcome, bool hand_back) = 0;
};

/// `Reply` is what becomes of the buffer: `HostBuffer<T>`, `std::vector<T>` or `void`.
template <Element T, class Reply>
class TypedHostSide final : public HostSide {
 public:
  TypedHostSide(HostBuffer<T> buffer, Promise<Reply> promise)
      : buffer_(std::move(buffer)), promise_(std::move(promise)) {}

  [[nodiscard]] std::size_t size() const override { return buffer_.size(); }
  [[nodiscard]] const PinnedAllocator* pinned_pool() const override { return pinned_by(buffer_); }

  void* data(std::size_t count) override {
    if (!buffer_.empty()) {
      return buffer_.data();
    }
    made_.reserve(count);
    return made_.data();
  }

  void extend(std::size_t bytes) override {
    if (buffer_.empty()) {
      made_.resize(bytes / sizeof(T));
    }
  }

  void settle(const Result<void>& outcome, bool hand_back) override {
    if (outcome && buffer_.empty()) {
      buffer_ = std::move(made_);
    }
    if (!outcome) {
      Error error = outcome.error();
      if (hand_back && std::is_same_v<Reply, HostBuffer<T>>) {
        error.returned = std::make_shared<ReturnedBuffer<T>>(std::move(buffer_));
      }
      promise_.settle(std::move(error));
    } else if constexpr (std::is_void_v<Reply>) {
      promise_.settle({});
    } else if constexpr (std::is_same_v<Reply, HostBuffer<T>>) {
      promise_.settle(std::move(buffer_));
    } else {
      promise_.settle(std::move(buffer_).to_vector());
    }
  }

 private:
  HostBuffer<T> buffer_;
  std::vector<T> made_;
  Promise<Reply> promise_;
};

std::shared_ptr<Strand> strand_of(const SubmitQueue& queue);

/// A written tensor makes it an upload, and a read one a download.
void submit_transfer(SubmitQueue& queue, const Field& field, std::unique_ptr<HostSide> host);
/// Contents that stay in host memory.
std::shared_ptr<const Contents> held_contents(std::vector<std::byte> bytes);
/// Writes a whole buffer's `Storage::contents` into it.
Future<void> upload_contents(SubmitQueue& queue, TensorRef whole);

/// As the `Sender`'s calls of the same names.
TensorRef upload_bytes(SubmitQueue& queue, DType dtype, const Dims& shape,
                       std::vector<std::byte> bytes, Format format);
Future<std::vector<std::byte>> download_bytes(SubmitQueue& queue, TensorRef tensor);
/// Refuses a bad shape or dtype, or a number of bytes that is not that of their elements.
Result<void> check_byte_count(const Dims& shape, DType dtype, std::size_t bytes);

template <class Reply, Element T>
Future<Reply> transfer(SubmitQueue& queue, const Field& field, HostBuffer<T> buffer) {
  Promise<Reply> promise(strand_of(queue));
  Future<Reply> future = Futures::of(promise);
  submit_transfer(queue, field,
                  std::make_unique<TypedHostSide<T, Reply>>(std::move(buffer), std::move(promise)));
  return future;
}

template <Element T, class Reply = HostBuffer<T>>
Future<Reply> submit(SubmitQueue& queue, CopyFromHost<T>& request) {
  return transfer<Reply>(queue, writes("destination", request.destination),
                         std::move(request.source));
}

template <Element T, class Reply = HostBuffer<T>>
Future<Reply> submit(SubmitQueue& queue, CopyToHost<T>& request) {
  return transfer<Reply>(queue, reads("source", request.source), std::move(request.destination));
}

}  // namespace detail
}  // namespace cuactor
