// The batcher: what goes into a batch, what fails alone, and how it restarts and ends.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/testing/controller.hpp>

#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::batcher_tests {
namespace {

using namespace std::chrono_literals;
using Floats = std::vector<float>;
using Answer = Future<Floats>;

constexpr std::chrono::hours never{1};

Tensor<float> twice(const Recorder& to, const Tensor<float>& batch) {
  Tensor<float> y = to.uninitialized<float>(batch.shape());
  to.send(Add<float>{batch, batch, y});
  return y;
}

Batcher<float> start(const Device& gpu, BatcherOptions options,
                     const Batcher<float>::Model& model = twice) {
  if (options.input_shape.empty()) {
    options.input_shape = {1};
  }
  return Batcher<float>::start(gpu, options, model).value();
}

const Result<Floats>& settled(const Answer& answer) {
  REQUIRE(answer.wait_for(patience));
  return answer.get();
}

/// Sends 1, 2 and so on.
std::vector<Answer> send_many(const Batcher<float>& batcher, std::size_t count) {
  std::vector<Answer> answers;
  while (answers.size() < count) {
    answers.push_back(batcher.send(Floats{static_cast<float>(answers.size() + 1)}));
  }
  return answers;
}

void check_doubled(const std::vector<Answer>& answers) {
  for (std::size_t index = 0; index < answers.size(); ++index) {
    CHECK(settled(answers[index]).value() == Floats{2.0F * static_cast<float>(index + 1)});
  }
}

/// A mock whose requests do not run until they are released.
struct Staged {
  Runtime runtime;
  testing::Controller mock{runtime};
  Device gpu = runtime.open().value();
};

TEST_CASE("A full batch goes at once, and a part of one after the delay", "[device][batcher]") {
  const TestDevice device;
  const auto patient = start(device.gpu, {.max_batch = 4, .max_delay = never});
  std::vector<Answer> answers = send_many(patient, 5);
  CHECK(stays_pending(answers.back()));
  answers.pop_back();
  check_doubled(answers);
  CHECK(patient.statistics().batches == 1);
  CHECK(patient.statistics().load.requests == 1);

  const auto prompt = start(device.gpu, {.max_delay = 20ms});
  const auto sent = std::chrono::steady_clock::now();
  check_doubled(send_many(prompt, 1));
  CHECK(std::chrono::steady_clock::now() - sent >= 20ms);
}

TEST_CASE("Many callers of a batcher each get their own answer", "[device][batcher]") {
  const TestDevice device;
  // Three rows fill a pinned block, so that uploads begin before their batch is complete.
  const std::int64_t size = GENERATE(3, 150'000);
  const auto batcher =
      Batcher<std::int32_t, double>::start(
          device.gpu, {.input_shape = {size}, .max_batch = 5, .queue = {.requests = 12}},
          [&](const Recorder& to, const Tensor<std::int32_t>& batch) {
            const auto ends = batch.slice(1, 0, size, size - 1);
            Tensor<double> y = to.uninitialized<double>(ends.shape());
            to.send(Cast<std::int32_t, double>{ends, y});
            return y;
          })
          .value();
  std::atomic<int> right{0};
  std::atomic<int> cancelled{0};
  std::vector<std::jthread> callers(16);
  for (std::size_t number = 0; number < callers.size(); ++number) {
    callers[number] = std::jthread([&, value = static_cast<std::int32_t>(1000 * number)]() mutable {
      std::vector<std::int32_t> input(static_cast<std::size_t>(size));
      for (int round = 0; round < 20; ++round) {
        input.front() = ++value;
        input.back() = -value;
        std::stop_source stop;
        auto answer = batcher.send(input, {.stop = stop.get_token()});
        if (round % 4 == 0) {
          std::this_thread::yield();
          stop.request_stop();
        }
        const Result<std::vector<double>> ends = std::move(answer).get();
        right += ends && *ends == std::vector<double>{1.0 * value, -1.0 * value} ? 1 : 0;
        cancelled += !ends && round % 4 == 0 && ends.error().code == ErrorCode::cancelled ? 1 : 0;
      }
    });
  }
  callers.clear();
  CHECK(right + cancelled == 16 * 20);
  CHECK(std::cmp_equal(batcher.statistics().inputs, right.load()));
}

TEST_CASE("A batch runs in the smallest bucket that holds it, with zeros in the other rows",
          "[device][batcher]") {
  const TestDevice device;
  std::vector<std::int64_t> recorded;
  // It gives every row the sum of all, which no real model may.
  const auto sum_of_all = [&](const Recorder& to, const Tensor<float>& batch) {
    recorded.push_back(batch.shape()[0]);
    const Tensor<float> sum = to.uninitialized<float>({1});
    to.send(ReduceSum<float>{.x = batch, .y = sum, .axes = {0}});
    return sum.buffer().view(batch.shape(), {0, 1}, 0);
  };
  start(device.gpu, {.max_batch = 6}, sum_of_all);
  CHECK(std::exchange(recorded, {}) == std::vector<std::int64_t>{1, 2, 4, 6});

  std::optional batcher =
      start(device.gpu, {.max_batch = 6, .max_delay = 0ms, .buckets = {5, 3, 3}}, sum_of_all);
  CHECK(recorded == std::vector<std::int64_t>{3, 5, 6});
  CHECK(batcher->send(Floats{7}).get().value() == Floats{7});
  CHECK(batcher->statistics().unused_rows == 2);

  batcher = start(device.gpu, {.max_batch = 4, .max_delay = never, .buckets = {4}}, sum_of_all);
  std::array<Answer, 4> poisoned;
  for (Answer& answer : poisoned) {
    answer = batcher->send(Floats{std::numeric_limits<float>::quiet_NaN()});
  }
  CHECK(std::isnan(settled(poisoned.back()).value()[0]));
  const std::vector<Answer> later = send_many(*batcher, 2);
  batcher.reset();
  CHECK(settled(later[0]).value() == Floats{3});
}

TEST_CASE("A bad, late or cancelled input fails alone", "[device][batcher]") {
  const TestDevice device;
  // With the larger rows, each is uploaded as it comes.
  const std::int64_t size = GENERATE(2, 300'000);
  const auto batcher =
      start(device.gpu, {.input_shape = {size}, .max_batch = 4, .max_delay = never},
            [](const Recorder& to, const Tensor<float>& batch) {
              return twice(to, batch.slice(1, 0, 1));
            });
  const auto send = [&](float value, const SendOptions& options = {}) {
    return batcher.send(Floats(static_cast<std::size_t>(size), value), options);
  };
  std::stop_source stop;
  const Answer unwanted = send(-1, {.stop = stop.get_token()});
  std::vector answers{send(1)};
  check_error(settled(send(-2, {.deadline = std::chrono::steady_clock::now() + 20ms})),
              ErrorCode::deadline_exceeded, "Batcher: the input's deadline passed");
  answers.push_back(send(2));
  check_error(settled(batcher.send(Floats(5))), ErrorCode::invalid_argument,
              "Batcher: the input has 5 elements, but input_shape [");
  check_error(batcher.try_send({}), ErrorCode::invalid_argument, "has 0 elements");
  stop.request_stop();
  CHECK(unwanted.ready());
  check_error(settled(unwanted), ErrorCode::cancelled);
  check_error(settled(send(-3, {.stop = stop.get_token()})), ErrorCode::cancelled);
  answers.push_back(send(3));
  const Answer odd = send(std::numeric_limits<float>::quiet_NaN());
  check_doubled(answers);
  CHECK(std::isnan(settled(odd).value()[0]));
  CHECK(batcher.statistics().batches == 1);
}

TEST_CASE("A full batcher makes a thread wait, and refuses an actor and try_send", "[batcher]") {
  Staged staged;
  const auto batcher = start(staged.gpu, {.max_batch = 1, .queue = {.requests = 3}});
  staged.mock.hold();
  std::vector<Answer> answers = send_many(batcher, 3);
  const Floats fourth{4};

  check_error(batcher.try_send(fourth), ErrorCode::overloaded, "3 of 3 requests");
  Answer refused;
  call_in_actor([&] { refused = batcher.send(fourth); });
  check_error(settled(refused), ErrorCode::overloaded);
  check_error(batcher.send(fourth, {.deadline = std::chrono::steady_clock::now() + 5ms}).get(),
              ErrorCode::deadline_exceeded);
  CHECK(batcher.statistics().overloaded == 2);

  std::jthread waiting([&] { answers.push_back(batcher.send(fourth)); });
  CHECK(eventually(
      [&] { return batcher.try_send(fourth).error().message.ends_with("1 senders waiting"); }));
  staged.mock.release();
  waiting.join();
  check_doubled(answers);
  CHECK(batcher.try_send(fourth).value().get().value() == Floats{8});
}

TEST_CASE("Behind a running batch, a full one is uploaded and a part of one grows", "[batcher]") {
  Staged staged;
  const auto batcher = start(staged.gpu, {.max_batch = 3, .max_delay = 0ms, .name = "model"});
  const auto pending = [&](std::string_view name) {
    return std::ranges::count(staged.mock.pending(), name, &testing::RequestRecord::name);
  };
  const auto compute = testing::Scope::client("model");
  staged.mock.hold(compute);
  std::stop_source stop;
  const Answer running = batcher.send(Floats{9}, {.stop = stop.get_token()});
  REQUIRE(eventually([&] { return pending("Graph") == 1; }));
  stop.request_stop();  // Too late.
  CHECK(staged.mock.step(compute).value().name == "Copy");

  std::vector<Answer> answers = send_many(batcher, 2);
  CHECK(stays_pending(answers[0]));
  CHECK(batcher.statistics().batches == 1);
  answers.push_back(batcher.send(Floats{3}));
  CHECK(eventually([&] { return pending("Graph") == 2 && pending("CopyFromHost") == 0; }));

  staged.mock.release(compute);
  CHECK(settled(running).value() == Floats{18});
  check_doubled(answers);
  CHECK(batcher.statistics().overlapped_batches == 1);
}

TEST_CASE("A batch whose upload or graph fails gives errors, and the next is right", "[batcher]") {
  Staged staged;
  const auto batcher = start(staged.gpu, {.max_batch = 2, .max_delay = never});
  check_doubled(send_many(batcher, 2));
  for (const std::string request : {"CopyFromHost", "Copy", "Graph", "CopyToHost"}) {
    staged.mock.inject(testing::Fault::out_of_memory, {.request = request});
    for (const Answer& answer : send_many(batcher, 2)) {
      const Error& error = settled(answer).error();
      CHECK((error.cause ? *error.cause : error).code == ErrorCode::out_of_memory);
    }
    check_doubled(send_many(batcher, 2));
  }
  CHECK(staged.mock.unwritten_reads().empty());
}

TEST_CASE("A batcher refuses bad options and models", "[device][batcher]") {
  const TestDevice device;
  const auto check = [&](const BatcherOptions& options, std::string_view text,
                         const Batcher<float>::Model& model = twice) {
    check_error(Batcher<float>::start(device.gpu, options, model), ErrorCode::invalid_argument,
                text);
  };
  check({.max_batch = 0}, "Batcher::start: max_batch is 0");
  check({.max_delay = -1us}, "max_delay is -1");
  check({.buckets = {33}}, "buckets holds 33");
  check({.input_shape = {2, 0}}, "input_shape is [2, 0]");
  check({.input_shape = Dims::filled(8, 1)}, "at most 7 sizes");
  check({.input_shape = {1LL << 40, 1LL << 40}}, "Batcher::start");
  check({.queue = {.requests = 0}}, "queue.requests is 0");
  check({}, "output is not set",
        [](const Recorder& /*to*/, const Tensor<float>& /*batch*/) { return Tensor<float>(); });
  check({}, "shape [1] for a batch of 2",
        [](const Recorder& /*to*/, const Tensor<float>& batch) { return batch.slice(0, 0, 1); });
  check({}, "shape [1, 1] and then [2, 2]", [](const Recorder& to, const Tensor<float>& batch) {
    return to.zeros<float>({batch.size(), batch.size()});
  });
  check_error(Batcher<float>::start(device.gpu, {},
                                    [](const Recorder&, const Tensor<float>&) -> Tensor<float> {
                                      throw std::runtime_error("no weights");
                                    }),
              ErrorCode::exception, "no weights");
  const auto first = start(device.gpu, {.max_batch = 1, .name = "taken"});
  check({.name = "taken"}, "named taken already");
}

TEST_CASE("A batcher carries its waiting inputs through a restart", "[device][batcher]") {
  const bool in_worker = GENERATE(false, true);
  const TestDevice device(in_worker ? isolated() : DeviceOptions{});
  const Device& gpu = device.gpu;
  const Tensor<float> factor = gpu.upload<float>({1}, {2});
  gpu.keep(factor).value();
  std::atomic<bool> may_reload{false};
  gpu.on_restart([&](const Stream& stream) -> Result<void> {
    eventually([&] { return may_reload.load(); });
    stream.send(CopyFromHost<float>{Floats{2}, factor}).get().value();
    return {};
  });
  std::atomic<bool> is_broken{false};
  const auto batcher = start(gpu, {.max_batch = 2, .max_delay = never},
                             [&](const Recorder& to, const Tensor<float>& batch) {
                               to.send(Multiply<float>{batch, factor, batch});
                               return is_broken ? Tensor<float>() : batch;
                             });

  // The second input ends its pinned block, and so is uploaded while it waits.
  std::stop_source stop;
  stop.request_stop();
  batcher.send(Floats{0}, {.stop = stop.get_token()});
  std::vector<Answer> answers = send_many(batcher, 1);
  CHECK(stays_pending(answers[0]));
  fail_generation(gpu);
  check_error(
      settled(batcher.send(Floats{5}, {.deadline = std::chrono::steady_clock::now() + 5ms})),
      ErrorCode::deadline_exceeded);
  answers.push_back(batcher.send(Floats{2}));
  may_reload = true;
  check_doubled(answers);

  is_broken = true;
  restart(gpu);
  check_error(settled(batcher.send(Floats{1})), ErrorCode::invalid_argument, "output is not set");
  is_broken = false;
  check_doubled(send_many(batcher, 2));
}

TEST_CASE("A lost device fails all of a batcher's inputs", "[batcher]") {
  Staged staged;
  const auto batcher = start(staged.gpu, {.max_batch = 2, .max_delay = never});
  staged.mock.inject(testing::Fault::kernel_fault, {.request = "Graph"});
  for (const Answer& answer : send_many(batcher, 7)) {
    check_error(settled(answer), ErrorCode::device_lost);
  }
  check_error(batcher.try_send(Floats{1}), ErrorCode::device_lost);
}

TEST_CASE("A batcher ends with its runtime, and its handle outlives that", "[device][batcher]") {
  const bool drain = GENERATE(true, false);
  std::optional<TestDevice> device(std::in_place);
  const Device gpu = device->gpu;
  const auto batcher = start(gpu, {.max_batch = 4, .max_delay = never});
  const std::vector<Answer> answers = send_many(batcher, 3);
  device->runtime.shutdown({.drain = drain});
  CHECK(answers.back().ready());
  device.reset();
  if (drain) {
    check_doubled(answers);
  } else {
    check_error(settled(answers.front()), ErrorCode::shut_down);
  }
  check_error(settled(batcher.send(Floats{1})), ErrorCode::shut_down);
  check_error(Batcher<float>::start(gpu, {}, twice), ErrorCode::shut_down);
  CHECK(batcher.statistics().load.requests == 0);
}

TEST_CASE("A batcher that is dropped answers its inputs, and gives all back", "[device][batcher]") {
  const TestDevice device;
  const auto token = std::make_shared<int>();
  const std::vector<Answer> answers =
      send_many(start(device.gpu, {.max_batch = 4, .max_delay = never, .name = "brief"},
                      [token](const Recorder& to, const Tensor<float>& x) { return twice(to, x); }),
                7);
  CHECK(token.use_count() == 1);
  check_doubled(answers);
  CHECK(eventually([&] {
    const DeviceStatistics left = device.gpu.statistics();
    return left.live_bytes == 0 && left.live_pinned_bytes == 0 &&
           device.gpu.client({.name = "brief"}).has_value();
  }));
}

TEST_CASE("A batcher can be dropped while its model runs after a restart", "[device][batcher]") {
  const bool in_model = GENERATE(true, false);
  const TestDevice device;
  const Stream stream = device.gpu.stream();
  std::optional<Batcher<float>> batcher;
  Future<void> dropped;
  std::atomic<bool> has_started{false};
  std::atomic<bool> went_on{false};
  const auto model = [&](const Recorder& to, const Tensor<float>& batch) {
    if (has_started && in_model) {
      batcher.reset();
      went_on = true;
    } else if (has_started) {
      const Future<void> done = stream.synchronize();
      dropped = done.then([&](const Result<void>& /*done*/) { batcher.reset(); });
      went_on = done.then([](const Result<void>& /*done*/) {}).wait_for(patience);
    }
    return twice(to, batch);
  };
  batcher = start(device.gpu, {.max_batch = 1}, model);
  has_started = true;
  restart(device.gpu);
  REQUIRE(eventually([&] { return went_on.load(); }));
  CHECK((in_model || succeeds(dropped)));
}

TEST_CASE("A restart's hook does not wait for room in a batcher", "[device][batcher]") {
  const TestDevice device;
  const auto batcher =
      start(device.gpu, {.max_batch = 2, .max_delay = never, .queue = {.requests = 1}});
  batcher.send(Floats{1});
  Answer refused;
  device.gpu.on_restart([&](const Stream& /*stream*/) {
    refused = batcher.send(Floats{2}, {.deadline = std::chrono::steady_clock::now() + patience});
    return Result<void>{};
  });
  restart(device.gpu);
  check_error(settled(refused), ErrorCode::overloaded);
}

TEST_CASE("Shuffled work advances for those who wait for a batcher", "[batcher]") {
  Runtime runtime;
  const testing::Controller mock(runtime, {.seed = 1, .patience = never});
  const auto batcher = start(runtime.open().value(), {.max_batch = 1, .queue = {.requests = 1}});
  std::vector<Answer> answers = send_many(batcher, 1);
  SECTION("for room") {
    answers.push_back(
        batcher.send(Floats{2}, {.deadline = std::chrono::steady_clock::now() + patience}));
  }
  SECTION("by trying again") {
    CHECK(eventually([&] { return batcher.try_send(Floats{2}).has_value(); }));
  }
  SECTION("for its end") {
    const auto began = std::chrono::steady_clock::now();
    runtime.shutdown({.drain = true, .timeout = patience});
    CHECK(std::chrono::steady_clock::now() - began < patience);
  }
  check_doubled(answers);
}

TEST_CASE("An input for which no pinned memory is left fails alone", "[device][batcher]") {
  const TestDevice device({.pinned_limit = 5U << 20U});
  const Floats large(std::size_t{1} << 19U, 1);
  std::optional batcher =
      start(device.gpu, {.input_shape = {std::ssize(large)}, .max_batch = 4, .max_delay = never},
            [](const Recorder& to, const Tensor<float>& x) { return twice(to, x.slice(1, 0, 1)); });
  const std::array answers{batcher->send(large), batcher->send(large)};
  check_error(batcher->try_send(large), ErrorCode::out_of_memory, "pinned_limit");
  batcher.reset();
  for (const Answer& answer : answers) {
    CHECK(settled(answer).value() == Floats{2});
  }
}

}  // namespace
}  // namespace cuactor::test::batcher_tests
