#include <stop_token>
#include <string>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/rest/infer_body.hpp>
#include <cuactor/serving/rest/infer_route.hpp>
#include <cuactor/serving/rest/responses.hpp>

namespace cuactor::detail::serving {
namespace {

Result<RestInferRequest> parse_raw_request(const Endpoints& endpoints, const Route& route,
                                           std::string_view body) {
  const Result<inference::ModelMetadataResponse> model =
      endpoints.model_metadata(route.model, route.version);
  CUACTOR_TRY(model);
  if (model->inputs_size() != 1) {
    return invalid("with {}: 0 the body is a model's only input, but the model {} has {} inputs",
                   json_length_header, printable(route.model), model->inputs_size());
  }
  const auto& input = model->inputs(0);
  return parse_raw_body(body, input.name(), input.datatype(),
                        {input.shape().begin(), input.shape().end()});
}

Result<RestInferRequest> parse_rest_request(const Endpoints& endpoints, const Route& route,
                                            const http::Request& request) {
  std::optional<std::size_t> json_length;
  if (const std::optional<std::string_view> header = request.header(json_length_header)) {
    const Result<std::size_t> length = parse_json_length(*header, request.body.size());
    CUACTOR_TRY(length);
    if (*length == 0) {
      return parse_raw_request(endpoints, route, request.body);
    }
    json_length = *length;
  }
  return parse_infer_body(request.body, json_length, endpoints.options().limits.request_bytes,
                          request.reserve);
}

/// Parsing and formatting take long, and are wasted on a caller that has gone.
Result<void> check_caller(const std::stop_token& disconnected) {
  if (disconnected.stop_requested()) {
    return failure(ErrorCode::cancelled, "the caller has gone");
  }
  return {};
}

http::Response inference_response(const InferResponse& response, const BinaryOutputs& binary) {
  InferAnswerBody body = format_infer_answer(response, binary);
  if (!body.json_length) {
    return json_response(std::move(body.bytes));
  }
  return {.headers = {{"Content-Type", "application/octet-stream"},
                      {json_length_header, std::to_string(*body.json_length)}},
          .body = std::move(body.bytes)};
}

}  // namespace

Result<void> start_rest_inference(const Endpoints& endpoints, const Route& route,
                                  const http::Request& request, const http::Reply& reply) {
  CUACTOR_TRY(check_caller(request.disconnected));  // It may have waited long for a thread.
  Result<RestInferRequest> parsed = parse_rest_request(endpoints, route, request);
  CUACTOR_TRY(parsed);
  parsed->request.model = route.model;
  parsed->request.version = route.version;
  endpoints.infer(std::move(parsed->request), {.stop = request.disconnected})
      .then([reply, binary = std::move(parsed->binary),
             disconnected = request.disconnected](const Result<InferResponse>& response) {
        Result<http::Response> answer = guarded([&]() -> Result<http::Response> {
          CUACTOR_TRY(response);
          CUACTOR_TRY(check_caller(disconnected));
          return inference_response(*response, binary);
        });
        reply(answer ? std::move(*answer) : failure_response(answer.error()));
      });
  return {};
}

}  // namespace cuactor::detail::serving
