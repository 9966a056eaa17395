// A server's limits, where they depend on the transport and the routes together.

#include <cstddef>
#include <string>

#include <cuactor/serving/server.hpp>

#include "serving/http/client.hpp"
#include "serving/test_models.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace cuactor::test::server_limits_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

/// A row of zeros, each of which takes two bytes here and four as a tensor.
std::string zeros_request(std::size_t declared, std::size_t sent) {
  std::string data = "0";
  for (std::size_t count = 1; count < sent; ++count) {
    data += ",0";
  }
  return post("/v2/models/held/infer",
              fmt::format(R"({{"inputs":[{{"name":"x","datatype":"FP32","shape":[1,{}],)"
                          R"("data":[{}]}}]}})",
                          declared, data));
}

TEST_CASE("Tensors that are larger than their JSON count with their own size while they wait") {
  const Folder folder;
  const std::string file = folder.path() + "/model.onnx";
  scaling_model(2).save(file);
  const Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  const ModelOptions never_starts{.batching = {.max_batch = 16, .max_delay = 600s}};
  repository.load({.name = "held", .file = file, .settings = {.options = never_starts}})
      .get()
      .value();
  const auto comes_to_hold = [&](std::size_t runs) {
    return comes_true(
        [&] { return repository.status({"held"})->statistics.load.requests == runs; });
  };
  // Requests may take half, which is room for two tensors and one more body.
  const ServerOptions options{.http_port = 0,
                              .grpc_port = std::nullopt,
                              .limits = {.request_bytes = 40'000, .buffered_bytes = 220'000}};
  const Server server = Server::start(repository, options).value();
  const int port = *server.http_port();
  const std::string request = zeros_request(10'000, 10'000);

  Client first(port);
  first.send(request);
  Client second(port);
  second.send(request);
  REQUIRE(comes_to_hold(2));
  const Answer refusal = Client(port).ask(request);
  CHECK(refusal.is_error(503, "no room for the request's tensors"));
  CHECK(refusal.has("Retry-After: 1"));
  CHECK(Client(port).ask(zeros_request(10'000, 1)).is_error(400, "has 1 elements"));

  // The room of a caller that has gone comes back.
  first.end_sending();
  CHECK(first.receive().status == 499);
  REQUIRE(comes_to_hold(1));
  Client third(port);
  third.send(request);
  CHECK(comes_to_hold(2));
}

}  // namespace
}  // namespace cuactor::test::server_limits_tests
