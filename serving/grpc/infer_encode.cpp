#include <cstdint>
#include <utility>

#include <protozero/pbf_builder.hpp>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/grpc/infer_codec.hpp>
#include <cuactor/serving/grpc/infer_fields.hpp>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {
namespace {

/// A smaller array costs less to copy than to send as a piece of its own.
constexpr std::size_t least_bytes_of_own_piece = 4096;

/// All but the elements.
std::string encode_response_head(const InferResponse& response) {
  using infer_fields::Response;
  using infer_fields::Tensor;
  std::string bytes;
  protozero::pbf_builder<Response> message(bytes);
  message.add_string(Response::model_name, response.model);
  message.add_string(Response::model_version, std::to_string(response.version));
  message.add_string(Response::id, response.id);
  auto name = response.outputs.names().begin();
  for (const HostArray& array : response.outputs) {
    protozero::pbf_builder<Tensor> tensor(message, Response::outputs);
    const std::string_view datatype = datatype_name(array.dtype());
    tensor.add_string(Tensor::name, *name++);
    tensor.add_string(Tensor::datatype, datatype.data(), datatype.size());
    tensor.add_packed_int64(Tensor::shape, array.shape().begin(), array.shape().end());
  }
  return bytes;
}

}  // namespace

std::size_t EncodedMessage::size() const {
  std::size_t total = 0;
  for (const auto& piece : pieces) {
    const auto* array = std::get_if<HostArray>(&piece);
    total += array != nullptr ? array->bytes().size() : std::get<std::string>(piece).size();
  }
  return total;
}

EncodedMessage encode_infer_response(const InferResponse& response) {
  EncodedMessage message;
  std::string bytes = encode_response_head(response);
  for (const HostArray& array : response.outputs) {
    const std::span<const std::byte> elements = array.bytes();
    append_field_start(bytes, infer_fields::Response::raw_output_contents, elements.size());
    if (elements.size() < least_bytes_of_own_piece) {
      bytes += std::string_view(reinterpret_cast<const char*>(elements.data()), elements.size());
    } else {
      message.pieces.emplace_back(std::exchange(bytes, {}));
      message.pieces.emplace_back(array);
    }
  }
  if (!bytes.empty()) {
    message.pieces.emplace_back(std::move(bytes));
  }
  return message;
}

EncodedMessage encode_stream_response(const InferResponse& response) {
  EncodedMessage message = encode_infer_response(response);
  std::string start;
  append_field_start(start, infer_fields::StreamResponse::infer_response, message.size());
  std::get<std::string>(message.pieces.front()).insert(0, start);
  return message;
}

EncodedMessage encode_stream_error(std::string_view id, const Error& error) {
  using infer_fields::Response;
  using infer_fields::StreamResponse;
  std::string bytes;
  protozero::pbf_builder<StreamResponse> message(bytes);
  // Without a text, a client would take it for a success.
  message.add_string(StreamResponse::error_message,
                     printable_message(error.message.empty() ? to_string(error.code)
                                                             : std::string_view(error.message)));
  protozero::pbf_builder<Response>(message, StreamResponse::infer_response)
      .add_string(Response::id, id.data(), id.size());
  return {.pieces = {std::move(bytes)}};
}

}  // namespace cuactor::detail::serving
