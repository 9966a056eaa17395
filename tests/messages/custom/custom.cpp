// Requests of the application's own.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <stdexcept>

#if CUACTOR_WITH_CUDA
#include <cuda_runtime_api.h>
#include <cudnn.h>
#endif

#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/graph/graph.hpp>

#include "support/operands.hpp"
#include "support/run_counter.hpp"
#include "support/streams.hpp"

namespace cuactor::test::custom_tests {
namespace {

/// Copies x to y by way of scratch memory.
struct Detour {
  static constexpr const char* name = "Detour";
  Tensor<float> x{};
  Tensor<float> y{};
  /// Called first in either run.
  std::function<void(const Launch&)> hook = [](const Launch& /*launch*/) {};

  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(x.size()) * sizeof(float);
  }

  void describe(Description& description) const {
    description.reads("x", x).in_place();
    description.writes("y", y);
    description.scratch(bytes());
  }
  [[nodiscard]] Result<void> check() const {
    return x.shape() == y.shape() ? Result<void>{}
                                  : Error{ErrorCode::invalid_argument, "the shapes differ"};
  }
  void run_on_mock(MockLaunch& launch) const {
    hook(launch);
    launch.enqueue([from = launch.input(x), to = launch.output(y), by = launch.scratch(), this] {
      std::memcpy(by, from, bytes());
      std::memcpy(to, by, bytes());
    });
  }
#if CUACTOR_WITH_CUDA
  Result<void> run_on_cuda(CudaLaunch& launch) const {
    hook(launch);
    cudaMemcpyAsync(launch.scratch(), launch.input(x), bytes(), cudaMemcpyDefault, launch.stream());
    cudaMemcpyAsync(launch.output(y), launch.scratch(), bytes(), cudaMemcpyDefault,
                    launch.stream());
    cudaStream_t bound = nullptr;
    cudnnGetStream(launch.cudnn(), &bound);
    return bound == launch.stream() && launch.cublas_lt() != nullptr
               ? Result<void>{}
               : Error{ErrorCode::internal, "the handles are not the stream's"};
  }
#endif
};

TEST_CASE_METHOD(Streams, "Graphs that nest one graph do not run its custom request at once",
                 "[custom][graphs][in-process]") {
  RunCounter counter;
  const auto x = a.zeros<float>({4});
  const Detour slow{
      x, x, [&](const Launch& /*launch*/) { counter.run_for(std::chrono::milliseconds(50)); }};
  const Graph inner = a.record_graph([&](const Recorder& r) { r.send(slow); }).get().value();
  const auto nest = [&](const Recorder& r) { r.send(inner); };
  const std::array outer{b.record_graph(nest), c.record_graph(nest)};
  CHECK(std::ranges::all_of(outer, succeeds<Graph>));
  CHECK(counter.runs() == 3);
  CHECK(counter.overlaps() == 0);
}

TEST_CASE_METHOD(Streams, "A custom request is ordered by what it declares, and keeps that alive",
                 "[device][custom][in-process]") {
  auto x = a.zeros<float>({1024});
  const auto y = a.zeros<float>({1024});
  CHECK(succeeds(b.send(Detour{y, y})));
  Gate gate(gpu, a);
  a.send(Fill<float>{x, 3});
  const Future<void> done = b.send(Detour{std::move(x), y});
  const auto values = c.download(y);
  CHECK(stays_pending(done));
  gate.open();
  CHECK(values.get().value() == std::vector(1024, 3.0F));
  CHECK(succeeds(done));
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 4096; }));
}

TEST_CASE_METHOD(Streams, "A custom request that throws fails alone, and marks its outputs",
                 "[device][custom][in-process]") {
  const auto x = a.zeros<float>({8});
  const auto y = a.zeros<float>({8});
  const auto thrown = a.send(Detour{x, y, [](const Launch&) { throw std::runtime_error("no"); }});
  const auto next = add_one(a, x);
  check_error(thrown.get(), ErrorCode::exception, "Detour: ");
  CHECK(succeeds(next));
  check_error(b.download(y).get(), ErrorCode::dependency_failed, "Detour: ");
  check_error(a.send(Detour{y, x}).get(), ErrorCode::dependency_failed, "x was to be written");
  check_success(gpu.status());
}

struct NoVersionHere {
  std::string name = "Elsewhere";
  bool throws = false;
  void describe(Description& /*description*/) const {
    if (throws) {
      throw std::logic_error("no description");
    }
  }
  void run_on_cuda(CudaLaunch& /*launch*/) const {}
};

