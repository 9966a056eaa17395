#include <array>
#include <optional>
#include <stop_token>

#include <pthread.h>

#include <cuactor/base/async/coroutine.hpp>

#include "serving/client/fake_node.hpp"
#include "support/probes.hpp"

namespace cuactor::test::remote_runs_tests {

using namespace remote;
using namespace std::chrono_literals;

/// A node that holds its runs until it is released.
struct HeldNode {
  std::atomic<bool> is_released{false};
  std::atomic<int> ended{0};
  FakeNode node{[this](const FakeCall& call) {
    grpc::Status status = call.echo_once(is_released);
    ++ended;
    return status;
  }};

  [[nodiscard]] bool gets(int runs) const {
    return eventually([&] { return node.runs() == runs; });
  }
};

std::string name_of_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

Future<std::string> thread_after(Future<ModelOutputs> run) {
  const Result<ModelOutputs> outputs = co_await run;
  co_return outputs ? name_of_thread() : outputs.error().message;
}

TEST_CASE("A remote run's continuations and coroutines run on the pool", "[client]") {
  HeldNode held;
  const RemoteModel model = connect_to({held.node.address()});
  const auto continued = model.run(input_of(1)).then([&](const Result<ModelOutputs>&) {
    return name_of_thread() + " " + std::to_string(first_of(model.run(input_of(2))));
  });
  const Future<std::string> resumed = thread_after(model.run(input_of(1)));
  held.is_released = true;
  CHECK(continued.get().value() == "cuactor-then 2.000000");
  CHECK(resumed.get().value() == "cuactor-then");
}

TEST_CASE("A remote model bounds its runs, and loses none when it is dropped", "[client]") {
  HeldNode held;
  std::optional model = connect_to({held.node.address()}, {.most_running = 2, .most_waiting = 3});
  std::vector<Future<ModelOutputs>> runs(5);
  for (std::size_t index = 0; index < runs.size(); ++index) {
    runs[index] = model->run(input_of(static_cast<float>(index)));
  }
  require_failure(model->run(input_of(0)), ErrorCode::overloaded, "most_waiting");
  REQUIRE(held.gets(2));
  model.reset();
  held.is_released = true;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    CHECK(first_of(runs[index]) == static_cast<float>(index));
  }
}

TEST_CASE("A remote model bounds its bytes, and has room again once a run ends", "[client]") {
  HeldNode held;
  const RemoteModel model = connect_to({held.node.address()}, {.most_bytes = 6000});
  const Future<ModelOutputs> first = model.run(input_of(1, 1000));
  require_failure(model.run(input_of(2, 1000)), ErrorCode::overloaded, "most_bytes");
  require_failure(model.run(input_of(2, 2000)), ErrorCode::invalid_argument, "too large");
  held.is_released = true;
  CHECK(first_of(first) == 1);
  for (int round = 0; round < 50; ++round) {
    REQUIRE(first_of(model.run(input_of(3, 1000))) == 3);
  }
}

TEST_CASE("A stop token ends a remote run, on its node or while it waits", "[client]") {
  HeldNode held;
  const RemoteModel model = connect_to({held.node.address()}, {.most_running = 1});
  std::stop_source first;
  std::stop_source second;
  const auto running = model.run(input_of(1), {.stop = first.get_token()});
  const auto waiting = model.run(input_of(2), {.stop = second.get_token()});
  const auto last = model.run(input_of(3));
  REQUIRE(held.gets(1));
  second.request_stop();
  require_failure(waiting, ErrorCode::cancelled);
  first.request_stop();
  require_failure(running, ErrorCode::cancelled);
  REQUIRE(eventually([&] { return held.ended == 1; }));
  require_failure(model.run(input_of(4), {.stop = first.get_token()}), ErrorCode::cancelled);
  held.is_released = true;
  CHECK(first_of(last) == 3);
  CHECK(held.node.runs() == 2);
}

TEST_CASE("A deadline ends a remote run, on its node or while it waits", "[client]") {
  HeldNode held;
  const RemoteModel model = connect_to({held.node.address()}, {.most_running = 1});
  const auto now = std::chrono::steady_clock::now;
  require_failure(model.run(input_of(1), {.deadline = now() + 30ms}), ErrorCode::deadline_exceeded);
  const auto endless =
      model.run(input_of(2), {.deadline = std::chrono::steady_clock::time_point::max()});
  require_failure(model.run(input_of(3), {.deadline = now() + 30ms}), ErrorCode::deadline_exceeded);
  require_failure(model.run(input_of(4), {.deadline = now() - 1s}), ErrorCode::deadline_exceeded);
  held.is_released = true;
  CHECK(first_of(endless) == 2);
}

TEST_CASE("A node is told a remote run's deadline", "[client]") {
  const FakeNode node([](const FakeCall& call) {
    const auto left = call.context.deadline() - std::chrono::system_clock::now();
    return left > 30min && left < 61min ? call.echo() : call.fail(ErrorCode::internal);
  });
  const SendOptions options{.deadline = std::chrono::steady_clock::now() + 1h};
  CHECK(first_of(connect_to({node.address()}).run(input_of(1), options)) == 1);
}

TEST_CASE("A remote model refuses inputs that it cannot send", "[client]") {
  const FakeNode node;
  const RemoteModel model = connect_to({node.address()});
  require_failure(model.run({{"x", AnyTensor()}}), ErrorCode::invalid_argument, "HostArray");
  require_failure(model.run({{"x", HostArray({3}, std::vector<float>{1})}}),
                  ErrorCode::invalid_argument, "the input x");
  CHECK(node.runs() == 0);
}

}  // namespace cuactor::test::remote_runs_tests
