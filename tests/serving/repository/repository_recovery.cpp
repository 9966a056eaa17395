#include <chrono>
#include <filesystem>
#include <stop_token>
#include <vector>

#include "serving/repository/repository_fixture.hpp"
#include "support/restarts.hpp"

namespace cuactor::test::repository_recovery_tests {

using namespace std::chrono_literals;

/// Its first fault loses the device for good.
const RepositoryOptions fragile{.device = {.isolated = true, .supervision = {.most_restarts = 0}}};

void check_kills(int kills) {
  TestRepository test({.device = {.isolated = true}});
  test.load(test.source("victim", 2, {.own_worker = true}));
  test.load(test.source("neighbour", 3));
  Traffic victim(test.repository, "victim");
  Traffic neighbour(test.repository, "neighbour", 1);
  for (int kill = 0; kill < kills; ++kill) {
    test.kill_worker({"victim"});
    CHECK(test.status({"neighbour"}).state == ModelState::ready);
    REQUIRE(test.becomes({"victim"}, ModelState::ready));
    REQUIRE(victim.flows());
  }
  CHECK_THAT(neighbour.end(), Catch::Matchers::Equals(""));
  // A run can be caught in several faults in a row.
  INFO(victim.end());
  CHECK(victim.kinds_besides("device_lost") == 0);
  CHECK(test.answer({"victim"}) == 2);
  CHECK(test.repository.devices().size() == 2);
}

TEST_CASE("A model outlives more kills than its device does, and its neighbour fails no run",
          "[repository][device][isolation]") {
  check_kills(5);
}

TEST_CASE("A model outlives ten kills of its worker", "[.][long]") {
  check_kills(10);
}

TEST_CASE("A model is restarting until it is warm, and holds its runs meanwhile",
          "[repository][device][isolation]") {
  TestRepository test({.device = {.isolated = true}});
  test.load(test.source("a", 2, {.options = {.most_running = 1, .most_waiting = 2}}));
  std::atomic<bool> may_go_on = false;
  test.repository.devices().front().on_restart([&](const Stream&) {
    static_cast<void>(eventually([&] { return may_go_on.load(); }));
    return Result<void>{};
  });
  test.kill_worker({"a"});
  CHECK(test.status({"a"}).state == ModelState::restarting);
  CHECK(test.status({"a"}).error);
  CHECK(test.repository.admits({"a"}));

  const auto run = [&](const SendOptions& options) {
    return test.repository.run({"a"}, row_of(1), options);
  };
  check_error(outcome_of(run({.deadline = std::chrono::steady_clock::now() + 1ms})),
              ErrorCode::deadline_exceeded);
  std::stop_source stop;
  const Future<ModelOutputs> stopped = run({.stop = stop.get_token()});
  std::vector<Future<ModelOutputs>> held{run({}), run({})};
  check_error(run({}).get(), ErrorCode::overloaded, "with 3 runs");
  check_error(test.repository.admits({"a"}), ErrorCode::overloaded);
  stop.request_stop();
  check_error(outcome_of(stopped), ErrorCode::cancelled);
  held.push_back(run({}));
  CHECK(stays_pending(held.back()));

  // These race with the restart.
  const Future<void> loaded = test.repository.load(test.source("b", 1));
  const Future<void> unloaded = test.repository.unload({"a"});
  may_go_on = true;
  for (const Future<ModelOutputs>& each : held) {
    CHECK(first_of(outcome_of(each).value()) == 2);
  }
  CHECK(outcome_of(loaded));
  CHECK(outcome_of(unloaded));
  CHECK(test.listing() == "b/1 ready");
}

TEST_CASE("A lost device is replaced, and its models come back from the files that they had",
          "[repository][device][isolation]") {
  TestRepository test(fragile);
  const ModelSource deleted = test.source("deleted", 2);
  const ModelSource replaced = test.source("replaced", 4);
  heavy_model(2).save(deleted.file);
  heavy_model(4).save(replaced.file);
  test.load(deleted);
  test.load(replaced);
  REQUIRE(test.answer({"deleted"}) == 2);
  std::filesystem::remove(deleted.file);
  std::filesystem::rename(test.source("other", 8).file, replaced.file);

  const Device lost = test.repository.devices().front();
  test.kill_worker({"deleted"});
  CHECK(test.answer({"deleted"}) == 2);
  CHECK(test.answer({"replaced"}) == 4);
  CHECK(test.status({"deleted"}).succeeded.count == 2);
  check_error(lost.status(), ErrorCode::device_lost);
  REQUIRE(test.repository.devices().size() == 1);
  CHECK(test.repository.devices().front().status());
}

TEST_CASE("A run that a lost device had is tried once on the next", "[repository][isolation]") {
  TestRepository test(fragile);
  test.load(test.source("patient", 2));
  test.load(test.source("hasty", 2, {.options = {.batching = {.most_retries = 0}}}));
  const Device device = test.repository.devices().front();
  signal_worker(device, SIGSTOP);
  const Future<ModelOutputs> patient = test.repository.run({"patient"}, row_of(1));
  const Future<ModelOutputs> hasty = test.repository.run({"hasty"}, row_of(1));
  signal_worker(device, SIGKILL);
  CHECK(first_of(outcome_of(patient).value()) == 2);
  CHECK(test.status({"patient"}).statistics.retries >= 1);
  check_error(outcome_of(hasty), ErrorCode::device_lost);
}

TEST_CASE("A model that cannot come back refuses runs, and keeps trying",
          "[repository][isolation]") {
  TestRepository test(fragile);
  LoadValve valve;
  test.load(valve.on(test.source("a", 2)));
  valve.set_broken(true);
  valve.shut();
  const Device device = test.repository.devices().front();
  signal_worker(device, SIGSTOP);
  const Future<ModelOutputs> caught = test.repository.run({"a"}, row_of(1));
  signal_worker(device, SIGKILL);
  REQUIRE(valve.sees(2));
  const Future<ModelOutputs> held = test.repository.run({"a"}, row_of(1));
  valve.open();
  check_error(outcome_of(held), ErrorCode::unavailable, "missing.onnx");
  // It may have been the cause, so its caller must not take it to another machine.
  check_error(outcome_of(caught), ErrorCode::device_lost, "missing.onnx");
  check_error(test.repository.admits({"a"}), ErrorCode::unavailable, "missing.onnx");
  CHECK(test.status({"a"}).state == ModelState::restarting);

  REQUIRE(valve.sees(3));
  valve.set_broken(false);
  REQUIRE(test.becomes({"a"}, ModelState::ready));
  CHECK(test.answer({"a"}) == 2);
}

TEST_CASE("A model whose file was overwritten is not ready after a restart, until it is reloaded",
          "[repository][device][isolation]") {
  TestRepository test({.device = {.isolated = true}});
  const ModelSource source = test.source("a", 2);
  heavy_model(2).save(source.file);
  test.load(source);
  test.load(test.source("neighbour", 3));
  scaling_model(5).save(source.file);
  test.kill_worker({"a"});
  check_error(outcome_of(test.repository.run({"a"}, row_of(1))), ErrorCode::unavailable,
              "after it was opened");
  CHECK(test.status({"a"}).state == ModelState::restarting);
  CHECK(test.answer({"neighbour"}) == 3);
  test.load(source);
  CHECK(test.answer({"a"}) == 5);
}

TEST_CASE("A model comes back after a restart of a device in this process",
          "[repository][device][in-process]") {
  TestRepository test;
  test.load(test.source("a", 2));
  fail_generation(test.repository.devices().front());
  CHECK(test.answer({"a"}) == 2);
  CHECK(test.status({"a"}).state == ModelState::ready);
}

TEST_CASE("A load that meets a fault is tried once more", "[repository][isolation]") {
  TestRepository test({.device = {.isolated = true}});
  const int faults = GENERATE(1, 2);
  std::atomic<int> calls = 0;
  ModelSource source = test.source("a", 2);
  source.load = [&, file = std::exchange(source.file, {})](const Device&, const Client& client,
                                                           const ModelOptions& options) {
    if (++calls <= faults) {
      fault(client).get().value();
    }
    return Model::load(client, file, options);
  };
  const Result<void> loaded = outcome_of(test.repository.load(source));
  CHECK(calls == 2);
  CHECK(loaded.has_value() == (faults == 1));
  CHECK(test.listing() == (faults == 1 ? "a/2 ready" : "a/2 failed"));
}

TEST_CASE("A shutdown ends the wait of the runs that a restarting model holds",
          "[repository][isolation]") {
  TestRepository test(fragile);
  LoadValve valve;
  test.load(valve.on(test.source("a", 2)));
  valve.shut();
  test.kill_worker({"a"});
  REQUIRE(valve.sees(2));
  const Future<ModelOutputs> held = test.repository.run({"a"}, row_of(1));
  std::thread stopping([&] { test.repository.shutdown({.timeout = 1ms}); });
  CHECK(held.wait_for(patience));
  valve.open();
  stopping.join();
  check_error(held.get(), ErrorCode::unavailable, "has shut down");
}

}  // namespace cuactor::test::repository_recovery_tests
