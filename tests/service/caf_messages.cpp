// The runtime as part of an application: its actor system, its logger, its CPU time.

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <future>
#include <memory>
#include <optional>
#include <sstream>
#include <thread>
#include <tuple>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <cuactor/caf.hpp>

#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

// The forms that both versions of CAF have.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cuactor::test::caf_messages_tests {
namespace {

TEST_CASE("The runtime lives in the application's actor system, which its handles outlive",
          "[device]") {
  std::optional<Device> gpu;
  Tensor<float> x;
  {
    caf::actor_system_config config;
    caf::actor_system system(config);
    const std::size_t before = system.detached_actors();
    Runtime runtime{system};
    gpu = runtime.open({.backend = backend()}).value();
    CHECK(system.detached_actors() == before + 2);
    x = gpu->zeros<float>({4});
    CHECK(holds_only(gpu->stream(), x, 0.0F));
    CHECK(system.detached_actors() == before + 4);  // One more for each stream in use.
    system.await_all_actors_done();
  }
  check_error(gpu->download(x).get(), ErrorCode::shut_down);
}

/// An application whose actors share one thread, so that one that blocks stops them all.
struct Application {
  struct Config : caf::actor_system_config {
    Config() {
#if CAF_MAJOR_VERSION >= 1
      set("caf.scheduler.max-threads", 1);
#else
      set("scheduler.max-threads", 1);
#endif
    }
  };

  explicit Application(DeviceOptions options = {}) : gpu(open(std::move(options))) {}

  Device open(DeviceOptions options) {
    options.backend = backend();
    return runtime.open(is_isolated() ? isolated(options) : options).value();
  }

  /// Has an actor of its own request this, and returns once it has. `Reply` is empty or one type.
  template <class... Reply, class Content>
  std::future<Result<std::tuple<Reply...>>> ask(const Content& content) {
    const auto answer = std::make_shared<std::promise<Result<std::tuple<Reply...>>>>();
    const auto sent = std::make_shared<std::promise<void>>();
    system.spawn(
        [=](caf::event_based_actor* self, const caf::actor& device) {
          self->request(device, patience, content)
              .then([=](Reply&... reply) { answer->set_value(std::tuple(reply...)); },
                    [=](caf::error& error) { answer->set_value(from_caf_error(error)); });
          sent->set_value();
        },
        actor);
    REQUIRE(sent->get_future().wait_for(patience) == std::future_status::ready);
    return answer->get_future();
  }

