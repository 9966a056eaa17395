#pragma once

// The messages that a client gets. No count or size in them is believed: memory is taken only for
// what a message really holds, which protobuf's own parser does not promise.

#include <cstddef>
#include <string>
#include <vector>

#include <grpcpp/support/byte_buffer.h>

#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/model_io.hpp>

namespace cuactor::detail::serving {

struct RemoteSignature {
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
};

Result<std::string> read_server_name(const grpc::ByteBuffer& response);
/// Fails with `unsupported` for a datatype that cuactor lacks.
Result<RemoteSignature> read_signature(const grpc::ByteBuffer& response);
/// The outputs come in the signature's order, and take at most `most_bytes` together.
Result<ModelOutputs> read_outputs(const grpc::ByteBuffer& response,
                                  const RemoteSignature& signature, std::size_t most_bytes);

}  // namespace cuactor::detail::serving
