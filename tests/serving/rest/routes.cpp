#include <filesystem>
#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/rest/routes.hpp>

#include "serving/test_models.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace cuactor::test::rest_routes_tests {

using detail::serving::Endpoints;
using nlohmann::json;
using namespace std::string_literals;

const std::string numbers = R"({"id":"7","inputs":[)"
                            R"({"name":"x","datatype":"FP32","shape":[1,2],"data":[1.5,-3]}]})";

/// The routes, with no socket before them. "twice" is loaded, and "thrice" is only on disk.
struct Served {
  explicit Served(bool allow_model_control = false) {
    for (const auto& [name, factor] : {std::pair{"twice", 2.0F}, {"thrice", 3.0F}}) {
      const std::filesystem::path version = std::filesystem::path(folder.path()) / name / "4";
      std::filesystem::create_directories(version);
      scaling_model(factor).save(version / "model.onnx");
    }
    const ServerOptions options{.folders = {.paths = {folder.path()}},
                                .allow_model_control = allow_model_control};
    options.folders.load(repository, "twice").get().value();
    endpoints = std::make_shared<Endpoints>(repository, options);
    handlers = rest_routes(endpoints);
  }

  /// As the server does it.
  [[nodiscard]] http::Response send(http::Request request) const {
    if (std::optional<http::Response> refusal = handlers.admit(request)) {
      return *refusal;
    }
    const auto answer = std::make_shared<std::promise<http::Response>>();
    std::future<http::Response> future = answer->get_future();
    handlers.handle(std::move(request),
                    [answer](http::Response response) { answer->set_value(std::move(response)); });
    return future.get();
  }
  [[nodiscard]] http::Response get(const std::string& path) const { return send({"GET", path}); }
  [[nodiscard]] http::Response post(const std::string& path, const std::string& body = "",
                                    const http::Headers& headers = {}) const {
    return send({"POST", path, headers, body});
  }

  Folder folder;
  Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  std::shared_ptr<Endpoints> endpoints;
  http::Handlers handlers;
};

std::string header_of(const http::Response& response, std::string_view name) {
  return std::string(http::Request{.headers = response.headers}.header(name).value_or(""));
}

json json_of(const http::Response& response, int status = 200) {
  CAPTURE(response.body);
  REQUIRE(response.status == status);
  CHECK(header_of(response, "Content-Type") == "application/json");
  return json::parse(response.body);
}

void check_error(const http::Response& response, int status, const std::string& code,
                 const std::string& words) {
  CAPTURE(response.body);
  CHECK(json_of(response, status).at("error").get<std::string>().find(words) != std::string::npos);
  CHECK(header_of(response, "cuactor-error") == code);
}

TEST_CASE("HTTP health says ready with 200, and 503 once the server drains") {
  const Served served;
  CHECK(json_of(served.get("/v2/health/ready")).at("ready") == true);
  CHECK(json_of(served.get("/v2/models/twice/versions/4/ready")) ==
        json{{"name", "twice"}, {"ready", true}});
  check_error(served.get("/v2/models/twice/versions/5/ready"), 404, "not_found", "twice");

  served.endpoints->begin_draining();
  CHECK(json_of(served.get("/v2/health/live")).at("live") == true);
  CHECK(json_of(served.get("/v2/health/ready"), 503).at("ready") == false);
  CHECK(json_of(served.get("/v2/models/twice/ready"), 503).at("ready") == false);
}

TEST_CASE("metadata, configuration, statistics and metrics have the form that clients expect") {
  const Served served;
  CHECK(json_of(served.get("/v2")).at("name") == "cuactor");
  const json metadata = json_of(served.get("/v2/models/twice"));
  CHECK(metadata.at("versions") == json::array({"4"}));
  CHECK(metadata.at("inputs").dump() == R"([{"datatype":"FP32","name":"x","shape":[-1,-1]}])");
  const json config = json_of(served.get("/v2/models/twice/config"));
  CHECK(config.at("input").at(0).at("data_type") == "TYPE_FP32");
  CHECK(config.at("max_batch_size").is_number_integer());
  CHECK(!config.contains("version_policy"));

  const json before = json_of(served.get("/v2/models/stats")).at("model_stats").at(0);
  CHECK(before.at("inference_stats").at("success").dump() == R"({"count":0,"ns":0})");
  CHECK(served.post("/v2/models/twice/infer", numbers).status == 200);
  const json after = json_of(served.get("/v2/models/twice/stats")).at("model_stats").at(0);
  CHECK(after.at("inference_stats").at("success").at("count") == 1);

  const http::Response metrics = served.get("/metrics");
  CHECK(header_of(metrics, "Content-Type").starts_with("text/plain"));
  CHECK(metrics.body.find("\"twice\"") != std::string::npos);
}

