// What a repository owes to the application's own code: watchers, load functions and callers.

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/repository/run_errors.hpp>

#include "serving/repository/repository_fixture.hpp"

namespace cuactor::test::repository_callers_tests {

using namespace std::chrono_literals;
using Catch::Matchers::StartsWith;

/// A shutdown that waits for itself goes on after this, its default timeout.
constexpr auto timeout = 10s;

std::chrono::steady_clock::time_point now() {
  return std::chrono::steady_clock::now();
}

TEST_CASE("A run's error names the model and its version, and not its file", "[repository]") {
  TestRepository test;
  test.load(test.source("twice", 2));
  const auto message_of = [&](std::vector<ModelInput> inputs, const SendOptions& options) {
    const auto outcome = outcome_of(test.repository.run({"twice"}, std::move(inputs), options));
    REQUIRE(!outcome);
    return outcome.error().message;
  };
  for (const std::string& message : {message_of({{"z", row_of(1)[0].value}}, {}),
                                     message_of(row_of(1), {.deadline = now() - 1s})}) {
    CHECK_THAT(message, StartsWith("twice/2: "));
    CHECK(message.find(".onnx") == std::string::npos);
    CHECK(message.find(test.folder.path()) == std::string::npos);
  }

  const Error nested{.message = "/srv/m/model.onnx: node 3: /srv/m/weights.bin: was cut off"};
  CHECK(detail::serving::named_by_label(nested, "m/1", "/srv/m/model.onnx").message ==
        "m/1: node 3: weights.bin: was cut off");
  CHECK(detail::serving::named_by_label({.message = "mine: no"}, "m/1", {}).message ==
        "m/1: mine: no");
}

TEST_CASE("A watcher may shut its repository down", "[repository]") {
  TestRepository test;
  test.load(test.source("a", 1));
  std::atomic<int> returned = 0;
  const Subscription watching = test.repository.watch([&] {
    test.repository.shutdown({.timeout = 1h});
    ++returned;
  });
  REQUIRE(eventually([&] { return returned > 0; }));
  watching.cancel();
  check_error(test.repository.states(), ErrorCode::shut_down);
}

TEST_CASE("A watcher that is cancelled may hold the last copy of its repository", "[repository]") {
  std::optional<TestRepository> test(std::in_place);
  test->load(test->source("a", 1));
  const Device device = test->repository.devices().front();
  const Subscription watching = test->repository.watch([held = test->repository] {});
  test.reset();
  const auto start = now();
  watching.cancel();
  CHECK(now() - start < timeout);
  check_error(device.status(), ErrorCode::shut_down);
}

TEST_CASE("A load function may hold the last copy of its repository", "[repository]") {
  std::optional<TestRepository> test(std::in_place);
  const Device device = test->repository.devices().front();
  const auto is_last = std::make_shared<std::atomic<bool>>(false);
  const Future<void> loaded =
      test->repository.load({.name = "a", .load = [is_last, held = test->repository](auto&&...) {
                               is_last->wait(false);
                               return detail::Futures::settled<Model>(Error{.message = "no"});
                             }});
  test.reset();
  const auto start = now();
  *is_last = true;
  is_last->notify_all();
  CHECK(!outcome_of(loaded));
  CHECK(now() - start < timeout);
  CHECK(eventually([&] { return !device.status(); }));
}

TEST_CASE("The changes that come during a watcher's call share the next", "[repository]") {
  TestRepository test;
  std::atomic<int> calls = 0;
  std::atomic<bool> is_held = true;
  const Subscription watching = test.repository.watch([&] {
    ++calls;
    is_held.wait(true);
  });
  CHECK(eventually([&] { return calls == 1; }));
  for (const char* name : {"a", "b", "c"}) {
    CHECK(!test.repository.load({.name = name, .file = "none"}).get());
  }
  is_held = false;
  is_held.notify_all();
  CHECK(eventually([&] { return calls == 2; }));
  test.repository.shutdown();  // It calls them once more.
  CHECK(calls == 3);
}

TEST_CASE("A swap of several versions is one operation", "[repository]") {
  TestRepository test;
  test.load(test.source("a", 1));
  test.load(test.source("b", 1));
  LoadValve valve;
  valve.shut();
  const Future<void> first =
      test.repository.swap_all({valve.on(test.source("a", 2)), test.source("a", 3)});
  const Future<void> second = test.repository.swap_all({test.source("a", 1), test.source("a", 4)});
  valve.open();
  CHECK(outcome_of(first));
  CHECK(outcome_of(second));
  CHECK(test.listing() == "a/1 ready, a/4 ready, b/1 ready");
  CHECK(test.repository.list("a").size() == 2);
  CHECK(test.repository.list("c").empty());

  const ModelSource missing{.name = "a", .version = 5, .file = "none"};
  CHECK(!outcome_of(test.repository.swap_all({missing, test.source("a", 2)})));
  CHECK(test.listing() == "a/1 ready, a/2 ready, a/4 ready, a/5 failed, b/1 ready");

  check_error(test.repository.swap_all({}).get(), ErrorCode::invalid_argument, "at least one");
  check_error(test.repository.swap_all({missing, test.source("b", 2)}).get(),
              ErrorCode::invalid_argument, "of one model");
}

}  // namespace cuactor::test::repository_callers_tests
