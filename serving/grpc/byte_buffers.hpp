#pragma once

// Between gRPC's buffers and plain bytes.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>

#include <cuactor/serving/grpc/infer_codec.hpp>

namespace cuactor::detail::serving::grpc_service {

inline constexpr std::size_t largest_protobuf_message = INT32_MAX;
/// The limit for every request but an inference. They hold a name or two.
inline constexpr std::size_t largest_small_request = std::size_t{64} << 10U;

/// Marks the `invalid_argument` for a message that is too large, which gRPC's clients know as
/// RESOURCE_EXHAUSTED.
struct TooLarge : Returned {};

/// Empties `message`, and gives its bytes in one piece, decompressed. Fails with
/// `TooLarge` if they are more than `most_bytes`.
///
/// gRPC 1.51 checks only the compressed size, and then inflates without bound, up to a
/// thousandfold. So the server turns that off, and it happens here.
Result<grpc::Slice> unpack(grpc::ByteBuffer& message, std::size_t most_bytes);

inline std::string_view view_of(const grpc::Slice& slice) {
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

/// The buffer keeps the pieces alive, and copies none.
grpc::ByteBuffer pack(EncodedMessage message);

}  // namespace cuactor::detail::serving::grpc_service
