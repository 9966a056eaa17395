// What fails alone, what is sent again, and how a model with waiting runs ends.

#include <csignal>
#include <optional>
#include <stop_token>
#include <vector>

#include "onnx/batching/batched_models.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace cuactor::test::failed_batches_tests {
namespace {

using namespace std::chrono_literals;

TEST_CASE("A bad index in a batch fails its run alone", "[device][batching]") {
  const TestDevice device;
  const Model model =
      loaded(device.gpu, table_model(), {.batching = {.max_batch = 8, .max_delay = until_full}});
  const Integers one_bad{1, 2, 3, 4, 5, table_size + 1, 7, 8};
  check_looked_up(look_up_each(model, one_bad), one_bad);
  CHECK(model.statistics().batches == 7);
  CHECK(model.statistics().retries == 8 + 4 + 2);
  const Integers many_bad{table_size, 2, table_size + 2, table_size + 3, 5, 6, 7, table_size + 4};
  check_looked_up(look_up_each(model, many_bad), many_bad);
}

TEST_CASE("The rows that fill a batch up cannot fail it", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("ids", DType::i64, {"n"});
  writer.initializer("table", integer_list(counting_to(table_size)));
  const std::string index = writer.apply("Sub", {"ids", writer.integers({5000})});
  writer.output(writer.apply("Gather", {"table", index}), DType::i64);
  const Model model = loaded(
      device.gpu, writer, {.batching = {.max_batch = 4, .max_delay = until_full, .buckets = {4}}});
  const ModelAnswer first = model.run({{"ids", integer_list({5001})}});
  const ModelAnswer second = model.run({{"ids", integer_list({5002})}});
  const ModelAnswer too_large = model.run({{"ids", integer_list({5000, 5000, 5000, 5000})}});
  CHECK(answered(first).value()[0].to_integers() == Integers{1});
  CHECK(answered(second).value()[0].to_integers() == Integers{2});
  CHECK(model.statistics().unused_rows == 2);
  CHECK(model.statistics().retries == 0);
}

TEST_CASE("A batch that finds no memory is split, and the next ones are smaller",
          "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"batch", 10'000});
  writer.output(writer.apply("Add", {"x", "x"}), DType::i64);
  const Client client = device.gpu.client({.name = "tight", .memory_limit = 500'000}).value();
  const Model model = Model::load(client, writer.bytes(),
                                  {.most_running = 1,
                                   .graph_cache_size = 0,
                                   .batching = {.max_batch = 4, .max_delay = until_full}})
                          .get()
                          .value();
  for (int round = 0; round < 2; ++round) {
    std::vector<ModelAnswer> answers(4);
    for (ModelAnswer& answer : answers) {
      answer = model.run({{"x", HostArray({1, 10'000}, Integers(10'000, 3))}});
    }
    for (const ModelAnswer& answer : answers) {
      CHECK((answered(answer).value()[0].to_integers() == Integers(10'000, 6)));
    }
    CHECK(model.statistics().retries == 4);
  }
}

TEST_CASE("A deadline or stop ends a run that waits, and none in a batch", "[device][batching]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model = Model::load(stream, table_model().bytes(),
                                  {.batching = {.max_batch = 2, .max_delay = until_full}})
                          .get()
                          .value();
  const std::vector<ModelInput> inputs{{"ids", integer_list({3})}};
  check_error(answered(model.run(inputs, {.deadline = std::chrono::steady_clock::now() + 5ms})),
              ErrorCode::deadline_exceeded, "the model: ");
  CHECK(model.statistics().load.requests == 0);

  Gate gate(device.gpu, stream);
  std::stop_source stop;
  const std::vector<ModelAnswer> batch{model.run(inputs, {.stop = stop.get_token()}),
                                       model.run(inputs)};
  CHECK(eventually([&] { return model.statistics().batches == 1; }));
  const ModelAnswer waiting = model.run(inputs, {.stop = stop.get_token()});
  stop.request_stop();
  check_error(answered(waiting), ErrorCode::cancelled);
  gate.open();
  check_looked_up(batch, {3, 3});
}

TEST_CASE("A full queue refuses at once, but never a run that is sent again", "[batching]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model =
      Model::load(stream, table_model().bytes(), {.most_running = 1, .most_waiting = 3})
          .get()
          .value();
  Gate gate(device.gpu, stream);
  const Integers ids{1, 2, table_size, 4};
  const std::vector<ModelAnswer> answers = look_up_each(model, ids);
  const ModelAnswer refused = model.run({{"ids", integer_list({5})}});
  REQUIRE(refused.ready());
  check_error(refused.get(), ErrorCode::overloaded, "4 runs that have no answer");
  gate.open();
  check_looked_up(answers, ids);
  CHECK(model.statistics().overloaded == 1);
}

TEST_CASE("Runs that a worker's death has caught are sent again one at a time",
          "[device][batching]") {
  const TestDevice device(isolated());
  const std::size_t most_retries = GENERATE(0U, 1U);
  const Model model =
      loaded(device.gpu, table_model(),
             {.batching = {.max_batch = 3, .max_delay = until_full, .most_retries = most_retries}});
  model.prepare({{"ids", {3}}}).get().value();
  check_looked_up(look_up_each(model, {1, 2, 3}), {1, 2, 3});
  signal_worker(device.gpu, SIGSTOP);
  const std::vector<ModelAnswer> caught = look_up_each(model, {1, 2, 3});
  CHECK(eventually([&] { return device.gpu.statistics().queue.requests >= 3; }));
  std::vector<ModelAnswer> waiting = look_up_each(model, {4, 5});
  signal_worker(device.gpu, SIGKILL);
  if (most_retries == 0) {
    for (const ModelAnswer& answer : caught) {
      check_error(answered(answer), ErrorCode::device_lost, "the model: ");
    }
  } else {
    check_looked_up(caught, {1, 2, 3});
    CHECK(model.statistics().by_size.front().rows == 1);
    CHECK(model.statistics().by_size.front().batches == 3);
  }
  waiting.push_back(model.run({{"ids", integer_list({6})}}));
  check_looked_up(waiting, {4, 5, 6});
  CHECK(model.statistics().retries == 3 * most_retries);
}

TEST_CASE("A lone run is sent again too, but only so often", "[device][batching]") {
  const TestDevice device(isolated());
  const Stream stream = device.gpu.dedicated_stream();
  const Model model =
      Model::load(stream, table_model().bytes(), {.batching = {.most_retries = 1}}).get().value();
  const auto kill_under_a_run = [&] {
    CHECK(eventually([&] { return stream.load().requests > 0; }));
    signal_worker(device.gpu, SIGKILL);
  };
  model.prepare({{"ids", {1}}}).get().value();
  signal_worker(device.gpu, SIGSTOP);
  const std::vector<ModelAnswer> once = look_up_each(model, {1});
  kill_under_a_run();
  check_looked_up(once, {1});

  model.prepare({{"ids", {1}}}).get().value();
  device.gpu.on_restart([&](const Stream& /*stream*/) {
    if (device.gpu.health().restarts == 2) {
      signal_worker(device.gpu, SIGSTOP);
    }
    return Result<void>{};
  });
  signal_worker(device.gpu, SIGSTOP);
  const std::vector<ModelAnswer> twice = look_up_each(model, {1});
  kill_under_a_run();
  CHECK(eventually([&] { return model.statistics().retries == 2; }));
  kill_under_a_run();
  check_error(answered(twice[0]), ErrorCode::device_lost);
  check_table_run(model, 1);
}

TEST_CASE("A run that comes during a restart waits, and its deadline holds", "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  detail::Promise<void> release(nullptr);
  device.gpu.on_restart([released = detail::Futures::of(release)](const Stream& /*stream*/) {
    return released.get();
  });
  fail_generation(device.gpu);
  const std::vector<ModelAnswer> waiting = look_up_each(model, {1, 2});
  check_error(answered(model.run({{"ids", integer_list({3})}},
                                 {.deadline = std::chrono::steady_clock::now() + 5ms})),
              ErrorCode::deadline_exceeded);
  CHECK(model.statistics().batches == 0);
  release.settle({});
  check_looked_up(waiting, {1, 2});
}

TEST_CASE("A shutdown drains a run that has the model to itself", "[device][batching]") {
  TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  const std::vector<ModelAnswer> answers = look_up_each(model, {1});
  device.runtime.shutdown({.drain = true});
  check_looked_up(answers, {1});
}

TEST_CASE("Waiting runs are answered when their model or runtime ends", "[device][batching]") {
  TestDevice device;
  std::optional<Model> model =
      loaded(device.gpu, table_model(), {.batching = {.max_delay = until_full}});
  const std::vector<ModelAnswer> answers = look_up_each(*model, {1, 2, 3});
  SECTION("dropped") {
    model.reset();
    check_looked_up(answers, {1, 2, 3});
    CHECK(eventually([&] { return device.gpu.statistics().live_bytes == 0; }));
  }
  SECTION("drained") {
    device.runtime.shutdown({.drain = true});
    check_looked_up(answers, {1, 2, 3});
  }
  SECTION("not drained") {
    device.runtime.shutdown({.drain = false});
    for (const ModelAnswer& answer : answers) {
      check_error(answered(answer), ErrorCode::shut_down);
    }
    check_error(model->warm_up().get(), ErrorCode::shut_down);
  }
}

}  // namespace
}  // namespace cuactor::test::failed_batches_tests