TEST_CASE("an inference over HTTP is answered in JSON, whatever its content type") {
  const Served served;
  const http::Response response = served.post(
      "/v2/models/twice/infer", numbers, {{"Content-Type", "application/x-www-form-urlencoded"}});
  CHECK(json_of(response) ==
        json::parse(R"({"model_name":"twice","model_version":"4","id":"7","outputs":[)"
                    R"({"name":"y","datatype":"FP32","shape":[1,2],"data":[3,-6]}]})"));
  check_error(served.post("/v2/models/twice/infer", "{"), 400, "invalid_argument", "syntax error");
  check_error(served.post("/v2/models/twice/infer", R"({"inputs":[]})"), 400, "invalid_argument",
              "x");
}

TEST_CASE("a raw binary request gets binary outputs") {
  const Served served;
  const std::string one = "\0\0\x80\x3F"s;
  const http::Response response =
      served.post("/v2/models/twice/infer", one + one, {{"inference-header-content-length", "0"}});
  REQUIRE(response.status == 200);
  const std::size_t length = std::stoul(header_of(response, "Inference-Header-Content-Length"));
  CHECK(json::parse(response.body.substr(0, length)).at("outputs").at(0).at("shape") == json{1, 2});
  CHECK(response.body.substr(length) == "\0\0\0\x40\0\0\0\x40"s);
}

TEST_CASE("a request whose caller has gone does not run") {
  const Served served;
  const std::stop_source gone;
  gone.request_stop();
  check_error(served.send({"POST", "/v2/models/twice/infer", {}, numbers, gone.get_token()}), 499,
              "cancelled", "");
  CHECK(served.repository.status({"twice"})->succeeded.count == 0);
  // It is not even parsed.
  check_error(served.send({"POST", "/v2/models/twice/infer", {}, "{", gone.get_token()}), 499,
              "cancelled", "");
}

TEST_CASE("a wrong route, method or model is refused before the body is read") {
  const Served served;
  const auto refusal = [&](const char* method, const char* path) {
    return served.handlers.admit({method, path}).value();
  };
  check_error(refusal("POST", "/v3/\xFF"), 404, "not_found", "/v3/\\xff");
  check_error(refusal("POST", "/v2/models/%ff%0d/infer"), 404, "not_found", "");
  check_error(refusal("POST", "/v2/models/twice/versions/x/infer"), 404, "not_found", "version");
  check_error(refusal("POST", "/v2/logging"), 501, "unsupported", "logging");
  check_error(refusal("GET", "/v2/models/twice/infer"), 405, "invalid_argument", "takes POST");
  CHECK(header_of(refusal("GET", "/v2/repository/index"), "Allow") == "POST");
  CHECK(header_of(refusal("PUT", "/v2"), "Allow") == "GET, HEAD");

  served.repository.shutdown();
  check_error(refusal("POST", "/v2/models/twice/infer"), 503, "shut_down", "");
}

TEST_CASE("models are listed, loaded and unloaded over HTTP") {
  const Served served(true);
  CHECK(json_of(served.post("/v2/repository/index")).size() == 2);
  CHECK(json_of(served.post("/v2/repository/index", R"({"ready":true})")).dump() ==
        R"([{"name":"twice","reason":"","state":"READY","version":"4"}])");
  check_error(served.post("/v2/repository/index", R"({"ready":1})"), 400, "invalid_argument",
              "ready is 1");

  const std::string thrice = "/v2/repository/models/thrice";
  check_error(served.post(thrice + "/load", R"({"parameters":{"config":"{}"}})"), 400,
              "invalid_argument", "config");
  CHECK(served.post(thrice + "/load").status == 200);
  CHECK(served.get("/v2/models/thrice/ready").status == 200);
  CHECK(served.post(thrice + "/unload", R"({"parameters":{"unload_dependents":false}})").status ==
        200);
  CHECK(served.get("/v2/models/thrice/ready").status == 404);
}

TEST_CASE("neither a web page nor a caller without permission loads or unloads a model") {
  const bool is_allowed = GENERATE(false, true);
  const Served served(is_allowed);
  const http::Headers headers = is_allowed ? http::Headers{{"origin", "null"}} : http::Headers{};
  for (const char* path :
       {"/v2/repository/models/thrice/load", "/v2/repository/models/twice/unload"}) {
    check_error(served.post(path, "", headers), 403, "permission_denied",
                is_allowed ? "Origin" : "does not allow");
  }
  CHECK(served.repository.list().size() == 1);
  CHECK(served.post("/v2/models/twice/infer", numbers, headers).status == 200);
}

}  // namespace cuactor::test::rest_routes_tests
