// When a server says that it is ready.

#include <atomic>
#include <thread>

#include <cuactor/serving/protocol/endpoints.hpp>

#include "serving/repository/repository_fixture.hpp"

namespace cuactor::test::repository_readiness_tests {

using detail::serving::Endpoints;

TEST_CASE("A server waits for the models that it started with", "[repository]") {
  TestRepository test;
  test.load(test.source("quick", 1));
  LoadValve valve;
  valve.shut();
  valve.set_broken(true);
  const Future<void> failing = test.repository.load(valve.on(test.source("first", 1)));
  const Endpoints endpoints(test.repository, {});
  CHECK(!endpoints.is_ready());
  CHECK(endpoints.is_ready("quick", ""));
  valve.open();
  REQUIRE(!outcome_of(failing));
  CHECK(!endpoints.is_ready());

  valve.shut();
  valve.set_broken(false);
  const Future<void> mended = test.repository.load(valve.on(test.source("first", 1)));
  CHECK(!endpoints.is_ready());
  valve.open();
  REQUIRE(outcome_of(mended));
  CHECK(endpoints.is_ready());
}

TEST_CASE("A model that is added later counts only once it has loaded", "[repository][isolation]") {
  TestRepository test({.device = {.supervision = {.most_restarts = 0}}});
  test.load(test.source("first", 1));
  test.load(test.source("again", 1));
  const Endpoints endpoints(test.repository, {});
  REQUIRE(outcome_of(test.repository.unload({"again"})));
  const std::string name = GENERATE("new", "again");
  CHECK(!outcome_of(test.repository.load({.name = name, .file = "none"})));
  CHECK(endpoints.is_ready());

  LoadValve valve;
  valve.shut();
  const Future<void> loaded =
      test.repository.load(valve.on(test.source(name, 2, {.own_worker = true})));
  CHECK(endpoints.is_ready());
  CHECK(!endpoints.is_ready(name, ""));
  valve.open();
  REQUIRE(outcome_of(loaded));
  test.load(test.source(name, 1));
  CHECK(endpoints.is_ready());

  // The older version is ready, but requests go to the newer.
  valve.shut();
  test.kill_worker({name});
  CHECK(!endpoints.is_ready());
  valve.open();
  CHECK(eventually([&] { return endpoints.is_ready(); }));
}

TEST_CASE("Without a model, a server is ready only while callers can load one", "[repository]") {
  const TestRepository test;
  CHECK(!Endpoints(test.repository, {}).is_ready());
  const Endpoints endpoints(test.repository, {.allow_model_control = true});
  CHECK(endpoints.is_ready());
  test.repository.shutdown();
  CHECK(!endpoints.is_ready());
}

TEST_CASE("A server is ready all through a swap", "[repository]") {
  TestRepository test;
  test.load(test.source("a", 1));
  const Endpoints endpoints(test.repository, {});
  std::atomic<int> unready = 0;
  {
    const std::jthread asking([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        unready += endpoints.is_ready() ? 0 : 1;
      }
    });
    for (int version = 2; version < 8; ++version) {
      REQUIRE(outcome_of(test.repository.swap(test.source("a", version))));
    }
  }
  CHECK(unready == 0);
}

}  // namespace cuactor::test::repository_readiness_tests
