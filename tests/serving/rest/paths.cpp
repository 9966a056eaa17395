#include <string>

#include <cuactor/serving/protocol/tensors.hpp>
#include <cuactor/serving/rest/paths.hpp>

#include "support/catch.hpp"

namespace cuactor::test::rest_paths_tests {

using namespace detail::serving;

void check_route(const std::string& path, RestCall call, const std::string& model = "",
                 const std::string& version = "") {
  for (const std::string& spelt : {path, path + "/"}) {
    CAPTURE(spelt);
    const Route route = find_route(spelt).value();
    CHECK(route.call == call);
    CHECK(route.model == model);
    CHECK(route.version == version);
  }
}

TEST_CASE("each path finds its call, with or without a version and a last slash") {
  check_route("/v2", RestCall::server_metadata);
  check_route("/v2/health/live", RestCall::server_live);
  check_route("/v2/health/ready", RestCall::server_ready);
  check_route("/v2/models/stats", RestCall::statistics);
  check_route("/v2/repository/index", RestCall::index);
  check_route("/v2/repository/models/m/load", RestCall::load, "m");
  check_route("/v2/repository/models/m/unload", RestCall::unload, "m");
  check_route("/metrics", RestCall::metrics);
  for (const auto& [end, call] : {std::pair{"", RestCall::model_metadata},
                                  {"/ready", RestCall::model_ready},
                                  {"/config", RestCall::model_config},
                                  {"/stats", RestCall::statistics},
                                  {"/infer", RestCall::infer}}) {
    check_route(std::string("/v2/models/m") + end, call, "m");
    check_route(std::string("/v2/models/m/versions/12") + end, call, "m", "12");
  }
}

TEST_CASE("a model's name in a path is decoded once, and may be a word of the protocol") {
  check_route("/v2/models/my%20m%C3%b6del+/infer", RestCall::infer,
              "my m\xC3\xB6"
              "del+");
  check_route("/v2/models/a%2Finfer", RestCall::model_metadata, "a/infer");
  check_route("/v2/models/%2541", RestCall::model_metadata, "%41");
  check_route("/v2/models/ready/ready", RestCall::model_ready, "ready");
  check_route("/v2/models/stats/infer", RestCall::infer, "stats");
  check_route("/v2/models/versions/versions/1", RestCall::model_metadata, "versions", "1");
}

TEST_CASE("an unknown path, a missing extension and a bad name each have their own error") {
  for (const char* path :
       {"", "/", "v2", "/v2x", "/v2//", "/v2/models", "/v2/models//infer", "/v2/models/m/versions",
        "/v2/models/m/versions//infer", "/v2/models/m/infer/more", "/v1/models/m:predict"}) {
    CAPTURE(path);
    CHECK(find_route(path).error().code == ErrorCode::not_found);
  }
  for (const char* path :
       {"/v2/systemsharedmemory/status", "/v2/cudasharedmemory/region/r/register",
        "/v2/trace/setting", "/v2/models/m/trace/setting", "/v2/logging"}) {
    CAPTURE(path);
    CHECK(find_route(path).error().code == ErrorCode::unsupported);
  }
  const std::string longest(most_name_bytes, 'm');
  CHECK(find_route("/v2/models/" + longest));
  for (const std::string& name :
       std::initializer_list<std::string>{"%", "a%4", "%4g", "%-1", "%+1", longest + "m"}) {
    CAPTURE(name);
    CHECK(find_route("/v2/models/" + name).error().code == ErrorCode::invalid_argument);
  }
}

}  // namespace cuactor::test::rest_paths_tests
