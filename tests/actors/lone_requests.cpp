// A caller drives an idle stream itself, and nothing else changes.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "messages/custom/samples.hpp"
#include "support/graphs.hpp"
#include "support/guests.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"

namespace cuactor::test::lone_requests_tests {
namespace {

using namespace std::chrono_literals;
using detail::Futures;
using detail::Handles;

/// Streams whose callers may launch `add`.
struct Idle : Streams {
  explicit Idle(const DeviceOptions& options = {}) : Streams(options) {
    REQUIRE(lets_actors_sleep({a}, [&] { add().get().value(); }));
  }

  Future<void> add() {
    ++sum;
    return add_one(a, x);
  }
  /// Gives a request that its sender has launched, and that nobody has looked at.
  Future<void> add_unwatched() {
    Future<void> added;
    REQUIRE(lets_actors_sleep({a}, [&] { added = add(); }));
    return added;
  }

  Tensor<float> x = a.zeros<float>({4});
  float sum = 0;
};

TEST_CASE_METHOD(Idle, "A lone request does not wake its stream's actor", "[device]") {
  CHECK(lets_actors_sleep({a}, [&] { CHECK(succeeds(when_all(add(), add(), a.synchronize()))); }));
  CHECK(holds_only(a, x, sum));
}

TEST_CASE_METHOD(Idle, "Nor does a lone graph, or a lone request with a plan", "[device]") {
  const Graph graph = recorded(a, [&](const Recorder& to) { to.send(Fill<float>{x, 7}); });
  CHECK(lets_actors_sleep({a}, [&] { a.send(graph).get().value(); }));
  CHECK(holds_only(a, x, 7.0F));

  const Tensor<float> ones = filled<float>(a, {16, 16}, 1);
  const Tensor<float> y = a.zeros<float>({16, 16});
  CHECK(lets_actors_sleep({a}, [&] { a.send(Matmul<float>{ones, ones, y}).get().value(); }));
  CHECK(holds_only(a, y, 16.0F));
}

TEST_CASE_METHOD(Idle, "Nor do copies, on its stream or beside it", "[device][in-process]") {
  const Stream copies = GENERATE(false, true) ? a : b;
  CHECK(lets_actors_sleep({a, b}, [&] {
    const Tensor<float> uploaded = copies.upload<float>({2}, {1, 2});
    add_one(a, uploaded);
    CHECK(read(copies, uploaded) == std::vector<float>{2, 3});
  }));
}

TEST_CASE_METHOD(Idle, "A lone request settles though nobody waits for it", "[device]") {
  const Future<void> added = add_unwatched();
  CHECK(eventually([&] { return Futures::is_ready(added); }));
  CHECK(succeeds(add_unwatched().then([](const Result<void>& outcome) { return outcome; })));
  CHECK(holds_only(b, x, sum));
}

TEST_CASE_METHOD(Idle, "A burst goes to the actor, and so does the request after it", "[device]") {
  REQUIRE(await_offer(a));
  detail::StreamRecord& record = Handles::record(a);
  const std::uint64_t offers = record.turn().offers();
  {
    const Gate gate(gpu, b);
    add_one(b, x);
    ++sum;
    for (int request = 0; request < 20; ++request) {
      add();
    }
    CHECK(eventually([&] { return record.events().recorded() == record.sent(); }));
  }
  CHECK(holds_only(a, x, sum));
  CHECK(eventually([&] { return record.wakeup().is_asleep(); }));
  CHECK(record.turn().offers() <= offers + 1);
  CHECK(lets_actors_sleep({a}, [&] { add().get().value(); }));
}

TEST_CASE_METHOD(Idle, "A sender waits neither for the device nor for a plan", "[device]") {
  PlanBuilds builds;
  builds.hold = true;
  REQUIRE(await_offer(a));
  const Future<void> built = planned(a, x, builds);
  CHECK(stays_pending(built));
  builds.hold = false;
  CHECK(succeeds(built));

  Gate gate(gpu, b);
  add_one(b, x);
  REQUIRE(await_offer(a));
  const Future<void> behind = add();
  CHECK(stays_pending(behind));
  gate.open();
  CHECK(succeeds(behind));
  CHECK(holds_only(a, x, sum + 2));
}

TEST_CASE_METHOD(Idle, "Empty grids leave a kernel's first launch to the actor", "[device]") {
  const Scale scale = make_scale(gpu);
  const Tensor<float> y = a.zeros<float>({4});
  const auto launch = [&](int count) {
    a.send(scale(LaunchConfig::linear(count), x, y, 0.0F, count)).get().value();
  };
  REQUIRE(lets_actors_sleep({a}, [&] { launch(0); }));
  const detail::SharedTurn& turn = Handles::record(a).turn();
  const std::uint64_t offers = turn.offers();
  launch(4);
  REQUIRE(await_offer(a));
  CHECK(turn.offers() > offers);
  CHECK(holds_only(a, y, 1.0F));
}

struct NoteThread {
  static constexpr const char* name = "NoteThread";
  std::thread::id* thread;

