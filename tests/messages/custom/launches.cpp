#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include <cuactor/messages/graph/graph.hpp>

#include "messages/custom/samples.hpp"
#include "support/streams.hpp"

namespace cuactor::test::launches_tests {
namespace {

constexpr ErrorCode invalid = ErrorCode::invalid_argument;

TEST_CASE("A compiled kernel runs on a stream, and in a graph after an event",
          "[kernels][device]") {
  const Streams s;
  const Scale scale = make_scale(s.gpu);
  const Tensor<float> input = s.b.upload<float>({5}, {1, 2, 3.5, -4, 8.25});
  const Tensor<float> first = s.b.uninitialized<float>({5});
  s.b.send(scale(LaunchConfig::linear(5), input, first, 2.0F, 5));
  CHECK(succeeds(s.b.synchronize()));

  const Tensor<float> second = s.c.zeros<float>({5});
  const Event cleared;
  s.c.record(cleared);
  s.b.wait(cleared);
  const Future<Graph> graph = s.gpu.record_graph([&](const Recorder& recorder) {
    recorder.send(scale(LaunchConfig::linear(5), input, second, 3.0F, 5));
    recorder.send(scale(LaunchConfig::linear(0), input, first, 9.0F, 5));
  });
  CHECK(holds_only(s.c, second, 0.0F));
  CHECK(succeeds(s.b.send(graph.get().value())));
  CHECK(read(s.gpu, first) == Floats{3, 5, 8, -7, 17.5});
  CHECK(read(s.gpu, second) == Floats{4, 7, 11.5, -11, 25.75});

  s.c.send(graph.get().value().rebind(input, s.c.upload<float>({5}, {0, 1, 2, 3, 4})));
  CHECK(read(s.gpu, second) == Floats{1, 4, 7, 10, 13});
}

TEST_CASE("A kernel's signature orders it among other streams", "[kernels][device]") {
  const Streams s;
  const Scale scale = make_scale(s.gpu);
  const auto x = s.a.upload<float>({1000}, Floats(1000, 1));
  const auto y = s.a.zeros<float>({1000});
  const auto z = s.a.zeros<float>({1000});
  const auto beside = s.a.zeros<float>({1000});
  const auto config = LaunchConfig::linear(1000);
  CHECK(succeeds(s.a.synchronize()));

  Gate gate(s.gpu, s.a);
  s.a.send(scale(config, x, y, 2.0F, 1000));
  CHECK(succeeds(s.c.send(scale(config, x, beside, 4.0F, 1000))));
  const Future<void> reader = s.b.send(scale(config, y, z, 3.0F, 1000));
  CHECK(stays_pending(reader));
  gate.open();
  CHECK(holds_only(s.c, z, 10.0F));
  CHECK(holds_only(s.c, beside, 5.0F));
}

TEST_CASE("A launch beyond the limits is refused, and harms no other", "[kernels][device]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Scale scale = make_scale(gpu);
  const auto x = gpu.zeros<float>({4});
  const auto y = gpu.zeros<float>({4});
  const auto refuses = [&](const LaunchConfig& config, std::string_view text) {
    const Future<void> sent = gpu.send(scale(config, x, y, 1.0F, 4));
    CHECK(sent.ready());
    check_error(sent.get(), invalid, text);
  };
  refuses(LaunchConfig::linear(4, 2048), "scale: block.x is 2048, but must be from 1 to 1024");
  refuses(LaunchConfig::linear(4, 0), "block.x is 0");
  refuses(LaunchConfig::linear(-4), "grid.x is -4");
  refuses(LaunchConfig::linear(std::int64_t{1} << 40U), "grid.x is 4294967296");
  refuses({.grid = {1, 65536}}, "grid.y is 65536");
  refuses({.block = {1, 1, 65}}, "block.z is 65");
  refuses({.block = {64, 32}}, "block has 2048 threads, but the kernel allows 1024");
  refuses({.shared_bytes = gpu.properties().shared_memory_per_block + 1}, "shared_bytes is");
  refuses({.shared_bytes = SIZE_MAX}, "shared_bytes is");
  check_error(gpu.download(y).get(), ErrorCode::dependency_failed, "scale: ");

  gpu.send(scale(LaunchConfig::linear(4, 1024), x, y, 1.0F, 4));
  CHECK(holds_only(gpu, y, 1.0F));
}

TEST_CASE("A grid without blocks succeeds and runs nothing", "[kernels][device]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Scale scale = make_scale(gpu);
  const auto y = gpu.zeros<float>({4});
  CHECK(succeeds(gpu.send(scale(LaunchConfig::linear(0), gpu.zeros<float>({4}), y, 1.0F, 4))));
  CHECK(holds_only(gpu, y, 0.0F));
  CHECK(succeeds(gpu.send(
      scale(LaunchConfig::linear(0), gpu.zeros<float>({0}), gpu.zeros<float>({0}), 1.0F, 0))));

  throw_at_launch(gpu, y);
  gpu.send(scale(LaunchConfig::linear(0), gpu.zeros<float>({4}), y, 1.0F, 4));
  check_error(gpu.download(y).get(), ErrorCode::dependency_failed);
}

TEST_CASE("A kernel gets only tensors that its pointers can stand for", "[kernels][device]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Module module = compiled(gpu, {.source = scale_source});
  const Scale scale = scale_of(module);
  const auto x = gpu.upload<float>({2, 2}, {1, 2, 3, 4});
  const auto y = gpu.zeros<float>({4});
  const auto config = LaunchConfig::linear(4);
  check_error(gpu.send(scale(config, x.permute({1, 0}), y, 1.0F, 4)).get(), invalid,
              "scale: argument 1 has shape [2, 2] and strides [1, 2], but must be contiguous");
  check_error(gpu.send(scale(config, y, y, 1.0F, 4)).get(), invalid, "overlaps argument 1");
  check_error(gpu.send(scale(config, Tensor<float>(), y, 1.0F, 4)).get(), invalid, "is not set");

  gpu.send(scale(config, x.slice(0, 1, 2), y.slice(0, 1, 3), 1.0F, 2));
  CHECK(read(gpu, y.slice(0, 1, 3)) == Floats{4, 5});

  const auto strided =
      module.kernel<In<float, Strides::any>, Out<float>, float, int>("scale").value().with_twin(
          [](const LaunchConfig&, const float* input, float* output, float, int count) {
            std::transform(input, input + count, output, [](float value) { return value + 1; });
          });
  gpu.send(strided(config, x.permute({1, 0}), y, 1.0F, 4));
  CHECK(read(gpu, y) == Floats{2, 3, 4, 5});
}

TEST_CASE("A kernel can have all of a block's shared memory", "[kernels][device][local-twin]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Module module = compiled(gpu, {.source = R"(
    __global__ void sum(int* total, int count) {
      extern __shared__ int ones[];
      __shared__ int partial[256];
      for (int i = threadIdx.x; i < count; i += blockDim.x) ones[i] = 1;
      partial[threadIdx.x] = 0;
      __syncthreads();
      for (int i = threadIdx.x; i < count; i += blockDim.x) partial[threadIdx.x] += ones[count - 1 - i];
      __syncthreads();
      atomicAdd(total, partial[255 - threadIdx.x]);
    })"});
  const auto sum = module.kernel<InOut<std::int32_t>, int>("sum").value().with_twin(
      [](const LaunchConfig& config, std::int32_t* total, int /*count*/) {
        *total += static_cast<std::int32_t>(config.shared_bytes / sizeof(int));
      });
  const std::size_t bytes = gpu.properties().shared_memory_per_block - 1024;
  const int count = static_cast<int>(bytes / sizeof(int));
  CHECK(bytes > 48 * 1024);
  const auto total = gpu.zeros<std::int32_t>({1});
  gpu.send(sum(LaunchConfig::linear(256, 256, bytes), total, count));
  CHECK(holds_only(gpu, total, count));
  if (CUACTOR_WITH_CUDA) {
    check_error(gpu.send(sum(LaunchConfig::linear(256, 256, bytes + 4), total, count)).get(),
                invalid, "of which the kernel declares 1024");
  }
}

TEST_CASE("Scalars of every size and structs arrive in order", "[kernels][device][local-twin]") {
  struct Line {
    float slope;
    double offset;
  };
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Module module = compiled(gpu, {.source = R"(
    #include <cuda_fp16.h>
    struct Line { float slope; double offset; };
    __global__ void mix(bool on, Line line, double* y, short small, __half half, long long large) {
      *y = on ? line.slope * small + line.offset + __half2float(half) + large : 0;
    })"});
  const auto mix =
      module.kernel<bool, Line, Out<double>, std::int16_t, Half, std::int64_t>("mix")
          .value()
          .with_twin([](const LaunchConfig&, bool on, Line line, double* y, std::int16_t small,
                        Half half, std::int64_t large) {
            *y = on ? (line.slope * small) + line.offset + static_cast<float>(half) + large : 0;
          });
  const auto y = gpu.zeros<double>({1});
  gpu.send(mix({}, true, Line{2, 0.25}, y, std::int16_t{-3}, Half(0.5F), std::int64_t{1} << 40U));
  CHECK(holds_only(gpu, y, 0x1p40 - 5.25));
}

TEMPLATE_TEST_CASE("A template kernel runs on half-precision tensors",
                   "[kernels][device][local-twin]", Half, BFloat16) {
  const std::string name =
      std::is_same_v<TestType, Half> ? "math::times<__half, 3>" : "math::times<Brain, 1 + 2>";
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Module module = compiled(gpu, {.source = R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda/std/cstdint>
    #include "offset.h"
    using Brain = __nv_bfloat16;
    namespace math {
    template <class T, cuda::std::int32_t factor>
    __global__ void times(T* x) { x[threadIdx.x] = T(float(x[threadIdx.x]) * factor + offset); }
    })",
                                       .options = {"-DOFFSET=2"},
                                       .headers = {{"offset.h", "constexpr int offset = OFFSET;"}},
                                       .instantiate = {name}});
  const auto times = module.kernel<InOut<TestType>>(name).value().with_twin(
      [](const LaunchConfig& config, TestType* x) {
        for (int i = 0; i < config.block.x; ++i) {
          x[i] = TestType((static_cast<float>(x[i]) * 3) + 2);
        }
      });
  const auto x = gpu.upload<TestType>({2}, converted<TestType>(Floats{1, -2.5}));
  gpu.send(times({.block = {2}}, x));
  CHECK(converted<float>(read(gpu, x)) == Floats{5, -5.5});
}

TEST_CASE("A module stays loaded for its requests and graphs, and no longer", "[kernels][device]") {
  const Streams s({.module_cache_size = 0});
  const auto x = s.a.zeros<float>({4});
  const auto y = s.a.zeros<float>({4});
  const auto is_unloaded = [&] { return s.gpu.statistics().live_modules == 0; };
  {
    std::optional<Scale> scale = make_scale(s.gpu);
    Gate gate(s.gpu, s.a);
    const Future<void> sent = s.a.send((*scale)(LaunchConfig::linear(4), x, y, 1.0F, 4));
    scale.reset();
    CHECK(stays_pending(sent));
    CHECK(!is_unloaded());
  }
  CHECK(holds_only(s.a, y, 1.0F));
  CHECK(eventually(is_unloaded));
  {
    const Graph graph =
        s.gpu
            .record_graph([&](const Recorder& recorder) {
              recorder.send(make_scale(s.gpu)(LaunchConfig::linear(4), y, x, 2.0F, 4));
            })
            .get()
            .value();
    s.a.send(graph);
    CHECK(holds_only(s.a, x, 3.0F));
    CHECK(!is_unloaded());
  }
  CHECK(eventually(is_unloaded));
}

TEST_CASE("A kernel can outlive its runtime, but runs on no other device", "[kernels][device]") {
  std::optional<TestDevice> first(std::in_place);
  const Device closed = first->gpu;
  const Scale scale = make_scale(closed);
  first.reset();
  check_error(closed.compile({.source = scale_source}).get(), ErrorCode::shut_down);

  const TestDevice second;
  const Device& gpu = second.gpu;
  check_error(gpu.send(scale({}, gpu.zeros<float>({1}), gpu.zeros<float>({1}), 1.0F, 1)).get(),
              invalid, "scale: its module belongs to another device");
}

TEST_CASE("The mock needs a twin, and takes one that throws for a fault", "[kernels]") {
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  const auto idle = compiled(gpu, {.source = "__global__ void idle() {}"}).kernel<>("idle").value();
  check_error(gpu.send(idle({})).get(), ErrorCode::unsupported,
              "idle: the mock cannot run it, since it has no host twin");
  const auto faulty = idle.with_twin([](const LaunchConfig&) { throw std::runtime_error("oops"); });
  check_error(gpu.send(faulty({})).get(), ErrorCode::device_lost, "oops");
}

}  // namespace
}  // namespace cuactor::test::launches_tests
