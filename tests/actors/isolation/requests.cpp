// What crosses to a worker, and what is refused.

#include <array>
#include <functional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <cuactor/messages/custom/custom.hpp>

#include "messages/custom/samples.hpp"
#include "support/graphs.hpp"
#include "support/probe_kernels.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::requests_tests {
namespace {

/// y = x * factor. Each request below adds its own way to hold the factor.
template <class Self>
struct Scaling {  // NOLINT(bugprone-crtp-constructor-accessibility): an aggregate
  Tensor<float> x{};
  Tensor<float> y{};

  void describe(Description& description) const {
    description.reads("x", x).in_place();
    description.writes("y", y);
  }
  void run_on_mock(MockLaunch& launch) const {
    const auto* self = static_cast<const Self*>(this);
    static_cast<void>(self->factor());
    launch.enqueue([self, from = launch.input(x), to = launch.output(y)] {
      for (std::int64_t index = 0; index < self->y.size(); ++index) {
        to[index] = from[index] * self->factor();
      }
    });
  }
#if CUACTOR_WITH_CUDA
  void run_on_cuda(CudaLaunch& launch) const {
    scale_on_cuda(launch.stream(), launch.input(x), launch.output(y), y.size(),
                  static_cast<const Self*>(this)->factor());
  }
#endif
};

enum class Sign : std::int8_t { minus = -1, plus = 1 };

struct Term {
  float value = 0;
  Sign sign = Sign::plus;

  auto members() { return std::tie(value, sign); }
};

struct Listed : Scaling<Listed> {
  static constexpr const char* name = "Listed";
  std::vector<Term> terms{};
  std::string word{};
  Dims dims{};
  std::array<bool, 2> flags{};

  auto members() { return std::tie(x, y, terms, word, dims, flags); }
  [[nodiscard]] float factor() const {
    if (word == "throw") {
      throw std::runtime_error("thrown in the worker");
    }
    auto sum = static_cast<float>(word.size() + dims.size() + (flags[1] ? 100 : 0));
    for (const Term& term : terms) {
      sum += term.value * static_cast<float>(term.sign);
    }
    return sum;
  }
};

template <class Factor, class Self>
struct Holding : Scaling<Self> {  // NOLINT(bugprone-crtp-constructor-accessibility)
  static constexpr const char* name = "Holding";
  Factor held{};

  [[nodiscard]] float factor() const {
    if constexpr (std::is_pointer_v<Factor>) {
      return *held;
    } else if constexpr (std::is_arithmetic_v<Factor>) {
      return static_cast<float>(held);
    } else {
      return held();
    }
  }
};

template <class Factor>
struct Lists : Holding<Factor, Lists<Factor>> {
  auto members() { return std::tie(this->x, this->y, this->held); }
};
struct ListsNothing : Holding<float, ListsNothing> {};
struct ListsTooLittle : Holding<float, ListsTooLittle> {
  auto members() { return std::tie(x, y); }
};
struct NeverRegistered : Holding<float, NeverRegistered> {
  static constexpr const char* name = "NeverRegistered";
  auto members() { return std::tie(x, y, held); }
};

[[maybe_unused]] const WorkerRegistry& registered =
    worker_registry()
        .add_request<Listed>()
        .add_request<Lists<float>>()
        .add_twin<In<float>, Out<float>, float, int>("scale", scale_twin);

struct Isolated : Streams {
  Isolated() : Streams(isolated()) {}

