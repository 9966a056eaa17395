#include "serving/client/fake_node.hpp"
#include "support/probes.hpp"

namespace cuactor::test::remote_connect_tests {

using namespace remote;

TEST_CASE("A remote model has the inputs and outputs that its node describes", "[client]") {
  const FakeNode node;
  const std::string host = GENERATE("127.0.0.1:", "localhost:", "grpc://127.0.0.1:");
  const RemoteModel model = connect_to({host + node.port()});
  CHECK(to_string(model.inputs().at(0)) == "x: f32 [?]");
  CHECK(model.outputs().size() == 2);
  CHECK(first_of(model.run(input_of(4))) == 4);
  CHECK(model.run(input_of(4, 0)).get().value()["y"].shape() == Dims{0});
}

TEST_CASE("A list of addresses can mix names, IPv4, IPv6 and nodes that are down", "[client]") {
  const FakeNode named;
  const FakeNode four;
  const FakeNode six(&FakeCall::echo, {.address = "[::1]:0"});
  FakeNode down;
  down.kill();
  std::vector addresses{"localhost:" + named.port(), four.address(), down.address()};
  if (six.is_listening()) {  // Not every machine has IPv6.
    addresses.push_back("[::1]:" + six.port());
    CHECK(first_of(connect_to({addresses.back()}).run(input_of(1))) == 1);
  }
  const RemoteModel model = connect_to(addresses);
  CHECK(eventually([&] {
    return first_of(model.run(input_of(1))) == 1 && named.runs() > 0 && four.runs() > 0 &&
           (!six.is_listening() || six.runs() > 1);
  }));
}

TEST_CASE("A remote model works with servers that report other health, or none", "[client]") {
  const FakeNode node(&FakeCall::echo,
                      {.name = "triton", .has_health_service = GENERATE(true, false)});
  CHECK(first_of(connect_to({node.address()}).run(input_of(1))) == 1);
}

TEST_CASE("A remote model can ignore a node's health", "[client]") {
  FakeNode node;
  node.set_serving(false);
  CHECK(first_of(connect_to({node.address()}, {.check_health = false}).run(input_of(1))) == 1);
}

TEST_CASE("Connecting names what is wrong", "[client]") {
  FakeNode node;
  const std::string good = node.address();
  const auto refuses = [](const std::vector<std::string>& addresses, const RemoteOptions& options,
                          const std::string& words) {
    require_failure(RemoteModel::connect(addresses, {"echo"}, options), ErrorCode::invalid_argument,
                    words);
  };
  for (const std::string& bad : std::vector<std::string>{
           "", "localhost", "localhost:", ":1", "localhost:0", "localhost:65536", "localhost:-1",
           "::1:1", "[localhost]:1", good + " ", good + ",localhost:1", "http://" + good}) {
    refuses({good, bad}, {}, "\"" + bad + "\" must be one host and a port");
  }
  refuses({}, {}, "at least one address");
  refuses({good}, {.most_running = 0}, "most_running");
  refuses({good}, {.most_message_bytes = SIZE_MAX}, "most_message_bytes");
  refuses({good}, {.most_attempts = 6}, "most_attempts is 6");
  refuses({good}, {.patience = {}}, "patience");
  refuses({good}, {.silence_limit = std::chrono::seconds(1)}, "silence_limit");
  refuses({good}, {.server_name = good}, "server_name");
  refuses({good, "localhost:" + node.port()}, {.tls = TlsFiles{}}, "Set server_name");

  require_failure(RemoteModel::connect({good}, {""}), ErrorCode::invalid_argument, "empty");
  require_failure(RemoteModel::connect({good}, {"other"}), ErrorCode::not_found, "other");
  node.kill();
  require_failure(RemoteModel::connect({good}, {"echo"}), ErrorCode::unavailable,
                  "no node is reachable");
}

}  // namespace cuactor::test::remote_connect_tests
