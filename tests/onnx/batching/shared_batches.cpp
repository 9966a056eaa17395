// Which runs share a batch, when it starts, and what is counted of it.

#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/metrics.hpp>
#include <cuactor/service/trace.hpp>

#include "onnx/batching/batched_models.hpp"

namespace cuactor::test::shared_batches_tests {
namespace {

using namespace std::chrono_literals;

std::size_t batcher_threads() {
  std::size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name == "cuactor-batcher" ? 1 : 0;
  }
  return count;
}

TEST_CASE("Runs of several rows and inputs share a batch, which is filled up",
          "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, masked_mean_model(),
                             {.batching = {.max_batch = 8, .max_delay = until_full}});
  CHECK(model.why_not_batched() == std::nullopt);
  // The fourth run does not fit the first batch, and the fifth fills the second.
  check_against_single_runs(
      model, loaded_without_batches(device.gpu, masked_mean_model()),
      {masked_inputs(1, 5, 1), masked_inputs(3, 5, 2), masked_inputs(2, 5, 3),
       masked_inputs(3, 5, 4), masked_inputs(5, 5, 5), masked_inputs(9, 5, 6)});
  const ModelStatistics counted = model.statistics();
  CHECK(counted.batches == 3);
  CHECK(counted.runs == 6);
  CHECK(counted.rows == 23);
  CHECK(counted.unused_rows == 2);
  CHECK(counted.load.requests == 0);
  REQUIRE(counted.by_size.size() == 3);
  CHECK(counted.by_size[0].rows == 6);
  CHECK(counted.by_size[2].rows == 9);
  CHECK(counted.run_time > counted.by_size[0].time);
}

TEST_CASE("A lone run needs no actor, and a dropped model takes its actor along", "[batching]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  std::optional<Model> model = Model::load(stream, table_model().bytes()).get().value();
  CHECK(eventually([] { return batcher_threads() == 0; }));
  for (std::size_t count = 1; count < 5; ++count) {
    check_table_run(*model, count);
  }
  CHECK(batcher_threads() == 0);
  CHECK(model->statistics().unused_rows == 0);

  Gate gate(device.gpu, stream);
  const Integers ids{1, 2, 3, 4};
  const std::vector<ModelAnswer> answers = look_up_each(*model, ids);
  CHECK(model->statistics().load.requests == 4);
  CHECK(eventually([] { return batcher_threads() == 1; }));
  gate.open();
  check_looked_up(answers, ids);
  CHECK(model->statistics().batches == 4 + 2);
  model.reset();
  CHECK(eventually(
      [&] { return batcher_threads() == 0 && device.gpu.statistics().live_bytes == 0; }));
}

TEST_CASE("A run waits for others no longer than the delay", "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model(), {.batching = {.max_delay = 5ms}});
  check_table_run(model, 1);
  CHECK(model.statistics().queue_time >= 4ms);
}

TEST_CASE("A rare shape goes before the batches that came after it", "[batching]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model = Model::load(stream, masked_mean_model().bytes(),
                                  {.most_running = 1, .batching = {.max_batch = 2}})
                          .get()
                          .value();
  Gate gate(device.gpu, stream);
  const ModelAnswer first = model.run(masked_inputs(1, 3));
  const ModelAnswer rare = model.run(masked_inputs(1, 4));
  std::vector<Future<bool>> came_later(8);
  for (Future<bool>& later : came_later) {
    later = model.run(masked_inputs(1, 3)).then([rare](const Result<ModelOutputs>& outputs) {
      return outputs && rare.ready();
    });
  }
  gate.open();
  for (const Future<bool>& later : came_later) {
    CHECK(later.get().value());
  }
}

TEST_CASE("Many callers with mixed shapes get what single runs give", "[device][batching]") {
  const TestDevice device;
  BatchingOptions batching{.max_batch = 8};
  if (GENERATE(false, true)) {
    batching.padding = {{.axis = "length", .lengths = {3, 6}}};
  }
  const Model model = loaded(device.gpu, masked_mean_model(), {.batching = batching});
  const Model singly = loaded_without_batches(device.gpu, masked_mean_model());
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (std::uint32_t thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        for (std::uint32_t round = 0; round < 15; ++round) {
          const auto inputs =
              masked_inputs(1 + (thread % 3), 1 + (round % 7), (thread * 100) + round);
          right += outputs_agree(model.run(inputs).get(), singly.run(inputs).get()) ? 1 : 0;
        }
      });
    }
  }
  CHECK(right == 120);
  CHECK(model.statistics().runs == 120);
  CHECK(model.statistics().retries == 0);
}

TEST_CASE("One caller's NaN reaches no other", "[device][batching]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, masked_mean_model(),
                             {.batching = {.max_batch = 2, .max_delay = until_full}});
  std::vector<ModelInput> spoilt = masked_inputs(1, 2);
  spoilt[0].value = HostArray({1, 2, 2}, std::vector(4, std::numeric_limits<float>::quiet_NaN()));
  const ModelAnswer bad = model.run(spoilt);
  check_against_single_runs(model, loaded_without_batches(device.gpu, masked_mean_model()),
                            {masked_inputs(1, 2)});
  CHECK(std::isnan(answered(bad).value()["mean"].to_reals()[0]));
  CHECK(model.statistics().batches == 1);
}

