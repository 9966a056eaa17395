#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/rest/infer_route.hpp>
#include <cuactor/serving/rest/json_document.hpp>
#include <cuactor/serving/rest/message_json.hpp>
#include <cuactor/serving/rest/paths.hpp>
#include <cuactor/serving/rest/repository_body.hpp>
#include <cuactor/serving/rest/responses.hpp>
#include <cuactor/serving/rest/routes.hpp>

namespace cuactor::detail::serving {
namespace {

/// What is wrong with a request, as far as its path and headers show.
std::optional<http::Response> refuse_route(const Result<Route>& route,
                                           const http::Request& request) {
  if (!route) {
    return failure_response(route.error());
  }
  if (request.method != route->method) {
    http::Response response = failure_response(invalid(
        "{} takes {}, not {}", printable(request.path), route->method, printable(request.method)));
    response.status = 405;
    response.headers.emplace_back("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
    return response;
  }
  // Any web page can make a browser POST to a loopback address, but not without this header.
  // Comparing it with Host would not do, since a page's own host name can resolve to 127.0.0.1.
  if ((route->call == RestCall::load || route->call == RestCall::unload) &&
      request.header("Origin")) {
    return failure_response(
        failure(ErrorCode::permission_denied,
                "a web page may not load or unload models, and this request has an Origin header"));
  }
  return std::nullopt;
}

/// Triton's clients look at the status, and KServe's at the member "ready".
http::Response readiness_response(bool is_ready, std::string_view more_members = "") {
  http::Response response =
      is_ready ? json_response("") : failure_response({ErrorCode::unavailable, ""});
  response.body = fmt::format(R"({{{}"ready":{}}})", more_members, is_ready);
  return response;
}

http::Response model_readiness_response(const Endpoints& endpoints, const Route& route) {
  const bool is_ready = endpoints.is_ready(route.model, route.version);
  std::string members = fmt::format(R"("name":{},)", json_string(route.model));
  if (!is_ready) {
    if (const auto model = endpoints.model_metadata(route.model, route.version); !model) {
      if (model.error().code == ErrorCode::not_found) {
        return failure_response(model.error());
      }
      members += fmt::format(R"("error":{},)", json_string(model.error().message));
    }
  }
  return readiness_response(is_ready, members);
}

template <class Message>
http::Response message_response(const Result<Message>& message) {
  return message ? json_response(message_json(*message)) : failure_response(message.error());
}

http::Response config_response(const Result<inference::ModelConfigResponse>& message) {
  return message ? json_response(message_json(message->config()))
                 : failure_response(message.error());
}

http::Response index_response(const Result<inference::RepositoryIndexResponse>& index) {
  if (!index) {
    return failure_response(index.error());
  }
  std::vector<std::string> models;
  for (const auto& model : index->models()) {
    models.push_back(message_json(model));
  }
  return json_response(fmt::format("[{}]", fmt::join(models, ",")));
}

template <class Message>
Message model_control_message(const Route& route, const RepositoryBody& body) {
  Message message;
  message.set_model_name(route.model);
  for (const std::string& name : body.parameters) {
    (*message.mutable_parameters())[name] = {};
  }
  return message;
}

Result<void> start_repository_call(const Endpoints& endpoints, const Route& route,
                                   const http::Request& request, const http::Reply& reply) {
  const Result<RepositoryBody> body = parse_repository_body(request.body);
  CUACTOR_TRY(body);
  if (route.call == RestCall::index) {
    endpoints.index(body->only_ready)
        .then([reply](const Result<inference::RepositoryIndexResponse>& index) {
          reply(index_response(index));
        });
    return {};
  }
  using Load = inference::RepositoryModelLoadRequest;
  using Unload = inference::RepositoryModelUnloadRequest;
  Future<void> done = route.call == RestCall::load
                          ? endpoints.load(model_control_message<Load>(route, *body))
                          : endpoints.unload(model_control_message<Unload>(route, *body));
  std::move(done).then([reply](const Result<void>& result) {
    reply(result ? json_response("{}") : failure_response(result.error()));
  });
  return {};
}

/// Thread-safe.
class RestRouter {
 public:
  explicit RestRouter(std::shared_ptr<const Endpoints> endpoints)
      : endpoints_(std::move(endpoints)) {}

  [[nodiscard]] std::optional<http::Response> admit(const http::Request& request) const {
    const Result<Route> route = find_route(request.path);
    std::optional<http::Response> refusal = refuse_route(route, request);
    if (!refusal && route->call == RestCall::infer) {
      if (const Result<void> room = endpoints_->admits(route->model, route->version); !room) {
        refusal = failure_response(room.error());
      }
    }
    return refusal;
  }

  void handle(const http::Request& request, const http::Reply& reply) const {
    const Result<Route> route = find_route(request.path);
    if (std::optional<http::Response> refusal = refuse_route(route, request)) {
      reply(std::move(*refusal));
    } else if (const Result<void> started = guarded([&] { return start(*route, request, reply); });
               !started) {
      reply(failure_response(started.error()));
    }
  }

 private:
  /// Unless it fails, `reply` is called now or later.
  Result<void> start(const Route& route, const http::Request& request,
                     const http::Reply& reply) const {
    switch (route.call) {
      case RestCall::infer:
        return start_rest_inference(*endpoints_, route, request, reply);
      case RestCall::index:
      case RestCall::load:
      case RestCall::unload:
        return start_repository_call(*endpoints_, route, request, reply);
      case RestCall::server_metadata:
        reply(json_response(message_json(Endpoints::server_metadata())));
        break;
      case RestCall::server_live:
        reply(json_response(R"({"live":true})"));
        break;
      case RestCall::server_ready:
        reply(readiness_response(endpoints_->is_ready()));
        break;
      case RestCall::model_ready:
        reply(model_readiness_response(*endpoints_, route));
        break;
      case RestCall::model_metadata:
        reply(message_response(endpoints_->model_metadata(route.model, route.version)));
        break;
      case RestCall::model_config:
        reply(config_response(endpoints_->model_config(route.model, route.version)));
        break;
      case RestCall::statistics:
        reply(message_response(endpoints_->statistics(route.model, route.version)));
        break;
      case RestCall::metrics:
        start_scrape(reply);
        break;
    }
    return {};
  }

  /// The text of many models and devices takes too long for the server's event thread.
  void start_scrape(const http::Reply& reply) const {
    Promise<void> turn(scrapes_);
    Futures::of(turn).then([reply, repository = endpoints_->repository()](const Result<void>&) {
      reply({.headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
             .body = prometheus_text(repository)});
    });
    turn.settle({});
  }

  std::shared_ptr<const Endpoints> endpoints_;
  /// However many scrapes come at once, they take one thread.
  std::shared_ptr<Strand> scrapes_ = std::make_shared<Strand>(nullptr);
};

}  // namespace

http::Handlers rest_routes(std::shared_ptr<const Endpoints> endpoints) {
  const RestRouter router(std::move(endpoints));
  return {.admit = [router](const http::Request& request) { return router.admit(request); },
          .handle = [router](const http::Request& request,
                             const http::Reply& reply) { router.handle(request, reply); }};
}

}  // namespace cuactor::detail::serving
