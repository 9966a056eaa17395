#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/models.hpp>
#include <cuactor/testing.hpp>

#include "models/checkpoint_files.hpp"
#include "support/fixture.hpp"
#include "support/growth.hpp"
#include "support/heap.hpp"
#include "support/probes.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace cuactor::test::weights_tests {
namespace {

namespace fs = std::filesystem;

/// More than one chunk of a staged copy, also as 16-bit floats, and not a whole number of them.
constexpr std::int64_t large = 600'011;

const std::vector<float>& large_values() {
  static const std::vector<float> values = converted<float>(random_values(large, 1));
  return values;
}

/// A file whose floats are all unaligned, or all but one.
struct Model {
  Folder folder;
  std::string path =
      save(folder, "model.safetensors",
           safetensors({{"mask", "BOOL", "[3]", {1, 0, 1}},
                        {"large", "F32", fmt::format("[{}]", large), bytes_of(large_values())},
                        {"scale", "F64", "[]", bytes_of<double>({1.5})},
                        {"empty", "BF16", "[0,4]", ""},
                        {"fp8", "F8_E5M2", "[2]", "xy"},
                        {"ids", "I64", "[1,2]", bytes_of<std::int64_t>({-1, INT64_MAX})}}));
};

std::string bytes_on(const Sender& gpu, const AnyTensor& tensor) {
  return text_of(gpu.download_bytes(tensor).get().value());
}

/// Compares with `Model`, whose floats were loaded as `T`.
template <Floating T>
void check_model(const Sender& gpu, const Weights& weights) {
  const bool has_values = bytes_on(gpu, weights["large"]) == bytes_of(converted<T>(large_values()));
  CHECK(has_values);
  CHECK(read(gpu, weights.get("scale", {}).as<T>()).at(0) == 1.5F);
  CHECK(read(gpu, weights.get("empty", {0, 4}).as<T>()).empty());
  CHECK(read(gpu, weights["mask"].as<Boolean>()) == std::vector<Boolean>{true, false, true});
  CHECK(read(gpu, weights["ids"].as<std::int64_t>()) == std::vector<std::int64_t>{-1, INT64_MAX});
  CHECK(weights["large"].ready().get());
}

void check_numbered(const Sender& gpu, const Weights& weights, std::size_t count) {
  CHECK(weights.names().size() == count);
  CHECK(std::ranges::all_of(weights.names(), [&](const std::string& name) {
    return read(gpu, weights[name].as<std::int32_t>()).at(0) == std::stoi(name);
  }));
}

bool is_mapped_or_open(const std::string& path) {
  const std::string maps = (std::ostringstream() << std::ifstream("/proc/self/maps").rdbuf()).str();
  return maps.find(path) != std::string::npos ||
         std::ranges::any_of(fs::directory_iterator("/proc/self/fd"), [&](const fs::path& link) {
           std::error_code closed;
           return fs::read_symlink(link, closed).native().starts_with(path);
         });
}

/// Returns once the device has noticed.
void kill_worker(const Device& gpu) {
  REQUIRE(eventually([&] { return gpu.health().state == DeviceState::ready; }));
  const std::uint64_t generation = gpu.health().generation;
  signal_worker(gpu, SIGKILL);
  REQUIRE(eventually([&] { return gpu.health().generation > generation; }));
}

TEMPLATE_TEST_CASE("Weights are converted as they are loaded, and again in a restart",
                   "[device][weights]", Half, BFloat16, double) {
  const Model model;
  const TestDevice device;
  const Weights weights =
      load_weights(device.gpu, model.folder.path(), {.dtype = dtype_of<TestType>}).get().value();
  check_model<TestType>(device.gpu, weights);
  restart(device.gpu);
  check_model<TestType>(device.gpu, weights);
  CHECK(!device.gpu.health().hook_error);
}

TEST_CASE("Weights keep their dtypes by default, and say why a tensor cannot be had",
          "[device][weights]") {
  const Model model;
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Checkpoint checkpoint = Checkpoint::open(model.path).value();
  const Weights weights =
      load_weights(gpu, checkpoint,
                   {.select = [](const std::string& name) { return name != "mask"; }})
          .get()
          .value();
  CHECK(weights.names() == std::vector<std::string>{"empty", "ids", "large", "scale"});
  for (const std::string& name : weights.names()) {
    CHECK(weights.contains(name));
    CHECK(weights[name].dtype() == checkpoint.find(name)->dtype);
    const bool is_same =
        bytes_on(gpu, weights[name]) == text_of(checkpoint.find(name)->bytes.view());
    CHECK(is_same);
  }

  const auto check = [&](const AnyTensor& tensor, ErrorCode code, const std::string& cause) {
    check_error(tensor.ready().get(), code, model.path + ": " + cause);
    check_error(gpu.download(tensor.as<Half>()).get(), ErrorCode::invalid_argument, cause);
  };
  check(weights["absent"], ErrorCode::invalid_argument, "has no tensor absent");
  check(weights["mask"], ErrorCode::invalid_argument, "mask was not loaded");
  check(weights["fp8"], ErrorCode::unsupported, "fp8 is F8_E5M2");
  check(weights.get("ids", {2}), ErrorCode::invalid_argument,
        "ids has shape [1, 2], but the model needs [2]");
  CHECK(weights.get("absent", {4, 5}).shape() == Dims{4, 5});
  CHECK(!weights.contains("mask"));
  CHECK(!weights.contains("fp8"));
}

TEST_CASE("A load that cannot be done fails through its future", "[device][weights]") {
  const Model model;
  TestDevice device;
  const Device& gpu = device.gpu;
  check_error(load_weights(gpu, model.path + "x").get(), ErrorCode::invalid_argument,
              "load_weights: " + model.path + "x: No such file");
  for (const DType dtype : {DType::i8, static_cast<DType>(99)}) {
    check_error(load_weights(gpu, model.path, {.dtype = dtype}).get(), ErrorCode::invalid_argument,
                "but must be f32, f64, f16 or bf16");
  }
  const auto throwing = [](const std::string&) -> bool { throw std::runtime_error("no choice"); };
  check_error(load_weights(gpu, model.path, {.select = throwing}).get(), ErrorCode::exception,
              "no choice");
  Future<Weights> recorded;
  static_cast<void>(
      gpu.record_graph([&](const Recorder& r) { recorded = load_weights(r, model.path); }));
  check_error(recorded.get(), ErrorCode::invalid_argument, "a graph cannot record it");

  const Future<Weights> interrupted = load_weights(gpu, model.path);
  device.runtime.shutdown({.drain = GENERATE(false, true)});
  CHECK(interrupted.wait_for(patience));
  check_error(load_weights(gpu, model.path).get(), ErrorCode::shut_down);
}

TEST_CASE("Any stored tensors are kept, from a part of a file or from memory",
          "[device][weights]") {
  const Folder folder;
  const SharedBytes file =
      SharedBytes::map(save(folder, "data", "x" + bytes_of<float>({1, 2}))).value();
  const StoredTensor mapped{"mapped", DType::f32, {2}, file.slice(1, 8).value()};
  const StoredTensor owned{"owned", DType::u8, {1}, SharedBytes({std::byte{7}})};
  const TestDevice device;
  const Device& gpu = device.gpu;
  const std::vector<AnyTensor> tensors =
      load_tensors(gpu, {{mapped, DType::f64}, {owned}}).get().value();
  restart(gpu);
  CHECK(read(gpu, tensors.at(0).as<double>()) == std::vector{1.0, 2.0});
  CHECK(bytes_on(gpu, tensors.at(1)) == "\7");

  CHECK(load_tensors(gpu, {}).get().value().empty());
  check_error(load_tensors(gpu, {{owned, DType::f32}}).get(), ErrorCode::invalid_argument,
              "load_tensors: owned: it is stored as u8 and wanted as f32");
  check_error(load_tensors(gpu, {{{"whole", DType::f32, {2}, file}}}).get(),
              ErrorCode::invalid_argument,
              "whole of " + file.file() + ": there are 9 bytes, but f32 of shape [2] needs 8");
}

TEST_CASE("Weights outlast a worker that is killed during the load, and twice in a row",
          "[device][weights]") {
  const Model model;
  const TestDevice device(isolated({.supervision = {.most_restarts = 10}}));
  const Device& gpu = device.gpu;
  const Stream stream = gpu.dedicated_stream();
  // A worker that is stopped finishes nothing, so the load is under way when it dies.
  stream.synchronize().get().value();
  signal_worker(gpu, SIGSTOP);
  const Future<Weights> loading = load_weights(stream, model.path, {.dtype = DType::f16});
  REQUIRE(eventually([&] { return gpu.statistics().queue.requests > 0; }));
  kill_worker(gpu);
  if (GENERATE(false, true)) {
    kill_worker(gpu);
  }
  const Weights& weights = loading.get().value();
  check_model<Half>(gpu, weights);
  kill_worker(gpu);
  kill_worker(gpu);
  check_model<Half>(gpu, weights);
  CHECK(!gpu.health().hook_error);
}

TEST_CASE("A load outlasts restarts at any moment, also one within another", "[device][weights]") {
  const Folder folder;
  const std::string path = save(folder, "many", safetensors(numbered_tensors(40)));
  const DeviceOptions options{.supervision = {.most_restarts = 100}, .queue = {.requests = 4}};
  const TestDevice device(GENERATE(false, true) ? isolated(options) : options);
  const Device& gpu = device.gpu;
  for (const std::uint64_t launched : {0, 20, 50}) {
    const std::uint64_t before = gpu.statistics().requests_launched;
    const Future<Weights> loading = load_weights(gpu, path);
    while (gpu.statistics().requests_launched < before + launched && !loading.ready()) {
      std::this_thread::yield();
    }
    const std::uint64_t at_failure = gpu.statistics().requests_launched;
    fail_generation(gpu);
    if (launched == 50) {
      REQUIRE(eventually([&] { return gpu.statistics().requests_launched > at_failure + 10; }));
      fail_generation(gpu);
    }
    check_numbered(gpu, loading.get().value(), 40);
  }
}

TEST_CASE("A load fails if the device is lost for good", "[device][weights]") {
  const Model model;
  const TestDevice device(isolated({.supervision = {.most_restarts = 0}}));
  const Device& gpu = device.gpu;
  signal_worker(gpu, SIGSTOP);
  const Future<Weights> loading = load_weights(gpu, model.path);
  REQUIRE(eventually([&] { return gpu.statistics().queue.requests > 0; }));
  signal_worker(gpu, SIGKILL);
  check_error(loading.get(), ErrorCode::device_lost);
}

TEST_CASE("Weights count against their client's limit, also after a restart", "[device][weights]") {
  const Model model;
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Client client = gpu.client({.name = "tenant", .memory_limit = 3 * large}).value();
  check_error(load_weights(client, model.path).get(), ErrorCode::out_of_memory,
              "load_weights: large of " + model.path);
  CHECK(gpu.statistics().live_bytes == 0);
  CHECK(!is_mapped_or_open(model.path));

  const Weights weights = load_weights(client, model.path, {.dtype = DType::f16}).get().value();
  const std::size_t charged = gpu.statistics().clients.at(0).live_bytes;
  CHECK(charged >= 2 * large);
  restart(gpu);
  CHECK(gpu.statistics().clients.at(0).live_bytes == charged);
  check_model<Half>(client, weights);
}

TEST_CASE("An actor loads more tensors than a queue holds, and does not wait",
          "[device][weights]") {
  const Folder folder;
  const std::string path = save(folder, "many", safetensors(numbered_tensors(300)));
  const TestDevice device({.queue = {.requests = 4, .bytes = 1}});
  const Device& gpu = device.gpu;
  Future<Weights> loading;
  {
    const Gate gate(gpu, gpu);
    call_in_actor([&] { loading = load_weights(gpu, path); });
    CHECK(!loading.wait_for(moment));
  }
  const Weights& weights = loading.get().value();
  restart(gpu);
  check_numbered(gpu, weights, 300);
}

TEST_CASE("A hook can load weights and wait for them", "[device][weights]") {
  const Model model;
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Stream other = gpu.dedicated_stream();
  Future<Weights> loading;
  gpu.on_restart([&](const Stream& /*stream*/) {
    loading = load_weights(other, model.path, {.dtype = DType::f32});
    return loading.get() ? Result<void>{} : loading.get().error();
  });
  restart(gpu);
  check_model<float>(gpu, loading.get().value());
}

TEST_CASE("A hook's load fails at once if the device has failed again", "[device][weights]") {
  const Model model;
  const TestDevice device;
  const Device& gpu = device.gpu;
  std::vector<bool> loaded;
  gpu.on_restart([&](const Stream& stream) {
    if (loaded.empty()) {
      fail_generation(gpu);
    }
    loaded.push_back(load_weights(stream, model.path).get().has_value());
    return Result<void>{};
  });
  restart(gpu);
  CHECK(loaded == std::vector{false, true});
}

TEST_CASE("Weights hold no host copy, and dropping them gives back memory and file",
          "[device][weights]") {
  const Model model;
  // In a worker, the mock's device memory is not on our heap.
  const TestDevice device(isolated({}));
  const Device& gpu = device.gpu;
  const auto load = [&] {
    return load_weights(gpu, model.path, {.dtype = DType::f64}).get().value();
  };
  static_cast<void>(load());
  const std::size_t heap = heap_bytes();
  AnyTensor taken;
  {
    const Weights weights = load();
    CHECK(heap_bytes() < heap + large);
    CHECK(gpu.statistics().live_bytes >= 8 * large);
    taken = weights["scale"];
  }
  restart(gpu);
  CHECK(gpu.statistics().live_bytes < large);
  CHECK(read(gpu, taken.as<double>()) == std::vector{1.5});
  CHECK(is_mapped_or_open(model.path));
  taken = {};
  CHECK(gpu.statistics().live_bytes == 0);
  CHECK(!is_mapped_or_open(model.path));
}

TEST_CASE("A file that is replaced or deleted makes no difference to weights",
          "[device][weights]") {
  const Model model;
  const TestDevice device;
  const Weights weights = load_weights(device.gpu, model.path, {.dtype = DType::f32}).get().value();
  if (GENERATE(false, true)) {
    fs::rename(save(model.folder, "new", "something else"), model.path);
  } else {
    fs::remove(model.path);
  }
  restart(device.gpu);
  check_model<float>(device.gpu, weights);
}

TEST_CASE("A file that is cut or rewritten in place gives errors after a restart",
          "[device][weights]") {
  const Model model;
  // Or the rewriting could fall into the same tick of the file system's clock.
  fs::last_write_time(model.path, fs::last_write_time(model.path) - std::chrono::hours(1));
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Weights weights = load_weights(gpu, model.path, {.dtype = DType::f32}).get().value();
  if (GENERATE(false, true)) {
    fs::resize_file(model.path, 3 * large);
  } else {
    std::fstream(model.path).seekp(large) << "other";
  }
  check_model<float>(gpu, weights);
  restart(gpu);
  const std::string cause = model.path + ": was c";
  check_error(gpu.download_bytes(weights["large"]).get(), ErrorCode::dependency_failed, cause);
  CHECK(gpu.health().hook_error.value().message.find(cause) != std::string::npos);
  check_error(load_weights(gpu, weights.checkpoint()).get(), ErrorCode::invalid_argument, cause);
  CHECK(read(gpu, gpu.zeros<float>({1})) == std::vector{0.0F});
}

TEST_CASE("A graph that reads weights replays after its worker was killed", "[device][weights]") {
  const Model model;
  const TestDevice device(isolated({}));
  const Device& gpu = device.gpu;
  const Weights weights = load_weights(gpu, model.path).get().value();
  const Tensor<double> output = gpu.zeros<double>({});
  gpu.keep(output).value();
  const Graph graph = gpu.record_graph([&](const Recorder& r) {
                           r.send(Copy<double>{weights["scale"].as<double>(), output});
                         })
                          .get()
                          .value();
  kill_worker(gpu);
  gpu.send(graph).get().value();
  CHECK(read(gpu, output) == std::vector{1.5});
}

TEST_CASE("Weights load under a controller that shuffles", "[weights]") {
  const Model model;
  Runtime runtime;
  const testing::Controller mock(runtime, {.seed = 1});
  const Device gpu = runtime.open({.backend = Backend::mock, .queue = {.requests = 2}}).value();
  check_model<Half>(gpu, load_weights(gpu, model.path, {.dtype = DType::f16}).get().value());
}

TEST_CASE("Loading takes time in proportion to the tensors", "[weights]") {
  const Folder folder;
  const TestDevice device({.waiting = Waiting::never_awake});
  check_linear(100, [&](std::int64_t count) {
    const auto tensors = numbered_tensors(static_cast<std::int32_t>(count));
    CHECK(load_weights(device.gpu, save(folder, "many", safetensors(tensors))).get());
  });
}

TEST_CASE("A tensor of any dtype is uploaded and downloaded as bytes", "[device][weights]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto bytes = [](const std::string& text) {
    const auto view = std::as_bytes(std::span(text));
    return std::vector<std::byte>(view.begin(), view.end());
  };
  for (const DType dtype : all_dtypes) {
    std::string text(6 * size_of(dtype), '\0');
    text[size_of(dtype)] = 1;
    const AnyTensor tensor =
        gpu.upload_bytes(dtype, {1, 2, 1, 3}, bytes(text), Format::channels_last);
    CHECK(tensor.ready().get());
    CHECK(tensor.dtype() == dtype);
    CHECK(bytes_on(gpu, tensor) == text);
    CHECK(bytes_on(gpu, gpu.upload_bytes(dtype, {0}, {})).empty());
  }
  const AnyTensor floats = gpu.upload_bytes(DType::f32, {large}, bytes(bytes_of(large_values())));
  const bool is_same = read(gpu, floats.as<float>()) == large_values() &&
                       bytes_on(gpu, floats) == bytes_of(large_values());
  CHECK(is_same);

  check_error(gpu.upload_bytes(DType::f16, {2}, bytes("abcde")).ready().get(),
              ErrorCode::invalid_argument, "there are 5 bytes, but f16 of shape [2] needs 4");
  const auto unknown = static_cast<DType>(99);
  check_error(gpu.upload_bytes(unknown, {}, {}).ready().get(), ErrorCode::invalid_argument,
              "dtype is 99");
  check_error(gpu.download_bytes(gpu.zeros(unknown, {})).get(), ErrorCode::invalid_argument,
              "dtype is 99");
  check_error(gpu.download_bytes({}).get(), ErrorCode::invalid_argument, "source is not set");
}

}  // namespace
}  // namespace cuactor::test::weights_tests
