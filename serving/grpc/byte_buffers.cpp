#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <zlib.h>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

std::span<const std::byte> bytes_of(const HostArray& array) {
  return array.bytes();
}

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

template <class Owner>
grpc::Slice slice_that_owns(Owner owner) {
  auto* held = new Owner(std::move(owner));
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
  constexpr int either_gzip_or_deflate = MAX_WBITS + 32;
  constexpr std::size_t step = std::size_t{64} << 10U;
  z_stream stream{};
  if (inflateInit2(&stream, either_gzip_or_deflate) != Z_OK) {
    return failure(ErrorCode::out_of_memory, "there is no memory to decompress the message");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  stream.next_in = const_cast<Bytef*>(compressed.begin());
  stream.avail_in = static_cast<uInt>(compressed.size());
  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= most_bytes) {
    bytes.resize(std::min(stream.total_out + step, most_bytes + 1));
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data()) + stream.total_out;
    stream.avail_out = static_cast<uInt>(bytes.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out > most_bytes) {
    return too_large(invalid(
        "the message has more than the limit of {} bytes once it is decompressed", most_bytes));
  }
  if (status != Z_STREAM_END || stream.avail_in != 0) {
    return invalid("the message is marked as compressed, but is no complete gzip or deflate data");
  }
  bytes.resize(stream.total_out);
  return slice_that_owns(std::move(bytes));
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
    slices.push_back(
        std::visit([](auto& held) { return slice_that_owns(std::move(held)); }, piece));
  }
  return {slices.data(), slices.size()};
}

}  // namespace cuactor::detail::serving::grpc_service
