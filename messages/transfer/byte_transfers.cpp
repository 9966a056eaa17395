// Uploads and downloads of tensors whose element type is known only at run time.

#include <type_traits>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/commands/alloc.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {
namespace {

/// `Reply` is `void` for an upload, and the vector for a download.
template <class Reply>
class BytesSide final : public HostSide {
 public:
  BytesSide(std::vector<std::byte> bytes, DType dtype, Promise<Reply> promise)
      : width_(size_of(dtype)),
        size_(bytes.size() / width_),
        bytes_(std::move(bytes)),
        promise_(std::move(promise)) {}

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] const PinnedAllocator* pinned_pool() const override { return nullptr; }

  void* data(std::size_t count) override {
    bytes_.reserve(count * width_);
    return bytes_.data();
  }

  void extend(std::size_t bytes) override { bytes_.resize(bytes); }

  void settle(const Result<void>& outcome, bool /*hand_back*/) override {
    if constexpr (std::is_void_v<Reply>) {
      promise_.settle(outcome);
    } else {
      promise_.settle(outcome ? Result<Reply>(std::move(bytes_)) : outcome.error());
    }
  }

 private:
  std::size_t width_;
  std::size_t size_;
  std::vector<std::byte> bytes_;
  Promise<Reply> promise_;
};

template <class Reply>
Future<Reply> transfer_bytes(SubmitQueue& queue, const Role& role, TensorRef tensor,
                             std::vector<std::byte> bytes) {
  Promise<Reply> promise(queue.strand());
  Future<Reply> future = Futures::of(promise);
  // A tensor that could not be made may have any number as its dtype.
  tensor.dtype = is_known(tensor.dtype) ? tensor.dtype : DType::u8;
  auto host =
      std::make_unique<BytesSide<Reply>>(std::move(bytes), tensor.dtype, std::move(promise));
  submit_transfer(queue, {role, &tensor}, std::move(host));
  return future;
}

}  // namespace

TensorRef upload_bytes(SubmitQueue& queue, DType dtype, const Dims& shape,
                       std::vector<std::byte> bytes, Format format) {
  if (const Result<void> fits = check_byte_count(shape, dtype, bytes.size()); !fits) {
    count_refusal(queue, "CopyFromHost", fits.error());
    return {.dtype = is_known(dtype) ? dtype : DType::u8,
            .defect = std::make_shared<const Error>(within("upload_bytes", fits.error()))};
  }
  TensorRef tensor = submit_alloc(queue, dtype, shape, format, false);
  extend_ready(tensor, transfer_bytes<void>(queue, {"destination", Access::write}, tensor,
                                            std::move(bytes)));
  return tensor;
}

Future<std::vector<std::byte>> download_bytes(SubmitQueue& queue, TensorRef tensor) {
  return transfer_bytes<std::vector<std::byte>>(queue, {"source", Access::read}, std::move(tensor),
                                                {});
}

Result<void> check_byte_count(const Dims& shape, DType dtype, std::size_t bytes) {
  const Result<Layout> layout = packed_layout(shape, Format::row_major, dtype);
  CUACTOR_TRY(layout);
  if (const auto needed = static_cast<std::size_t>(layout->count()) * size_of(dtype);
      bytes != needed) {
    return invalid("there are {} bytes, but {} of shape {} needs {}", bytes, to_string(dtype),
                   shape, needed);
  }
  return {};
}

}  // namespace cuactor::detail