  void describe(Description& /*description*/) const {}
  void run_on_mock(MockLaunch& /*launch*/) const { *thread = std::this_thread::get_id(); }
};

TEST_CASE_METHOD(Idle, "The user's own request code never runs on its sender", "[in-process]") {
  for (int round = 0; round < 5; ++round) {
    std::thread::id thread = std::this_thread::get_id();
    REQUIRE(await_offer(a));
    CHECK(succeeds(a.send(NoteThread{&thread})));
    CHECK(thread != std::this_thread::get_id());
  }
}

/// As the plan of a user's own request.
struct NoteStalling final : detail::CustomPlan {
  [[nodiscard]] const char* name() const override { return "NoteStalling"; }
  [[nodiscard]] std::string route() const override { return "none"; }
  [[nodiscard]] Result<void> check(const detail::Arguments& /*arguments*/) const override {
    return {};
  }
  Result<void> run(detail::DeviceStream& /*stream*/, const detail::Arguments& /*arguments*/,
                   void* /*workspace*/) override {
    was_stalling = detail::StallingCall::is_under_way();
    return {};
  }

  bool was_stalling = false;
};

TEST_CASE_METHOD(Idle, "No guest comes while the user's own request code runs", "[in-process]") {
  const auto plan = std::make_shared<NoteStalling>();
  CHECK(succeeds(detail::submit_custom_plan(Handles::record(b), plan, {})));
  CHECK(plan->was_stalling);
}

/// Counts the ways in which such plans have ended.
struct WatchedPlan final : detail::Plan {
  static Result<std::unique_ptr<Plan>> build(detail::Context& /*context*/,
                                             const detail::Arguments& /*arguments*/) {
    return std::make_unique<WatchedPlan>();
  }

  WatchedPlan() { ++alive; }
  WatchedPlan(const WatchedPlan&) = delete;
  WatchedPlan& operator=(const WatchedPlan&) = delete;
  ~WatchedPlan() override {
    on_guest += is_caller && detail::thread_role == detail::ThreadRole::stream_actor ? 1 : 0;
    unmarked += detail::StallingCall::is_under_way() ? 0 : 1;
    --alive;
  }

  [[nodiscard]] std::string route() const override { return "none"; }
  Result<void> run(detail::DeviceStream& /*stream*/, const detail::Arguments& /*arguments*/,
                   void* /*workspace*/) override {
    return {};
  }

