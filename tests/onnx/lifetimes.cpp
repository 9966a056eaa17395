#include <csignal>
#include <fstream>
#include <iterator>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "onnx/small_models.hpp"
#include "support/folder.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace cuactor::test::lifetimes_tests {
namespace {

TEST_CASE("A model works again after a restart", "[device][lifetimes]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  for (int round = 0; round < 2; ++round) {
    model.prepare({{"ids", {2}}}).get().value();
    check_table_run(model, 2);
    check_table_run(model, 3);
    restart(device.gpu);
  }
  fail_generation(device.gpu);
  check_table_run(model, 2);
}

TEST_CASE("A worker's death fails the runs in flight, but not those that wait",
          "[device][lifetimes]") {
  const TestDevice device(isolated());
  const Model model = loaded(device.gpu, table_model(), {.most_running = 1});
  model.prepare({{"ids", {1}}}).get().value();
  const std::vector<ModelInput> inputs{{"ids", integer_list({3})}};
  signal_worker(device.gpu, SIGSTOP);
  const Future<ModelOutputs> in_flight = model.run(inputs);
  const Future<ModelOutputs> waiting = model.run(inputs);
  signal_worker(device.gpu, SIGKILL);
  check_error(in_flight.get(), ErrorCode::device_lost, "the model: ");
  CHECK(waiting.get().value()[0].to_integers() == Integers{6});
  check_table_run(model, 1);
}

TEST_CASE("A run that waits through a restart never reads its tensor again",
          "[device][lifetimes]") {
  const TestDevice device(isolated());
  const Device& gpu = device.gpu;
  const Model model = loaded(gpu, table_model(), {.most_running = 1});
  const Tensor<std::int64_t> ids = gpu.upload<std::int64_t>({1}, {3});
  ids.ready().get().value();
  gpu.keep(ids).value();
  gpu.on_restart([&](const Stream& to) { return to.send(Fill<std::int64_t>{ids, 4}).get(); });
  model.prepare({{"ids", {1}}}).get().value();
  signal_worker(gpu, SIGSTOP);
  const Future<ModelOutputs> in_flight = model.run({{"ids", integer_list({3})}});
  const Future<ModelOutputs> waiting = model.run({{"ids", ids}});
  signal_worker(gpu, SIGKILL);
  check_error(waiting.get(), ErrorCode::device_lost);
  CHECK(model.run({{"ids", ids}}).get().value()[0].to_integers() == Integers{8});
}

TEST_CASE("A restart hook cannot run a model", "[device][lifetimes]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  Result<void> prepared;
  device.gpu.on_restart([&](const Stream& /*stream*/) {
    prepared = model.prepare({{"ids", {1}}}).get();
    return Result<void>{};
  });
  restart(device.gpu);
  check_error(prepared, ErrorCode::invalid_argument, "a restart hook cannot run a model");
  check_table_run(model, 1);
}

TEST_CASE("Withdrawn runs cannot fill a stalled stream with copies", "[device][lifetimes]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model =
      Model::load(stream, table_model().bytes(), {.most_running = 1, .most_waiting = 2})
          .get()
          .value();
  const Tensor<std::int64_t> ids = device.gpu.upload<std::int64_t>({1}, {3});
  model.prepare({{"ids", {1}}}).get().value();
  model.run({{"ids", ids}}).get().value();
  Gate gate(device.gpu, stream);
  const Future<ModelOutputs> first = model.run({{"ids", ids}});
  for (int count = 0; count < 5; ++count) {
    std::stop_source stop;
    const Future<ModelOutputs> run = model.run({{"ids", ids}}, {.stop = stop.get_token()});
    stop.request_stop();
    check_error(run.get(), count < 2 ? ErrorCode::cancelled : ErrorCode::overloaded);
  }
  gate.open();
  CHECK(first.get().value()[0].to_integers() == Integers{6});
}

TEST_CASE("A load outlasts the death of a worker", "[device][lifetimes]") {
  const TestDevice device(isolated());
  const Stream stream = device.gpu.dedicated_stream();
  stream.synchronize().get().value();
  signal_worker(device.gpu, SIGSTOP);
  const Future<Model> loading = Model::load(stream, table_model().bytes());
  CHECK(eventually([&] { return stream.load().requests > 0; }));
  signal_worker(device.gpu, SIGKILL);
  check_table_run(loading.get().value(), 2);
}

bool is_mapped(const std::string& path) {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find(path) != std::string::npos;
}

TEST_CASE("A dropped model finishes its runs, and gives all its memory back",
          "[device][lifetimes]") {
  const TestDevice device;
  const Folder folder;
  const std::string path = table_model().save(folder.path() + "/table.onnx");
  const Stream stream = device.gpu.dedicated_stream();
  std::optional<Model> model = Model::load(stream, path).get().value();
  check_error(model->run({}).get(), ErrorCode::invalid_argument, path + ": ");
  model->prepare({{"ids", {1}}}).get().value();
  Gate gate(device.gpu, stream);
  std::vector<Future<ModelOutputs>> runs;
  runs.reserve(12);
  for (std::size_t count = 0; count < 12; ++count) {
    runs.push_back(model->run({{"ids", integer_list(Integers(count % 3, 1))}}));
  }
  model.reset();
  gate.open();
  for (std::size_t count = 0; count < runs.size(); ++count) {
    CHECK(runs[count].get().value()[0].to_integers() == Integers(count % 3, 2));
  }
  CHECK(eventually([&] { return device.gpu.statistics().live_bytes == 0 && !is_mapped(path); }));
}

TEST_CASE("A model may outlive its runtime", "[device][lifetimes]") {
  std::optional<TestDevice> device(std::in_place);
  const Device gpu = device->gpu;
  const Model model = loaded(gpu, table_model());
  model.prepare({{"ids", {1}}}).get().value();
  device.reset();
  check_error(model.run({{"ids", integer_list({1})}}).get(), ErrorCode::shut_down);
  check_error(model.prepare({{"ids", {2}}}).get(), ErrorCode::shut_down);
  check_error(model.explain({{"ids", {2}}}).get(), ErrorCode::shut_down);
  check_error(Model::load(gpu, table_model().bytes()).get(), ErrorCode::shut_down);
  CHECK(model.inputs().size() == 1);
}

}  // namespace
}  // namespace cuactor::test::lifetimes_tests
