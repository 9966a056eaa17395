#include <optional>
#include <variant>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/inference.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

/// Requests may fill only half of the budget, so that those that run have room for their answers.
Result<void> make_room_for_request(const Service& service, std::size_t bytes, Share& share) {
  const Budget half = service.budget().less(service.budget().most() / 2);
  share = {};
  std::optional<Share> taken = Share::take(half, bytes);
  if (!taken) {
    return failure(ErrorCode::overloaded,
                   "the server has no room for a request of {} bytes: it takes none that brings "
                   "what it holds above {} bytes",
                   bytes, half.most());
  }
  share = std::move(*taken);
  return {};
}

Result<InferRequest> admit_and_decode(const Service& service, grpc::ByteBuffer& message,
                                      Inference& inference) {
  const std::size_t most_bytes = service.endpoints().options().limits.request_bytes;
  const Result<grpc::Slice> bytes = unpack(message, most_bytes);
  CUACTOR_TRY(bytes);
  Result<InferRequest> head = decode_infer_head(view_of(*bytes));
  CUACTOR_TRY(head);
  inference.id = std::move(head->id);
  CUACTOR_TRY(service.endpoints().admits(head->model, head->version));
  CUACTOR_TRY(make_room_for_request(service, bytes->size(), inference.share));

  Result<InferRequest> request = decode_infer_request(view_of(*bytes), most_bytes);
  CUACTOR_TRY(request);
  // Small integers in `contents` grow up to eightfold.
  std::size_t decoded = 0;
  for (const ModelInput& input : request->inputs) {
    decoded += std::get<HostArray>(input.value).bytes().size();
  }
  if (decoded > bytes->size()) {
    CUACTOR_TRY(make_room_for_request(service, decoded, inference.share));
  }
  return request;
}

}  // namespace

Inference start_inference(const Service& service, grpc::ByteBuffer& message,
                          const SendOptions& options) {
  Inference inference;
  const Result<void> started = guarded([&]() -> Result<void> {
    Result<InferRequest> request = admit_and_decode(service, message, inference);
    CUACTOR_TRY(request);
    inference.response = service.endpoints().infer(std::move(*request), options);
    return {};
  });
  if (!started) {
    inference.response = Futures::settled<InferResponse>(started.error());
  }
  return inference;
}

Result<Answer> make_answer(const Service& service, EncodedMessage message) {
  const std::size_t size = message.size();
  if (size > largest_protobuf_message) {
    return failure(ErrorCode::resource_exhausted,
                   "the answer has {} bytes, but a protobuf message may have at most {}", size,
                   largest_protobuf_message);
  }
  std::optional<Share> share = Share::take(service.budget(), size);
  if (!share) {
    return failure(ErrorCode::resource_exhausted,
                   "the server has no room for the answer of {} bytes: it may hold {} bytes of "
                   "requests and of answers that have not been read",
                   size, service.budget().most());
  }
  return Answer{pack(std::move(message)), std::move(*share)};
}

}  // namespace cuactor::detail::serving::grpc_service
