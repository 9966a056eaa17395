#include <array>
#include <optional>

#include <cuactor/serving/protocol/status.hpp>

#include "serving/client/fake_node.hpp"
#include "support/probes.hpp"

namespace cuactor::test::remote_retries_tests {

using namespace remote;
using namespace std::chrono_literals;

/// Three nodes that answer a run of 0 at once, and any other as the test says.
struct Fleet {
  explicit Fleet(const FakeAnswer& answer, const RemoteOptions& options = {})
      : counted([this, answer](const FakeCall& call) {
          if (call.request.raw_input_contents(0) == std::string(4, '\0')) {
            return call.echo();
          }
          attempts += 1;
          return answer(call);
        }),
        model(connect_to({nodes[0].address(), nodes[1].address(), nodes[2].address()}, options)) {
    REQUIRE(eventually([&] {
      return first_of(model.run(input_of(0))) == 0 &&
             nodes[0].runs() * nodes[1].runs() * nodes[2].runs() > 0;
    }));
  }

  std::atomic<int> attempts{0};
  FakeAnswer counted;
  std::array<FakeNode, 3> nodes{FakeNode(counted), FakeNode(counted), FakeNode(counted)};
  RemoteModel model;
};

/// What a client sees of a node that dies.
grpc::Status lost(const FakeCall& /*call*/) {
  return {grpc::StatusCode::UNAVAILABLE, "Socket closed"};
}

grpc::Status lost_while_answering(const FakeCall& call) {
  call.context.AddInitialMetadata(detail::serving::answer_header_key, "1");
  return lost(call);
}

grpc::Status lost_at_proxy(const FakeCall& /*call*/) {
  return {grpc::StatusCode::UNKNOWN, "Stream removed"};
}

grpc::Status cut_off_at_proxy(const FakeCall& call) {
  call.context.AddInitialMetadata(detail::serving::answer_header_key, "1");
  return lost_at_proxy(call);
}

grpc::Status caught_in_shutdown(const FakeCall& /*call*/) {
  return grpc::Status::CANCELLED;
}

TEST_CASE("An input that kills its node leaves one of three alive", "[client]") {
  const std::atomic<bool> never{false};
  Fleet fleet([&](const FakeCall& call) { return call.echo_once(never); });
  const std::array before{fleet.nodes[0].runs(), fleet.nodes[1].runs(), fleet.nodes[2].runs()};
  const Future<ModelOutputs> poison = fleet.model.run(input_of(13));
  const auto kill_those_that_got_it = [&] {
    for (std::size_t index = 0; index < before.size(); ++index) {
      if (fleet.nodes.at(index).runs() > before.at(index)) {
        fleet.nodes.at(index).kill();
      }
    }
    return poison.ready();
  };
  REQUIRE(eventually(kill_those_that_got_it));
  require_failure(poison, ErrorCode::unavailable, "lost");
  CHECK(fleet.attempts == 2);
  CHECK(first_of(fleet.model.run(input_of(0))) == 0);
}

TEST_CASE("No mix of failures lets a run harm more than most_attempts nodes", "[client]") {
  const int most = GENERATE(1, 2, 4);
  // Each bit says whether that attempt is refused. The others lose their node.
  const unsigned refusals = GENERATE(0b0U, 0b1U, 0b10U, 0b1010U);
  const auto lose = GENERATE(&lost, &lost_while_answering);
  std::atomic<unsigned> attempt{0};
  std::atomic<int> harmed{0};
  const FakeNode node([&](const FakeCall& call) {
    if (((refusals >> attempt.fetch_add(1)) & 1U) != 0) {
      return call.fail(ErrorCode::unavailable);
    }
    ++harmed;
    return lose(call);
  });
  require_failure(connect_to({node.address()}, {.most_attempts = most}).run(input_of(1)),
                  ErrorCode::unavailable, "lost");
  CHECK(harmed <= most);
  CHECK((refusals != 0 || lose != &lost || harmed == most));
}

TEST_CASE("A run whose last node never began to answer goes to no further node", "[client]") {
  std::atomic<bool> is_first{true};
  const Fleet fleet([&](const FakeCall& call) {
    return is_first.exchange(false) ? lost(call) : lost_at_proxy(call);
  });
  require_failure(fleet.model.run(input_of(1)), ErrorCode::unavailable, "lost");
  CHECK(fleet.attempts == 2);
}

TEST_CASE("A run that was in a fault, or is wrong, is not sent again", "[client]") {
  const ErrorCode code = GENERATE(ErrorCode::device_lost, ErrorCode::invalid_argument,
                                  ErrorCode::out_of_memory, ErrorCode::permission_denied);
  const Fleet fleet([&](const FakeCall& call) { return call.fail(code); });
  require_failure(fleet.model.run(input_of(1)), code, "as it was told");
  CHECK(fleet.attempts == 1);
}

TEST_CASE("A run of any size is sent again if its node is lost", "[client]") {
  const std::int64_t count = GENERATE(1, 1'500'000);
  const auto lose = GENERATE(&lost, &lost_while_answering, &cut_off_at_proxy, &caught_in_shutdown);
  std::atomic<bool> is_first{true};
  const Fleet fleet(
      [&](const FakeCall& call) { return is_first.exchange(false) ? lose(call) : call.echo(); });
  const HostArray y = fleet.model.run(input_of(7, count)).get().value()["y"];
  CHECK(y.shape() == Dims{count});
  CHECK(y.view<float>().value().back() == 7);
  CHECK(fleet.attempts == 2);
}

TEST_CASE("Retries stop while the nodes are overloaded", "[client]") {
  const Fleet fleet([](const FakeCall& call) { return call.fail(ErrorCode::overloaded); });
  const auto attempts_for = [&](int count) {
    const int before = fleet.attempts;
    std::vector<Future<ModelOutputs>> runs(static_cast<std::size_t>(count));
    for (auto& run : runs) {
      run = fleet.model.run(input_of(1));
    }
    for (const auto& run : runs) {
      require_failure(run, ErrorCode::overloaded);
    }
    return fleet.attempts - before;
  };
  CHECK(attempts_for(1) == 2);
  CHECK(attempts_for(500) < 1000);
  CHECK(attempts_for(200) == 200);
}

TEST_CASE("Runs go only to nodes on which their model is healthy", "[client]") {
  Fleet fleet(&FakeCall::echo);
  const auto gets_runs = [&] {
    const int before = fleet.nodes[1].runs();
    for (int round = 0; round < 9; ++round) {
      REQUIRE(first_of(fleet.model.run(input_of(1))) == 1);
    }
    return fleet.nodes[1].runs() > before;
  };
  fleet.nodes[1].set_serving(false);
  CHECK(eventually([&] { return !gets_runs(); }));
  fleet.nodes[1].set_serving(true);
  CHECK(eventually(gets_runs));
}

TEST_CASE("A run waits for a lone node whose model restarts", "[client]") {
  std::atomic<int> refusals{5};
  const FakeNode node([&](const FakeCall& call) {
    return refusals-- > 0 ? call.fail(ErrorCode::unavailable) : call.echo();
  });
  CHECK(first_of(connect_to({node.address()}).run(input_of(1))) == 1);

  const RemoteModel impatient = connect_to({node.address()}, {.patience = 1s});
  refusals = 1000;
  require_failure(impatient.run(input_of(1)), ErrorCode::unavailable, "as it was told");
}

TEST_CASE("A run waits for a lone node that restarts", "[client]") {
  std::optional<FakeNode> node(std::in_place);
  const std::string address = node->address();
  const RemoteModel model = connect_to({address});
  node.reset();
  const Future<ModelOutputs> run = model.run(input_of(1));
  CHECK(!run.wait_for(200ms));
  node.emplace(&FakeCall::echo, FakeOptions{.address = address});
  CHECK(first_of(run) == 1);
}

TEST_CASE("Runs fail, and say why, once no node has been ready for too long", "[client]") {
  FakeNode node;
  const bool is_dead = GENERATE(true, false);
  if (!is_dead) {
    node.set_serving(false);
  }
  const RemoteModel model = connect_to({node.address()}, {.most_running = 1, .patience = 1s});
  if (is_dead) {
    node.kill();
  }
  for (const auto& run : {model.run(input_of(1)), model.run(input_of(2))}) {
    require_failure(run, ErrorCode::unavailable, is_dead ? "no node is reachable" : "health");
  }
}

}  // namespace cuactor::test::remote_retries_tests
