#pragma once

// The messages of an inference, read and written without the generated classes. Those copy every
// tensor, and take up to 70 times the size of a message that has many tiny parts.

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <cuactor/serving/protocol/infer.hpp>

namespace cuactor::detail::serving {

/// Reads only `model`, `version` and `id` of a `ModelInferRequest`, which is enough to refuse it.
Result<InferRequest> decode_infer_head(std::string_view message);

/// Reads a `ModelInferRequest`, whose tensors may take `most_bytes` together. The bytes can be
/// anything: each mistake gives `invalid_argument`, and sizes are checked before memory is taken.
Result<InferRequest> decode_infer_request(std::string_view message, std::size_t most_bytes);

/// A message as consecutive pieces, so that a large array can be sent from where it lies.
struct EncodedMessage {
  std::vector<std::variant<std::string, HostArray>> pieces{};

  [[nodiscard]] std::size_t size() const;
};

/// A `ModelInferResponse`, with raw contents.
EncodedMessage encode_infer_response(const InferResponse& response);
/// A `ModelStreamInferResponse` that holds one.
EncodedMessage encode_stream_response(const InferResponse& response);
/// A `ModelStreamInferResponse` that says why the request `id` has failed.
EncodedMessage encode_stream_error(std::string_view id, const Error& error);

}  // namespace cuactor::detail::serving