  template <class Request, class Factor>
  void check_refused(Factor factor, std::string_view advice) {
    Request request;
    request.held = factor;
    request.x = request.y = filled<float>(a, {4}, 1);
    const Future<void> sent = a.send(request);
    CHECK(sent.ready());
    check_error(sent.get(), ErrorCode::unsupported, advice);
    check_error(a.download(request.y).get(), ErrorCode::dependency_failed, advice);

    Runtime other;
    const Device here = other.open({.backend = Backend::mock}).value();
    request.x = request.y = filled<float>(here, {4}, 1);
    here.send(request);
    CHECK(holds_only(here, request.y, 3.0F));
  }
};

TEST_CASE_METHOD(Isolated, "A registered request runs in the worker with all its members",
                 "[device][isolation]") {
  const auto both = a.upload<float>({4}, {1, 2, 0, 0});
  const Listed request{{both.slice(0, 0, 2), both.slice(0, 2, 4)},
                       {{30}, {10, Sign::minus}},
                       "abc",
                       {7, 7},
                       {false, true}};
  CHECK(succeeds(b.send(request)));
  CHECK(read(a, both) == Floats{1, 2, 125, 250});

  const Graph graph = recorded(a, [&](const Recorder& recorder) { recorder.send(request); });
  const auto other = a.upload<float>({2}, {3, 4});
  a.send(graph.rebind(request.x, other));
  CHECK(read(a, request.y) == Floats{375, 500});
}

TEST_CASE_METHOD(Isolated, "A request that throws in the worker fails alone",
                 "[device][isolation]") {
  const int worker = gpu.health().worker_process;
  const auto x = filled<float>(a, {4}, 1);
  const auto y = a.zeros<float>({4});
  CHECK(succeeds(a.send(Listed{{x, y}, {{2}}})));
  check_error(a.send(Listed{{x, y}, {}, "throw"}).get(), ErrorCode::exception,
              "Listed: thrown in the worker");
  check_error(a.download(y).get(), ErrorCode::dependency_failed, "thrown in the worker");
  a.send(Listed{{x, y}, {{5}}});
  CHECK(holds_only(a, y, 5.0F));
  CHECK(gpu.health().worker_process == worker);
}

TEST_CASE_METHOD(Isolated, "A request that cannot cross says why, and still runs in process",
                 "[device][isolation]") {
  const float three = 3;
  check_refused<Lists<std::function<float()>>>([] { return 3.0F; }, "a closure, a pointer");
  check_refused<Lists<const float*>>(&three, "a closure, a pointer");
  check_refused<ListsNothing>(three, "give it `auto members()");
  check_refused<ListsTooLittle>(three, "members() leaves out some of its data");
  check_refused<NeverRegistered>(three, "register it with WorkerRegistry::add_request");
  check_refused<NeverRegistered>(three, "(the worker in use is /");
  check_refused<Lists<double>>(3.0, "f32), not for (Tensor<f32>, Tensor<f32>, f64)");
  CHECK(gpu.status());
}

TEST_CASE_METHOD(Isolated, "The isolated mock runs the twins that its worker registered",
                 "[isolation]") {
  const Module module = compiled(gpu, {.source = scale_source + R"(
      extern "C" __global__ void clear(float* output) { *output = 0; })"});
  check_scales(gpu, module);

  const auto clear = module.kernel<Out<float>>("clear").value().with_twin(
      [](const LaunchConfig& /*config*/, float* output) { *output = 0; });
  check_error(a.send(clear({}, a.zeros<float>({1}))).get(), ErrorCode::unsupported,
              "does not have its host twin; register it with WorkerRegistry::add_twin");
}

TEST_CASE("A worker's memory keeps to the limit, whatever sizes were freed",
          "[device][isolation]") {
  constexpr std::int64_t limit = (96 << 20) + 1;
  const TestDevice device(isolated({.memory_limit = limit}));
  const Device& gpu = device.gpu;
  for (const std::int64_t bytes : {std::int64_t{9} << 20, std::int64_t{33} << 20, limit}) {
    CHECK(succeeds(gpu.uninitialized<std::uint8_t>({bytes}).ready()));
  }
  const auto held = gpu.uninitialized<std::uint8_t>({limit - 1000});
  check_error(gpu.uninitialized<std::uint8_t>({1001}).ready().get(), ErrorCode::out_of_memory,
              "1001 bytes of device memory were requested, but 1000 are available");
  CHECK(succeeds(gpu.uninitialized<std::uint8_t>({1000}).ready()));
}

TEST_CASE_METHOD(Isolated, "Pinned memory that was given back and taken again still carries data",
                 "[device][isolation]") {
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    const auto count = static_cast<std::int64_t>(value * 300'000);
    const auto x = a.upload<float>({count}, Floats(static_cast<std::size_t>(count), value));
    CHECK(holds_only(b, x, value));
    CHECK(succeeds(gpu.trim()));
    CHECK(gpu.statistics().reserved_pinned_bytes == 0);
  }
}

}  // namespace
}  // namespace cuactor::test::requests_tests
