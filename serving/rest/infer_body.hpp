#pragma once

// The bodies of an inference's request and answer: JSON, and after it any binary tensors.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/serving/protocol/infer.hpp>

namespace cuactor::detail::serving {

/// The header that says how many of a body's bytes are JSON, when binary tensors follow.
inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

/// Which outputs the caller wants as binary tensors.
struct BinaryOutputs {
  /// For a request that names no outputs.
  bool by_default = false;
  /// One for each output that it names.
  std::vector<bool> named{};

  [[nodiscard]] bool has(std::size_t output) const {
    return output < named.size() ? named[output] : by_default;
  }
};

struct RestInferRequest {
  /// Without its model and version, which are in the path.
  InferRequest request{};
  BinaryOutputs binary{};
};

/// The value of `json_length_header`, which must not exceed the body's size.
Result<std::size_t> parse_json_length(std::string_view header, std::size_t body_bytes);

/// Says whether a request's tensors may take that many bytes in all.
using ReserveBytes = std::function<bool(std::size_t bytes)>;

/// Without `json_length` the whole body is JSON. The tensors may take `most_bytes` together. Any
/// `reserve` is asked before each is decoded, and its refusal gives `overloaded`. Every other error
/// is `invalid_argument`.
Result<RestInferRequest> parse_infer_body(std::string_view body,
                                          std::optional<std::size_t> json_length,
                                          std::size_t most_bytes, const ReserveBytes& reserve = {});

/// Triton's raw binary request, whose body is just the elements of the model's one input. `shape`
/// has -1 for an axis that varies, and the body's size decides that axis. If another varies as well
/// as the first, the first is a batch of one.
Result<RestInferRequest> parse_raw_body(std::string_view body, const std::string& name,
                                        std::string_view datatype, std::vector<std::int64_t> shape);

struct InferAnswerBody {
  std::string bytes{};
  /// Nothing if it is all JSON.
  std::optional<std::size_t> json_length{};
};

InferAnswerBody format_infer_answer(const InferResponse& response, const BinaryOutputs& binary);

}  // namespace cuactor::detail::serving