TEST_CASE_METHOD(Streams, "A bad custom request is refused with its reason",
                 "[device][custom][in-process]") {
  const auto x = a.zeros<float>({8});
  const auto fresh = [&] { return a.zeros<float>({8}); };
  const auto refused = [&](const Detour& request, const char* text) {
    check_error(a.send(request).get(), ErrorCode::invalid_argument, text);
  };
  refused({x, a.zeros<float>({4})}, "Detour: the shapes differ");
  refused({x}, "Detour: y is not set");
  const auto both = fresh();
  refused({both.slice(0, 0, 4), both.slice(0, 2, 6)}, "overlaps x");
  refused({x, fresh(), [&](const Launch& launch) { static_cast<void>(launch.output(x)); }},
          "does not declare as written");
  refused({x, fresh(), [&](const Launch& launch) { static_cast<void>(launch.input(both)); }},
          "describe does not declare");

  const Device mock = runtime.open({.backend = Backend::mock}).value();
  check_error(mock.send(NoVersionHere{}).get(), ErrorCode::unsupported,
              "Elsewhere: it has no run_on_mock");
  check_error(a.send(NoVersionHere{.throws = true}).get(), ErrorCode::exception, "no description");
  CHECK(holds_only(a, x, 0.0F));
}

TEST_CASE("A custom request whose scratch does not fit fails alone",
          "[device][custom][in-process]") {
  const TestDevice device({.memory_limit = 6000});
  const auto x = device.gpu.zeros<float>({1024});
  check_error(device.gpu.send(Detour{x, x}).get(), ErrorCode::out_of_memory, "Detour: 4096 bytes");
  CHECK(succeeds(device.gpu.send(Fill<float>{x, 1})));
}

TEST_CASE_METHOD(Streams, "A custom request runs in a graph, on rebound tensors too",
                 "[device][custom][graphs][in-process]") {
  const auto x = a.upload<float>({2}, {1, 2});
  const auto y = a.zeros<float>({2});
  const Graph graph =
      a.record_graph([&](const Recorder& r) { r.send(Detour{x, y}); }).get().value();
  b.send(graph);
  CHECK(read(a, y) == std::vector{1.0F, 2.0F});
  b.send(graph.rebind(x, a.upload<float>({2}, {3, 4})));
  CHECK(read(a, y) == std::vector{3.0F, 4.0F});
  const auto row = a.upload<float>({6}, {0, 0, 0, 0, 5, 6});
  check_error(b.send(graph.rebind(x, row.slice(0, 1, 3))).get(), ErrorCode::invalid_argument,
              "x is aligned to 4 bytes, but its check saw it aligned to 16");
  b.send(graph.rebind(x, row.slice(0, 4, 6)));
  CHECK(read(a, y) == std::vector{5.0F, 6.0F});
  CHECK(a.prepare(Detour{x, y}).get().value().route == "launched without a plan");

  const Detour throwing{x, y, [](const Launch&) { throw std::runtime_error("no"); }};
  check_error(a.record_graph([&](const Recorder& r) { r.send(throwing); }).get(),
              ErrorCode::exception, "record_graph: Detour: ");
  CHECK(succeeds(a.send(graph)));
}

#if CUACTOR_WITH_CUDA
struct CallsCuda {
  static constexpr const char* name = "CallsCuda";
  std::function<void(cudaStream_t)> call;
  static void describe(Description& /*description*/) {}
  void run_on_cuda(CudaLaunch& launch) const { call(launch.stream()); }
};

TEST_CASE_METHOD(Streams, "A CUDA call that a custom request gets wrong fails it alone",
                 "[device][custom][graphs][in-process]") {
  const auto x = a.zeros<float>({8});
  const bool cuda = backend() == Backend::cuda;
  const ErrorCode code = cuda ? ErrorCode::device_error : ErrorCode::unsupported;
  const CallsCuda unchecked{[](cudaStream_t stream) { cudaMemsetAsync(nullptr, 0, 8, stream); }};
  check_error(a.send(unchecked).get(), code, "CallsCuda: ");
  CHECK(succeeds(add_one(a, x)));

  const CallsCuda waits{[](cudaStream_t stream) { cudaStreamSynchronize(stream); }};
  check_error(a.record_graph([&](const Recorder& r) { r.send(waits); }).get(), code, "CallsCuda: ");
  a.send(a.record_graph([&](const Recorder& r) { add_one(r, x); }).get().value());
  CHECK(holds_only(a, x, 2.0F));

  int priority = 0;
  const CallsCuda asks{[&](cudaStream_t stream) { cudaStreamGetPriority(stream, &priority); }};
  CHECK(succeeds(gpu.dedicated_stream(Priority::high).send(asks)) == cuda);
  CHECK((priority < 0) == cuda);
}
#endif

}  // namespace
}  // namespace cuactor::test::custom_tests
