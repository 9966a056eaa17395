#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/net/inflate.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

std::span<const std::byte> bytes_of(const HostArray& array) {
  return array.bytes();
}

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

template <class Owner>
grpc::Slice slice_that_owns(std::unique_ptr<Owner> owner) {
  Owner* held = owner.release();
  const std::span<const std::byte> bytes = bytes_of(*held);
  return {const_cast<std::byte*>(bytes.data()), bytes.size(),
          [](void* pointer) { delete static_cast<Owner*>(pointer); }, held};
}

Error too_large(Error error) {
  error.returned = std::make_shared<TooLarge>();
  return error;
}

bool is_compressed(const grpc::ByteBuffer& message) {
  // Only the C buffer says so, and the C++ class is nothing but a pointer to that.
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> &&
                sizeof(grpc::ByteBuffer) == sizeof(void*));
  const grpc_byte_buffer* buffer = *reinterpret_cast<grpc_byte_buffer* const*>(&message);
  return buffer != nullptr && buffer->data.raw.compression != GRPC_COMPRESS_NONE;
}

Result<grpc::Slice> inflated(const grpc::Slice& compressed, std::size_t most_bytes) {
  std::string bytes;
  bool fits = true;
  const Result<void> done = inflate_in_pieces(view_of(compressed), [&](std::string_view piece) {
    fits = piece.size() <= most_bytes - bytes.size();
    if (fits) {
      bytes += piece;
    }
    return fits;
  });
  if (!fits) {
    return too_large(invalid(
        "the message has more than the limit of {} bytes once it is decompressed", most_bytes));
  }
  if (!done) {
    return invalid(
        "the message is marked as compressed, but is no complete gzip or deflate data: {}",
        done.error().message);
  }
  return slice_that_owns(std::make_unique<std::string>(std::move(bytes)));
}

}  // namespace

Result<grpc::Slice> unpack(grpc::ByteBuffer& message, std::size_t most_bytes) {
  grpc::ByteBuffer taken;
  taken.Swap(&message);
  most_bytes = std::min(most_bytes, largest_protobuf_message);
  if (taken.Length() > most_bytes) {
    return too_large(
        invalid("the message has {} bytes, but the limit is {}", taken.Length(), most_bytes));
  }
  grpc::Slice whole;
  if (taken.Length() == 0) {
    return whole;
  }
  if (!taken.TrySingleSlice(&whole).ok() && !taken.DumpToSingleSlice(&whole).ok()) {
    return failure(ErrorCode::internal, "gRPC does not hand over the message");
  }
  return is_compressed(taken) ? inflated(whole, most_bytes) : std::move(whole);
}

grpc::ByteBuffer pack(EncodedMessage message) {
  std::vector<grpc::Slice> slices;
  slices.reserve(message.pieces.size());
  for (auto& piece : message.pieces) {
    slices.push_back(std::visit(
        []<class Held>(Held& held) {
          return slice_that_owns(std::make_unique<Held>(std::move(held)));
        },
        piece));
  }
  return {slices.data(), slices.size()};
}

}  // namespace cuactor::detail::serving::grpc_service