  Config config;
  caf::actor_system system{config};
  Runtime runtime{system};
  Device gpu;
  caf::actor actor = actor_of(gpu).value();
};

Message fill(const Tensor<float>& tensor, float value, const SendOptions& options = {}) {
  return Message(Fill<float>{tensor, value}, options);
}

TEST_CASE_METHOD(Application, "An actor's requests get typed replies", "[device]") {
  const auto [x] = ask<Tensor<float>>(Message(Alloc<float>{.shape = {2}})).get().value();
  CHECK(ask(fill(x, 3)).get().has_value());

  HostBuffer<float> pinned = gpu.pinned<float>(2).value();
  const float* address = pinned.data();
  const auto [back] =
      ask<SharedHostBuffer<float>>(Message(gpu.stream(), CopyToHost<float>{x, std::move(pinned)}))
          .get()
          .value();
  CHECK(back->data() == address);
  CHECK(std::move(*back).to_vector() == std::vector{3.0F, 3.0F});

  const auto record = [tensor = x](const Recorder& to) { static_cast<void>(to.download(tensor)); };
  const auto [replay] = ask<Replay>(Message(gpu.record_graph(record).get().value())).get().value();
  CHECK(replay.download<float>().value() == std::vector{3.0F, 3.0F});
}

TEST_CASE_METHOD(Application, "A failure reaches an actor with its code and message", "[device]") {
  const Tensor<float> x = gpu.zeros<float>({2});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  check_error(ask(fill({}, 1)).get(), invalid, "Fill: ");
  check_error(ask(Message()).get(), invalid, "no request");
  check_error(ask(7).get(), invalid, "takes a cuactor::Message");
  check_error(ask(Message(open({}).stream(), Fill<float>{x, 1})).get(), invalid, "another device");
  const Message once = fill(x, 1);
  CHECK(ask(once).get().has_value());
  check_error(ask(once).get(), invalid, "sent before");
  check_error(ask(fill(x, 2, {.deadline = std::chrono::steady_clock::now()})).get(),
              ErrorCode::deadline_exceeded);

  const caf::error error = to_caf_error({invalid, "why"});
  CHECK((error == invalid && error != ErrorCode::internal));
  CHECK(to_string(error).find("why") != std::string::npos);
  CHECK(from_caf_error(make_error(caf::sec::request_timeout)).code == ErrorCode::deadline_exceeded);
  CHECK(from_caf_error(make_error(caf::sec::bad_function_call)).code == ErrorCode::exception);
}

TEST_CASE_METHOD(Application, "A message for another device's stream marks its outputs",
                 "[device]") {
  const Device other = open({});
  for (const Device& home : {gpu, other}) {
    const Tensor<float> x = home.zeros<float>({2});
    caf::anon_send(actor, Message(other.stream(), Fill<float>{x, 1}));
    check_error(home.download(x).get(), ErrorCode::dependency_failed);
  }
}

TEST_CASE_METHOD(Application, "Messages and direct sends keep one order", "[device]") {
  const Tensor<float> x = gpu.zeros<float>({2});
  const Stream a = gpu.stream();
  const Stream b = gpu.stream();
  std::vector<Future<std::vector<float>>> seen;
  for (int round = 0; round < 200; ++round) {
    a.send(Fill<float>{x, -1});
    caf::anon_send(actor, Message(b, Fill<float>{x, static_cast<float>(round)}));
    seen.push_back(a.download(x));
  }
  for (int round = 0; round < 200; ++round) {
    REQUIRE(seen[round].get().value()[1] == static_cast<float>(round));
  }
}

TEST_CASE("Neither a busy device nor a full queue blocks those who send messages", "[device]") {
  Application application({.queue = {.requests = 2}});
  const Tensor<float> x = filled<float>(application.gpu, {2}, 0);
  REQUIRE(succeeds(application.gpu.synchronize()));
  Gate gate(application.gpu, application.gpu);
  auto held = application.ask(fill(x, 1));
  check_error(application.ask(fill(x, 2)).get(), ErrorCode::overloaded);
  caf::anon_send(application.actor, fill(x, 3));
  CHECK(held.wait_for(moment) == std::future_status::timeout);
  gate.open();
  CHECK(held.get().has_value());
  check_error(application.gpu.download(x).get(), ErrorCode::dependency_failed);
}

TEST_CASE("A device's actor outlasts restarts, and tells its monitors of the end", "[device]") {
  Application application({.supervision = {.most_restarts = 1}});
  const Message alloc(Alloc<float>{.shape = {2}});
  ErrorCode end = ErrorCode::device_lost;
  // On a thread of its own, which CAF 0.17 needs to end before the system does.
  auto down = std::async(std::launch::async, [&] {
    Error reason;
    const caf::scoped_actor self(application.system);
    self->monitor(application.actor);
    self->receive([&](caf::down_msg& message) { reason = from_caf_error(message.reason); },
                  caf::after(patience) >> [] {});
    return reason;
  });
  restart(application.gpu);
  CHECK(application.ask<Tensor<float>>(alloc).get().has_value());
  SECTION("a loss") {
    fail_generation(application.gpu);
  }
  SECTION("a shutdown") {
    end = ErrorCode::shut_down;
    application.runtime.shutdown();
  }
  CHECK(down.get().code == end);
  check_error(application.ask<Tensor<float>>(Message(Alloc<float>{.shape = {2}})).get(), end);
  check_error(actor_of(application.gpu), end);
}

TEST_CASE_METHOD(Application, "Stray mail and a linked caller's death leave a device alone") {
  std::promise<void> ended;
  system
      .spawn(
          [](caf::event_based_actor* self, const caf::actor& device) {
            self->link_to(device);
            self->send(device, make_error(caf::sec::runtime_error));
            self->quit(caf::exit_reason::kill);
          },
          actor)
      ->attach_functor([&] { ended.set_value(); });
  ended.get_future().wait();
  caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  restart(gpu);  // It passes through the same mailbox.
  CHECK(holds_only(gpu, gpu.zeros<float>({1}), 0.0F));
}

TEST_CASE("A runtime does not give out the actors of a system of its own") {
  const TestDevice device;
  check_error(actor_of(device.gpu), ErrorCode::invalid_argument, "Runtime{system}");
}

TEST_CASE("The application's logger gets the log", "[device]") {
  std::ostringstream text;
  const auto logger = std::make_shared<spdlog::logger>(
      "app", std::make_shared<spdlog::sinks::ostream_sink_mt>(text));
  logger->set_level(spdlog::level::debug);
  PlanBuilds builds;
  {
    const TestDevice device({}, {.logger = logger});
    planned(device.gpu, device.gpu.zeros<float>({4}), builds);
  }
  CHECK(text.str().find("opened " + std::string(to_string(backend()))) != std::string::npos);
  CHECK(text.str().find("Planned: built a plan in") != std::string::npos);
}

TEST_CASE_METHOD(Streams, "An idle runtime uses next to no CPU time", "[device]") {
  std::this_thread::sleep_for(moment);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  // One spinning owner would use all 300 ms.
  CHECK(std::clock() - before < CLOCKS_PER_SEC * 30 / 1000);
  CHECK(succeeds(gpu.synchronize()));
}

TEST_CASE("A runtime can be made, used and destroyed on three threads that all live on") {
  std::optional<Runtime> runtime;
  std::atomic<int> stage{0};
  const auto step = [&](int own, const std::function<void()>& action) {
    return std::jthread([&stage, own, action] {
      eventually([&] { return stage == own; });
      action();
      ++stage;
      eventually([&] { return stage == 4; });
    });
  };
  const auto start = std::chrono::steady_clock::now();
  const std::array threads{
      step(0, [&] { runtime.emplace(); }),
      step(1, [&] { static_cast<void>(runtime->open({.backend = Backend::mock}).value()); }),
      step(2, [&] { runtime.reset(); })};
  CHECK(eventually([&] { return stage == 3; }));
  CHECK(std::chrono::steady_clock::now() - start < patience / 2);
  stage = 4;
}

TEST_CASE("A runtime can be moved, and the one that it replaces shuts down") {
  Runtime first;
  const Device kept = first.open({.backend = Backend::mock}).value();
  Runtime second;
  const Device replaced = second.open({.backend = Backend::mock}).value();
  second = std::move(first);
  CHECK(holds_only(kept, kept.zeros<float>({1}), 0.0F));
  check_error(replaced.status(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test::caf_messages_tests
