#pragma once

// The messages that a client sends.

#include <vector>

#include <grpcpp/support/byte_buffer.h>

#include <cuactor/serving/repository/repository.hpp>

namespace cuactor::detail::serving {

grpc::ByteBuffer server_metadata_request();
grpc::ByteBuffer model_metadata_request(const ModelId& model);
/// It shares the arrays' elements, and copies none. Fails for a tensor on a device, and for an
/// array whose values do not fit its shape. The rest is for the node to judge.
Result<grpc::ByteBuffer> model_infer_request(const ModelId& model,
                                             const std::vector<ModelInput>& inputs);

}  // namespace cuactor::detail::serving