  static inline thread_local bool is_caller = false;
  static inline std::atomic<int> alive{0};
  static inline std::atomic<int> on_guest{0};
  static inline std::atomic<int> unmarked{0};
};

TEST_CASE_METHOD(Idle, "A plan is destroyed neither by a guest nor beside one", "[in-process]") {
  static constexpr detail::Kernel kernel{.mock = {.build = WatchedPlan::build},
                                         .cuda = {.build = WatchedPlan::build}};
  static constexpr detail::RequestKind kind{.name = "Watched", .check = nullptr, .kernel = &kernel};
  detail::StreamRecord& record = Handles::record(a);
  detail::PlanCache& plans = record.device().supervision().current()->plans();
  WatchedPlan::is_caller = true;
  for (int round = 0; round < 10; ++round) {
    REQUIRE(lets_actors_sleep({a}, [&] { detail::submit_call(record, kind, {}).get().value(); }));
    const Future<void> unwatched = detail::submit_call(record, kind, {});
    plans.clear();
    CHECK(unwatched.get());
    plans.clear();  // If the actor took the request after all, it may have built another.
    REQUIRE(eventually([] { return WatchedPlan::alive == 0; }));
  }
  CHECK(WatchedPlan::on_guest == 0);
  CHECK(WatchedPlan::unmarked == 0);
}

TEST_CASE_METHOD(Idle, "A lone request obeys its deadline and its inputs' marks", "[device]") {
  REQUIRE(await_offer(a));
  const SendOptions late{.deadline = std::chrono::steady_clock::now()};
  check_error(a.send(Fill<float>{x, 1}, late).get(), ErrorCode::deadline_exceeded);
  REQUIRE(await_offer(a));
  check_error(add().get(), ErrorCode::dependency_failed);
}

TEST_CASE_METHOD(Idle, "A lone graph or copy may be withdrawn while it is sent", "[device]") {
  const Graph graph = recorded(a, [&](const Recorder& to) { to.send(Fill<float>{x, 7}); });
  const auto is_done_or_late = [](const auto& outcome) {
    return outcome || outcome.error().code == ErrorCode::deadline_exceeded;
  };
  for (int round = 0; round < 100; ++round) {
    REQUIRE(await_offer(a));
    const SendOptions soon{.deadline =
                               std::chrono::steady_clock::now() + std::chrono::microseconds(round)};
    const auto replayed = a.send(graph, soon);
    const auto uploaded = a.send(CopyFromHost<float>{std::vector<float>(4), x}, soon);
    CHECK(a.send(graph).get());
    CHECK(is_done_or_late(replayed.get()));
    CHECK(is_done_or_late(uploaded.get()));
  }
  CHECK(holds_only(a, x, 7.0F));
}

TEST_CASE_METHOD(Idle, "An unwatched request survives whatever ends its actor", "[device]") {
  const Future<void> added = add_unwatched();
  SECTION("death") {
    Handles::record(a).actor().kill();
    CHECK(eventually([&] { return gpu.health().restarts == 1; }));
    CHECK(lets_actors_sleep({a}, [&] { add().get().value(); }));
    CHECK(holds_only(a, x, sum));
  }
  SECTION("retirement") {
    Handles::record(a).retire();
    CHECK(holds_only(a, x, sum));
  }
  SECTION("shutdown") {
    runtime.shutdown();
    CHECK(Futures::is_ready(added));
  }
  CHECK(succeeds(added));
}

TEST_CASE_METHOD(Idle, "An unwatched request settles in a restart", "[device]") {
  const Future<void> added = add_unwatched();
  restart(gpu);
  CHECK(Futures::is_ready(added));
  a.synchronize().get().value();
  CHECK(lets_actors_sleep({a}, [&] { a.synchronize().get().value(); }));
}

TEST_CASE_METHOD(Idle, "A CAF actor can be a guest too", "[device]") {
  Future<void> added;
  REQUIRE(await_offer(a));
  call_in_actor([&] { added = add(); });
  CHECK(succeeds(added));
  CHECK(holds_only(a, x, sum));
}

TEST_CASE("Only an adaptive actor offers its turn", "[device]") {
  const Streams streams({.waiting = GENERATE(Waiting::always_awake, Waiting::never_awake)});
  std::this_thread::sleep_for(moment);
  CHECK(Handles::record(streams.a).turn().offers() == 0);
}

TEST_CASE("An unwatched request never takes the last room in a queue", "[device]") {
  const Streams streams({.queue = {.requests = 1}});
  REQUIRE(await_offer(streams.a));
  detail::StreamRecord& record = Handles::record(streams.a);
  const std::uint64_t offers = record.turn().offers();
  streams.a.synchronize().get().value();
  CHECK(eventually([&] { return record.turn().offers() > offers; }));
}

// Pauses around the actor's spin and the grace let guests, actors and timers meet in every order.
TEST_CASE_METHOD(Streams, "Guests and actors take turns without losing a request", "[device]") {
  constexpr int callers = 3;
  constexpr int rounds = 250;
  const Tensor<float> shared = a.zeros<float>({4});
  std::atomic<int> failures{0};
  std::vector<std::vector<Future<void>>> sent(callers);
  const auto call = [&](int caller) {
    std::mt19937 random(caller);
    for (int round = 0; round < rounds; ++round) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 4000));
      const Stream& stream = random() % 2 == 0 ? a : b;
      const Future<void> added = add_one(stream, shared);
      sent[caller].push_back(added);
      const auto way = random() % 8;
      if (way < 3) {
        failures += added.get() ? 0 : 1;
      } else if (way == 3) {
        failures += when_all(added, c.synchronize()).get() ? 0 : 1;
      } else if (way == 4) {
        sent[caller].push_back(added.then([](const Result<void>& outcome) { return outcome; }));
      } else if (way == 5) {
        failures += stream.download(shared).get() ? 0 : 1;
      } else if (way == 6 && round % 8 == 0) {
        Handles::record(stream).retire();
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(callers);
    for (int caller = 0; caller < callers; ++caller) {
      threads.emplace_back(call, caller);
    }
  }
  for (const std::vector<Future<void>>& futures : sent) {
    CHECK(eventually([&] { return std::ranges::all_of(futures, Futures::is_ready<void>); }));
    CHECK(succeeds(when_all(futures)));
  }
  CHECK(failures == 0);
  CHECK(holds_only(c, shared, float{callers * rounds}));
}

}  // namespace
}  // namespace cuactor::test::lone_requests_tests