TEST_CASE("Large batches cross in pinned memory, which no answer keeps", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::u8, {"batch", 600'000});
  writer.output(writer.apply("Identity", {"x"}), DType::u8);
  writer.output(
      writer.apply("Transpose", {writer.apply("Reshape", {"x", writer.integers({0, 1, -1})})},
                   {{"perm", Integers{0, 2, 1}}}),
      DType::u8);
  const Model model =
      loaded(device.gpu, writer, {.batching = {.max_batch = 4, .max_delay = until_full}});
  std::vector<ModelAnswer> answers;
  const auto row = [](std::size_t value) {
    return std::vector<std::uint8_t>(600'000, static_cast<std::uint8_t>(value));
  };
  while (answers.size() < 12) {
    answers.push_back(model.run({{"x", HostArray({1, 600'000}, row(answers.size()))}}));
  }
  for (std::size_t index = 0; index < answers.size(); ++index) {
    for (const HostArray& output : answered(answers[index]).value()) {
      CHECK((output.values<std::uint8_t>().value() == row(index)));
    }
  }
  CHECK(model.statistics().batches == 3);
  CHECK(device.gpu.statistics().reserved_pinned_bytes >= 2'400'000);
  CHECK(eventually([&] { return device.gpu.statistics().live_pinned_bytes < 600'000; }));
}

TEST_CASE("Rows that depend on each other run singly, and the model says why",
          "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "length"});
  writer.output(writer.apply("Softmax", {"x"}, {{"axis", 0}}, {.name = "across"}), DType::f32);
  const Model model =
      loaded(device.gpu, writer, {.batching = {.max_batch = 3, .max_delay = until_full}});
  CHECK(model.why_not_batched().value().find("across") != std::string::npos);
  const Model singly = loaded_without_batches(device.gpu, writer);
  CHECK(singly.why_not_batched() == "max_batch is 1");
  check_against_single_runs(model, singly,
                            {{{"x", random_floats({1, 3}, 1)}}, {{"x", random_floats({2, 3}, 2)}}});
  // By now it knows, and waits for no batch.
  check_against_single_runs(model, singly, {{{"x", random_floats({1, 3}, 3)}}});
  CHECK(model.statistics().batches == 3);
  CHECK(model.statistics().retries == 0);
}

TEST_CASE("Even with independence assumed, outputs without rows are not split", "[batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"batch"});
  writer.node("ReduceSum", {"x"}, {"sum"});
  writer.output("sum", DType::i64);
  const Model model = loaded(
      device.gpu, writer,
      {.batching = {.max_batch = 2, .max_delay = until_full, .assume_independent_rows = true}});
  CHECK(model.why_not_batched() == std::nullopt);
  const ModelAnswer first = model.run({{"x", integer_list({1})}});
  CHECK(answered(model.run({{"x", integer_list({2})}})).value()[0].to_integers() == Integers{2});
  CHECK(answered(first).value()[0].to_integers() == Integers{1});
  CHECK(model.why_not_batched().value().find("the output sum") != std::string::npos);
}

TEST_CASE("Batches of models and batchers show in metrics and traces", "[batching]") {
  const TestDevice device({.observing = {.metrics = true, .trace_length = 1000, .label = "g"}});
  const Client client = device.gpu.client({.name = "words"}).value();
  const Model model = Model::load(client, table_model().bytes(),
                                  {.batching = {.max_batch = 3, .max_delay = until_full}})
                          .get()
                          .value();
  model.prepare({{"ids", {3}}}).get().value();
  check_looked_up(look_up_each(model, {1, 2, 3}), {1, 2, 3});
  const auto twice = [](const Recorder& to, const Tensor<float>& batch) {
    to.send(Add<float>{batch, batch, batch});
    return batch;
  };
  const auto batcher =
      Batcher<float>::start(device.gpu, {.max_batch = 4, .buckets = {4}, .name = "plain"}, twice)
          .value();
  batcher.send(std::vector<float>{1}).get().value();

  const std::string text = prometheus_text(device.gpu);
  for (const char* line : {R"(cuactor_batches_total{device="g",batcher="words"} 1)",
                           R"(cuactor_batch_inputs_total{device="g",batcher="words"} 3)",
                           R"(cuactor_batch_queue_seconds_count{device="g",batcher="words"} 3)",
                           R"(cuactor_batch_run_seconds_count{device="g",batcher="plain"} 1)",
                           R"(cuactor_batch_unused_rows_total{device="g",batcher="plain"} 3)"}) {
    CAPTURE(line);
    CHECK(text.find(line) != std::string::npos);
  }
  const std::string trace = trace_json(device.gpu).value();
  CHECK(trace.find("batch 1 (3 of 3 rows): node lookup") != std::string::npos);
  CHECK(trace.find("batch 1 (1 of 4 rows)") != std::string::npos);
}

}  // namespace
}  // namespace cuactor::test::shared_batches_tests
