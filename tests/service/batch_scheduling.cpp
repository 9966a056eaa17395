// The scheduler that batchers and models share, driven by hand.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/service/batching/scheduler.hpp>

#include "support/fixture.hpp"
#include "support/growth.hpp"

namespace cuactor::test::batch_scheduling_tests {
namespace {

using namespace detail;

class PlainInput final : public BatchInput {
 public:
  explicit PlainInput(const std::string& kind)
      : BatchInput({.kind = kind, .most_rows = 2}, {}, {.cancelled = "", .expired = ""}) {}

  std::optional<Result<void>> outcome;

 private:
  void settle(const Result<void>& given) override { outcome = given; }
};

/// Its batches end at once.
struct InstantRunner final : BatchRunner {
  bool is_ready(std::uint64_t /*generation*/) override { return true; }
  Future<void> launch(const std::shared_ptr<Batch>& /*batch*/) override {
    return Futures::settled(outcome);
  }

  Result<void> outcome;
};

struct HandDriven {
  explicit HandDriven(const Device& gpu) : device(&Handles::record(gpu)) {}

  std::shared_ptr<PlainInput> send(const std::string& kind) {
    auto input = std::make_shared<PlainInput>(kind);
    queue.enter(input, WhenFull::refuse, false).value();
    input->set_filled();
    return input;
  }
  void turn() {
    scheduler.catch_up();
    scheduler.launch(false);
    scheduler.answer(4);
  }

  DeviceRecord* device;
  BatchPolicy policy{.splits_failures = true};
  InstantRunner runner;
  BatchCounters counters{*device, "by hand", 2};
  std::shared_ptr<Wakeup> wakeup = std::make_shared<Wakeup>([] {});
  InputQueue queue{*device, policy, counters, wakeup};
  BatchAttempts attempts{*device, policy, runner, counters};
  BatchScheduler scheduler{policy, queue, runner, attempts, wakeup};
};

TEST_CASE("A long queue is worked off in linear time", "[batching]") {
  const TestDevice device;
  const std::string kind = GENERATE("", "shared");
  check_linear(2000, [&](std::int64_t count) {
    HandDriven batcher(device.gpu);
    for (std::int64_t index = 0; index < count; ++index) {
      batcher.send(kind);
    }
    while (batcher.queue.load().requests > 0) {
      batcher.turn();
    }
  });
}

TEST_CASE("An input that is withdrawn leaves the queue, wherever it is", "[batching]") {
  const TestDevice device;
  HandDriven batcher(device.gpu);
  const std::shared_ptr<PlainInput> seen = batcher.send("shared");
  batcher.scheduler.catch_up();
  for (const auto& input : {seen, batcher.send("shared")}) {
    input->withdraw({ErrorCode::cancelled, "withdrawn"});
  }
  batcher.scheduler.catch_up();
  CHECK(batcher.scheduler.is_idle());
  CHECK(batcher.queue.load().requests == 0);
}

TEST_CASE("A batch that fails as its device closes shows no caller another's error", "[batching]") {
  TestDevice device;
  HandDriven batcher(device.gpu);
  batcher.runner.outcome = Error{ErrorCode::invalid_argument, "index 4711 is out of range"};
  const std::vector inputs{batcher.send("shared"), batcher.send("shared")};
  batcher.turn();
  device.runtime.shutdown();
  batcher.turn();
  for (const auto& input : inputs) {
    check_error(input->outcome.value(), ErrorCode::shut_down);
  }
}

}  // namespace
}  // namespace cuactor::test::batch_scheduling_tests
