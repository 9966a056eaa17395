#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/health_watch.hpp>
#include <cuactor/serving/grpc/infer_stream.hpp>
#include <cuactor/serving/grpc/methods.hpp>
#include <cuactor/serving/grpc/unary_call.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

class InferCall final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

 private:
  Result<void> handle() override {
    Inference inference = start_inference(service_, incoming_, send_options());
    when_settled(std::move(inference.response),
                 [this, self = shared_from_this(), share = std::move(inference.share)](
                     const Result<InferResponse>& response) mutable {
                   share = {};
                   reply([&]() -> Result<Answer> {
                     CUACTOR_TRY(response);
                     return make_answer(service_, encode_infer_response(*response));
                   });
                 });
    return {};
  }
};

class HealthCheck final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

 private:
  Result<void> handle() override {
    const Result<std::string> name = decode_health_request(incoming_);
    CUACTOR_TRY(name);
    const ServingStatus status = service_.health().status_of(*name);
    if (status == ServingStatus::service_unknown) {
      return failure(ErrorCode::not_found, "there is no model or service {}", printable(*name));
    }
    reply([&]() -> Result<Answer> { return Answer{.message = encode_health_response(status)}; });
    return {};
  }
};

class UnknownCall final : public Call {
 public:
  UnknownCall(Service& service, grpc::GenericCallbackServerContext& context)
      : Call(service, context), method_(printable(context.method())) {}

  void start() override {
    fail(failure(ErrorCode::unsupported, "cuactor does not have the method {}", method_));
  }

 private:
  std::string method_;
};

using MakeCall = std::shared_ptr<Call> (*)(Service&, grpc::GenericCallbackServerContext&);

template <class Kind>
std::shared_ptr<Call> call_of(Service& service, grpc::GenericCallbackServerContext& context) {
  return std::make_shared<Kind>(service, context);
}

/// The types of `Respond` say which messages the call has.
template <class Request, class Response>
Request request_of(Response (*)(const Endpoints&, const Request&));
template <auto Respond>
constexpr MakeCall message_call = call_of<MessageCall<decltype(request_of(Respond)), Respond>>;

Result<inference::ServerLiveResponse> server_live(const Endpoints& /*endpoints*/,
                                                  const inference::ServerLiveRequest& /*request*/) {
  inference::ServerLiveResponse response;
  response.set_live(true);
  return response;
}

Result<inference::ServerReadyResponse> server_ready(
    const Endpoints& endpoints, const inference::ServerReadyRequest& /*request*/) {
  inference::ServerReadyResponse response;
  response.set_ready(endpoints.is_ready());
  return response;
}

Result<inference::ModelReadyResponse> model_ready(const Endpoints& endpoints,
                                                  const inference::ModelReadyRequest& request) {
  inference::ModelReadyResponse response;
  response.set_ready(endpoints.is_ready(request.name(), request.version()));
  return response;
}

Result<inference::ServerMetadataResponse> server_metadata(
    const Endpoints& /*endpoints*/, const inference::ServerMetadataRequest& /*request*/) {
  return Endpoints::server_metadata();
}

auto model_metadata(const Endpoints& endpoints, const inference::ModelMetadataRequest& request) {
  return endpoints.model_metadata(request.name(), request.version());
}

auto model_config(const Endpoints& endpoints, const inference::ModelConfigRequest& request) {
  return endpoints.model_config(request.name(), request.version());
}

auto statistics(const Endpoints& endpoints, const inference::ModelStatisticsRequest& request) {
  return endpoints.statistics(request.name(), request.version());
}

auto index_models(const Endpoints& endpoints, const inference::RepositoryIndexRequest& request) {
  return endpoints.index(request.ready());
}

auto load_model(const Endpoints& endpoints, const inference::RepositoryModelLoadRequest& request) {
  return endpoints.load(request);
}

auto unload_model(const Endpoints& endpoints,
                  const inference::RepositoryModelUnloadRequest& request) {
  return endpoints.unload(request);
}

constexpr auto methods = std::to_array<std::pair<std::string_view, MakeCall>>({
    {"/inference.GRPCInferenceService/ModelInfer", call_of<InferCall>},
    {"/inference.GRPCInferenceService/ModelStreamInfer", call_of<InferStream>},
    {"/inference.GRPCInferenceService/ServerLive", message_call<server_live>},
    {"/inference.GRPCInferenceService/ServerReady", message_call<server_ready>},
    {"/inference.GRPCInferenceService/ServerMetadata", message_call<server_metadata>},
    {"/inference.GRPCInferenceService/ModelReady", message_call<model_ready>},
    {"/inference.GRPCInferenceService/ModelMetadata", message_call<model_metadata>},
    {"/inference.GRPCInferenceService/ModelConfig", message_call<model_config>},
    {"/inference.GRPCInferenceService/ModelStatistics", message_call<statistics>},
    {"/inference.GRPCInferenceService/RepositoryIndex", message_call<index_models>},
    {"/inference.GRPCInferenceService/RepositoryModelLoad", message_call<load_model>},
    {"/inference.GRPCInferenceService/RepositoryModelUnload", message_call<unload_model>},
    {"/grpc.health.v1.Health/Check", call_of<HealthCheck>},
    {"/grpc.health.v1.Health/Watch", call_of<HealthWatch>},
});

}  // namespace

std::shared_ptr<Call> make_call(Service& service, grpc::GenericCallbackServerContext& context) {
  for (const auto& [name, make] : methods) {
    if (name == context.method()) {
      return make(service, context);
    }
  }
  return call_of<UnknownCall>(service, context);
}

}  // namespace cuactor::detail::serving::grpc_service
