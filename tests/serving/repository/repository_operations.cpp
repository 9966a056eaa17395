#include <atomic>
#include <chrono>
#include <sstream>
#include <string>
#include <vector>

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <cuactor/serving/repository/repository_state.hpp>

#include "serving/repository/repository_fixture.hpp"

namespace cuactor::test::repository_operations_tests {

using namespace std::chrono_literals;

TEST_CASE("A repository serves versions side by side, and the newest by default",
          "[repository][device]") {
  TestRepository test;
  const Repository& repository = test.repository;
  check_error(repository.run({"a"}, row_of(1)).get(), ErrorCode::not_found, "no model named a");
  test.load(test.source("b", 1));
  test.load(test.source("a", 10));
  test.load(test.source("a", 2));
  CHECK(test.listing() == "a/2 ready, a/10 ready, b/1 ready");
  CHECK(test.answer({"a"}) == 10);
  CHECK(test.answer({"a", 2}) == 2);
  check_error(repository.admits({"a", 3}), ErrorCode::not_found, "a has no version 3");
  check_error(repository.run({"a"}, {}).get(), ErrorCode::invalid_argument);

  const ModelStatus status = test.status({"a"});
  CHECK(status.version == 10);
  CHECK(status.inputs.at(0).name == "x");
  CHECK(status.succeeded.count == 1);
  CHECK(status.failed.count == 1);
  CHECK(status.last_run);

  REQUIRE(succeeds(repository.unload({"a", 10})));
  CHECK(test.answer({"a"}) == 2);
  REQUIRE(succeeds(repository.swap(test.source("a", 1))));
  CHECK(test.listing() == "a/1 ready, b/1 ready");
  REQUIRE(succeeds(repository.unload({"a"})));
  CHECK(test.listing() == "b/1 ready");
  check_error(repository.unload({"a"}).get(), ErrorCode::not_found);
  check_error(repository.status({"a"}), ErrorCode::not_found);
}

TEST_CASE("A repository reports a device that cannot be opened", "[repository]") {
  check_error(Repository::start({.device = {.backend = Backend::mock, .streams = 0}}),
              ErrorCode::invalid_argument, "streams is 0");
  CHECK(!Repository::start({.device = {.backend = Backend::cuda, .ordinal = 999}}));
}

TEST_CASE("A repository refuses bad names, versions and sources", "[repository]") {
  TestRepository test;
  const auto refuses = [&](const ModelSource& source, const char* text) {
    check_error(test.repository.load(source).get(), ErrorCode::invalid_argument, text);
  };
  refuses(test.source("", 1), "must not be empty");
  refuses(test.source(std::string(101, 'a'), 1), "at most 100");
  for (const char* name : {"a/b", "a\nb", "a\tb", "a\x1b", "a\xff"}) {
    refuses(test.source(name, 1), "without control characters or '/'");
  }
  refuses(test.source("a", 0), "version is 0");
  refuses({.name = "a"}, "neither");
  CHECK(test.listing().empty());
  test.load(test.source("modèle \"1\"", 1));
  CHECK(test.answer({"modèle \"1\""}) == 1);
}

TEST_CASE("A version that fails to load leaves the old one serving", "[repository][device]") {
  TestRepository test;
  test.load(test.source("a", 1));
  Traffic traffic(test.repository, "a", 1);
  ModelSource damaged = test.source("a", 2);
  write(damaged.file, "no model");
  check_error(outcome_of(test.repository.swap(damaged)), ErrorCode::invalid_argument, "a/2: ");
  damaged.version = 1;
  check_error(outcome_of(test.repository.load(damaged)), ErrorCode::invalid_argument, "a/1: ");
  check_error(outcome_of(test.repository.swap(test.source("a", 3, {.warm_up = {{{"z", {1}}}}}))),
              ErrorCode::invalid_argument, "z");
  const auto throws = [](const Device&, const Client&, const ModelOptions&) -> Future<Model> {
    throw std::runtime_error("no luck");
  };
  check_error(outcome_of(test.repository.swap({.name = "a", .version = 4, .load = throws})),
              ErrorCode::exception, "no luck");
  CHECK(traffic.end().empty());

  CHECK(test.listing() == "a/1 ready, a/2 failed, a/3 failed, a/4 failed");
  CHECK(test.status({"a"}).state == ModelState::ready);
  CHECK(test.status({"a", 2}).error);
  check_error(test.repository.admits({"a", 4}), ErrorCode::unavailable, "no luck");
  test.load(test.source("a", 2));
  REQUIRE(succeeds(test.repository.unload({"a", 3})));
  CHECK(test.listing() == "a/1 ready, a/2 ready, a/4 failed");
}

TEST_CASE("Only the latest failed versions stay listed", "[repository]") {
  TestRepository test;
  const std::size_t most = detail::serving::RoutingTable::most_failed;
  for (std::size_t index = 0; index < most + 2; ++index) {
    REQUIRE(!outcome_of(test.repository.load({.name = std::to_string(index), .file = "none"})));
  }
  CHECK(test.repository.list().size() == most);
  check_error(test.repository.status({"1"}), ErrorCode::not_found);
  CHECK(test.status({"2"}).state == ModelState::failed);
}

TEST_CASE("Operations on one name keep their order, and delay no other name", "[repository]") {
  TestRepository test;
  LoadValve valve;
  valve.shut();
  const std::vector<Future<void>> operations{
      test.repository.load(valve.on(test.source("slow", 1))), test.repository.unload({"slow"}),
      test.repository.load(test.source("slow", 3)), test.repository.swap(test.source("slow", 2))};
  check_error(test.repository.run({"slow"}, row_of(1)).get(), ErrorCode::unavailable, "loading");
  test.load(test.source("quick", 1));
  CHECK(test.listing() == "quick/1 ready, slow/1 loading, slow/2 loading, slow/3 loading");
  CHECK(!operations[1].ready());
  valve.open();
  for (const Future<void>& operation : operations) {
    CHECK(succeeds(operation));
  }
  CHECK(test.listing() == "quick/1 ready, slow/2 ready");
}

void check_swaps(int swaps, bool own_worker) {
  TestRepository test;
  test.load(test.source("a", 1, {.own_worker = own_worker}));
  Traffic traffic(test.repository, "a");
  for (int swap = 0; swap < swaps; ++swap) {
    // Up, down, and the same version again.
    const Future<void> swapped =
        test.repository.swap(test.source("a", 1 + (swap % 4 % 3), {.own_worker = own_worker}));
    do {
      REQUIRE(test.status({"a"}).state == ModelState::ready);
    } while (!swapped.wait_for(1ms));
    REQUIRE(swapped.get());
    REQUIRE(traffic.flows());
  }
  CHECK_THAT(traffic.end(), Catch::Matchers::Equals(""));
  CHECK(test.repository.list().size() == 1);
}

TEST_CASE("Swaps under load lose no run, and the version named answers", "[repository][device]") {
  check_swaps(12, false);
  check_swaps(3, true);
}

TEST_CASE("A hundred swaps under load lose no run", "[.][long]") {
  check_swaps(100, GENERATE(false, true));
}

/// Loads a model, and keeps its client so that a test can hold its stream.
struct HeldModel {
  explicit HeldModel(TestRepository& test, const ModelSettings& settings = {}) {
    ModelSource source = test.source("a", 1, settings);
    source.load = [this, file = std::exchange(source.file, {})](const Device&, const Client& given,
                                                                const ModelOptions& options) {
      client = given;
      return Model::load(given, file, options);
    };
    test.load(source);
    REQUIRE(test.answer({"a"}) == 1);
    gate.emplace(test.repository.devices().front(), *client);
  }
  std::optional<Client> client;
  std::optional<Gate> gate;
};

TEST_CASE("An unload waits for the runs that were taken", "[repository]") {
  TestRepository test;
  HeldModel held(test, {.priority = Priority::high});
  CHECK(held.client->priority() == Priority::high);
  CHECK(held.client->name() == "a/1");
  const Future<ModelOutputs> run = test.repository.run({"a"}, row_of(5));
  const Future<void> unloaded = test.repository.unload({"a"});
  REQUIRE(test.becomes({"a"}, ModelState::unloading));
  check_error(test.repository.run({"a"}, row_of(1)).get(), ErrorCode::unavailable, "unloaded");
  CHECK(stays_pending(unloaded));
  held.gate->open();
  REQUIRE(succeeds(unloaded));
  REQUIRE(run.ready());
  CHECK(first_of(run.get().value()) == 5);
}

TEST_CASE("A full queue refuses runs at once, and admits says so", "[repository]") {
  TestRepository test;
  test.load(test.source("b", 1));
  HeldModel held(test, {.options = {.most_running = 1, .most_waiting = 4}});
  std::vector<Future<ModelOutputs>> runs;
  runs.reserve(40);
  for (int run = 0; run < 40; ++run) {
    runs.push_back(test.repository.run({"a"}, row_of(1)));
  }
  REQUIRE(runs.back().ready());
  check_error(runs.back().get(), ErrorCode::overloaded);
  check_error(test.repository.admits({"a"}), ErrorCode::overloaded, "with 5 runs");
  CHECK(test.repository.admits({"b"}));
  held.gate->open();
  std::uint64_t refused = 1;
  for (const Future<ModelOutputs>& run : runs) {
    refused += outcome_of(run) ? 0 : 1;
  }
  CHECK(refused == 36);
  CHECK(test.status({"a"}).statistics.overloaded == refused);
  CHECK(test.repository.admits({"a"}));
}

TEST_CASE("A stalled model is not ready, and its runs are not called safe to repeat",
          "[repository][in-process]") {
  TestRepository test({.device = {.supervision = {.stall_limit = 200ms}}});
  std::atomic<int> changes = 0;
  HeldModel held(test);
  const Future<ModelOutputs> run = test.repository.run({"a"}, row_of(1));
  const Subscription watching = test.repository.watch([&] {
    const Result<ModelStatus> status = test.repository.status({"a"});
    changes += status && status->state == ModelState::restarting ? 1 : 0;
  });
  REQUIRE(eventually([&] { return changes > 0; }));
  watching.cancel();
  CHECK_THAT(test.status({"a"}).error->message, Catch::Matchers::StartsWith("its device is stall"));
  SECTION("The stall ends") {
    held.gate->open();
    CHECK(succeeds(run));
    CHECK(test.becomes({"a"}, ModelState::ready));
  }
  SECTION("The repository shuts down") {
    std::thread stopping([&] { test.repository.shutdown({.timeout = 1ms}); });
    CHECK(run.wait_for(patience));
    held.gate.reset();
    stopping.join();
    check_error(run.get(), ErrorCode::device_lost, "stalled under the run");
  }
}

TEST_CASE("A shutdown answers the runs, and settles every operation", "[repository][device]") {
  const bool drain = GENERATE(true, false);
  TestRepository test;
  test.load(test.source("a", 1));
  detail::Promise<Model> never(nullptr);
  std::vector<Future<void>> operations{test.repository.load(
      {.name = "stuck",
       .load = [endless = detail::Futures::of(never)](auto&&...) { return endless; }})};
  std::vector<Future<ModelOutputs>> runs;
  for (int index = 1; index < 6; ++index) {
    operations.push_back(test.repository.swap(test.source("b", index, {.own_worker = index == 1})));
    operations.push_back(test.repository.unload({"b"}));
    runs.push_back(test.repository.run({"a"}, row_of(1)));
  }
  test.repository.shutdown({.drain = drain});
  for (const Future<void>& operation : operations) {
    REQUIRE(operation.ready());
    CHECK((operation.get() || operation.get().error().code == ErrorCode::shut_down));
  }
  for (const Future<ModelOutputs>& run : runs) {
    REQUIRE(run.ready());
    CHECK((run.get() || (!drain && run.get().error().code == ErrorCode::shut_down)));
  }
  check_error(operations[0].get(), ErrorCode::shut_down);
  check_error(test.repository.run({"a"}, row_of(1)).get(), ErrorCode::shut_down);
  check_error(test.repository.load(test.source("a", 1)).get(), ErrorCode::shut_down);
  check_error(test.repository.unload({"a"}).get(), ErrorCode::shut_down);
  CHECK(test.repository.list().empty());
  CHECK(test.repository.devices().empty());
}

TEST_CASE("A continuation may drop the last copy of a repository", "[repository]") {
  std::optional<TestRepository> test(std::in_place);
  const Device device = test->repository.devices().front();
  std::atomic<bool> is_last = false;
  const Future<void> dropped =
      test->repository.load(test->source("a", 1))
          .then([&, last = std::optional(test->repository)](const Result<void>&) mutable {
            is_last.wait(false);
            last.reset();
          });
  test.reset();
  is_last = true;
  is_last.notify_all();
  REQUIRE(succeeds(dropped));
  check_error(device.status(), ErrorCode::shut_down);
}

TEST_CASE("A model whose actor dies has failed, and can be loaded again", "[repository]") {
  TestRepository test;
  test.load(test.source("a", 1));
  const auto& table = detail::serving::Repositories::state(test.repository).record().table;
  table.route({"a"}).value()->actor().kill();
  REQUIRE(test.becomes({"a"}, ModelState::failed));
  check_error(test.repository.admits({"a"}), ErrorCode::unavailable, "its actor died");
  test.load(test.source("a", 1));
  CHECK(test.answer({"a"}) == 1);
}

TEST_CASE("A repository logs each change of state", "[repository]") {
  std::ostringstream log;
  const auto logger =
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::ostream_sink_mt>(log));
  {
    TestRepository test({.runtime = {.logger = logger}});
    test.load(test.source("a", 1));
    REQUIRE(!outcome_of(test.repository.load({.name = "b", .file = "none"})));
  }
  std::size_t place = 0;
  for (const char* line : {"a/1 is loading", "a/1 is ready", "b/1 has failed: none",
                           "a/1 is unloading", "a/1 is unloaded"}) {
    CAPTURE(line, log.str());
    place = log.str().find(line, place);
    REQUIRE(place != std::string::npos);
  }
}

}  // namespace cuactor::test::repository_operations_tests
