// `prepare`, and the options that steer a device's choice of routes.

#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/fusion.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/rnn.hpp>

#include "support/operands.hpp"
#include "support/streams.hpp"

namespace cuactor::test::preparation_tests {
namespace {

template <Floating T>
Tensor<T> seeded(const Sender& sender, const Dims& shape, std::uint32_t seed) {
  const auto count = static_cast<std::size_t>(detail::Layout{.shape = shape}.count());
  return sender.upload<T>(shape, converted<T>(random_values(count, seed)), Format::channels_last);
}

/// Of a size that every GPU leaves to cuDNN.
template <Floating T>
ConvForward<T> convolution(const Sender& sender) {
  return {.x = seeded<T>(sender, {2, 64, 14, 14}, 1),
          .w = seeded<T>(sender, {64, 64, 3, 3}, 2),
          .y = sender.zeros<T>({2, 64, 14, 14}, Format::channels_last),
          .padding = {1, 1}};
}

struct Outcome {
  PlanInfo plan;
  std::vector<double> y;
};

template <Floating T>
Outcome convolve(const PlanOptions& plans, Backend on = backend()) {
  Runtime runtime;
  const Device gpu = runtime.open({.backend = on, .plans = plans}).value();
  const ConvForward<T> request = convolution<T>(gpu);
  const PlanInfo plan = gpu.prepare(request).get().value();
  gpu.send(request);
  return {plan, converted<double>(read(gpu, request.y))};
}

bool holds(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE_METHOD(Streams, "A prepared request builds no plan, and keeps its tensors as they were",
                 "[device][plans]") {
  const ConvForward<Half> request = convolution<Half>(a);
  const std::vector<Half> x = read(a, request.x);
  a.send(Fill<Half>{request.y, Half{7}});
  const PlanInfo plan = a.prepare(request).get().value();
  CHECK(plan.route.starts_with(backend() == Backend::cuda ? "cuDNN, fused;" : "mock"));
  CHECK(gpu.statistics().plans_built == 1);
  CHECK(holds_only(a, request.y, Half{7}));
  CHECK(read(a, request.x) == x);

  CHECK(succeeds(a.send(convolution<Half>(a))));
  CHECK(a.prepare(request).get().value().route == plan.route);
  CHECK(gpu.statistics().plans_built == 1);
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 2 * (2 * 25088 + 36864); }));
}

TEST_CASE_METHOD(Streams, "A view is prepared with its own alignment", "[device][plans]") {
  const auto buffer = a.zeros<float>({40});
  for (const std::int64_t offset : {0, 1, 2}) {
    const Matmul<float> request{.a = buffer.slice(0, offset, offset + 16).reshape({4, 4}),
                                .b = a.zeros<float>({4, 4}),
                                .y = a.zeros<float>({4, 4})};
    CHECK(succeeds(a.prepare(request)));
    CHECK(succeeds(a.send(request)));
    CHECK(gpu.statistics().plans_built == static_cast<std::uint64_t>(offset + 1));
  }
}

TEST_CASE_METHOD(Streams, "Preparing waits for no work on the request's tensors",
                 "[device][plans]") {
  const ConvForward<float> request = convolution<float>(a);
  CHECK(succeeds(b.prepare(request)));
  const Gate gate(gpu, a);
  a.send(Fill<float>{request.x, 1});
  CHECK(succeeds(b.prepare(request)));
}

TEST_CASE_METHOD(Streams, "Preparing a bad request gives its error, and marks nothing",
                 "[device][plans]") {
  ConvForward<float> request = convolution<float>(a);
  request.groups = 3;
  check_error(a.prepare(request).get(), ErrorCode::invalid_argument, "ConvForward: ");
  CHECK(holds_only(a, request.y, 0.0F));
  runtime.shutdown();
  request.groups = 1;
  check_error(a.prepare(request).get(), ErrorCode::shut_down);
}

TEST_CASE_METHOD(Streams, "A request that needs no plan says so", "[device][plans]") {
  const auto x = a.zeros<float>({4});
  CHECK(a.prepare(Fill<float>{x, 1}).get().value().route == "launched without a plan");
  CHECK(a.prepare(Fill<float>{x.slice(0, 0, 0), 1}).get().value().route == "nothing to run");
  CHECK(holds_only(a, x, 0.0F));
}

TEST_CASE("A request is prepared where there is no room for a trial run", "[device][plans]") {
  const TestDevice device({.memory_limit = 300'000});
  const ConvForward<Half> request = convolution<Half>(device.gpu);
  check_success(device.gpu.synchronize().get());
  CHECK(succeeds(device.gpu.prepare(request)));
  CHECK(device.gpu.statistics().plans_built == 1);
}

TEST_CASE("A trial run leaves most of the free memory to other streams", "[device][plans]") {
  constexpr std::int64_t side = 512;  // 1 MiB of floats
  Streams s({.memory_limit = 8U << 20U});
  const auto square = [&] { return s.a.zeros<float>({side, side}); };
  const Matmul<float> request{square(), square(), square()};
  CHECK(succeeds(s.a.prepare(request)));
  Gate gate(s.gpu, s.a);
  const std::uint64_t launched = s.gpu.statistics().requests_launched;
  const Future<PlanInfo> prepared = s.a.prepare(request);
  s.a.send(Fill<float>{request.y, 1});
  CHECK(eventually([&] { return s.gpu.statistics().requests_launched > launched; }));
  CHECK(succeeds(s.b.uninitialized<float>({4, side, side}).ready()));
  gate.open();
  CHECK(succeeds(prepared));
}

TEST_CASE_METHOD(Streams, "Preparing ends at once for tensors that no device could hold",
                 "[plans]") {
  cuactor::Fusion<float> fusion;
  const auto huge = [&] { return a.uninitialized<float>({std::int64_t{1} << 58}); };
  const FusionValue value = fusion.activation(fusion.input(huge()), Activation::relu);
  for (int output = 0; output < 15; ++output) {
    fusion.output(value, huge());
  }
  CHECK(a.prepare(fusion).wait_for(patience));

  const auto sequence = [&] { return a.uninitialized<float>({std::int64_t{1} << 40, 1, 1}); };
  const auto weight = a.zeros<float>({1, 1});
  CHECK(a.prepare(RnnForward<float>{RnnCell::tanh, sequence(), {{weight, weight}}, sequence()})
            .wait_for(patience));
  check_success(gpu.status());
}

TEST_CASE("Every plan option keeps a convolution's result", "[device][plans]") {
  const std::vector<double> expected = convolve<Half>({}, Backend::mock).y;
  for (const PlanOptions& options : std::vector<PlanOptions>{{.deterministic = true},
                                                             {.time_engines = true},
                                                             {.workspace_limit = 0},
                                                             {.barred = {"cuDNN"}}}) {
    const Outcome outcome = convolve<Half>(options);
    INFO(outcome.plan.route << "; " << outcome.plan.passed_over);
    CHECK(relative_error(outcome.y, expected) < tolerance(DType::f16));
    CHECK((options.workspace_limit > 0 || outcome.plan.workspace_bytes == 0));
    if (backend() == Backend::cuda && options.workspace_limit > 0 && !options.time_engines) {
      CHECK(outcome.plan.route.starts_with(options.barred.empty() ? "cuDNN" : "own kernel"));
      CHECK(holds(outcome.plan.passed_over, "cuDNN, fused: it is barred") !=
            options.barred.empty());
    }
  }
}

TEST_CASE("A float convolution rounds to TF32 only when allowed to", "[device][plans]") {
  const std::vector<double> expected = convolve<double>({}, Backend::mock).y;
  CHECK(relative_error(convolve<float>({}).y, expected) < 1e-5);
  const Outcome fast = convolve<float>({.allow_tf32 = true});
  INFO(fast.plan.route);
  const double error = relative_error(fast.y, expected);
  CHECK(error < 2e-3);
  const bool has_tf32 = TestDevice().gpu.properties().compute_capability >= 80;
  CHECK((error > 1e-5) == (backend() == Backend::cuda && has_tf32));
}

TEST_CASE("A barred engine gives way to another", "[device][plans]") {
  const Outcome first = convolve<Half>({});
  const std::string engine = first.plan.route.substr(first.plan.route.rfind(' ') + 1);
  if (backend() == Backend::cuda) {
    const Outcome second = convolve<Half>({.barred = {engine}});
    CHECK(second.plan.route.starts_with("cuDNN"));
    CHECK(!holds(second.plan.route, engine));
    CHECK(relative_error(second.y, first.y) < tolerance(DType::f16));
  }
  const TestDevice device({.plans = {.barred = {"repacked"}}});
  ConvForward<Half> mixed = convolution<Half>(device.gpu);
  mixed.y = device.gpu.zeros<Half>(mixed.y.shape());
  CHECK(!holds(device.gpu.prepare(mixed).get().value().route, "repacked"));

  Runtime runtime;
  check_error(runtime.open({.backend = backend(), .plans = {.barred = {""}}}),
              ErrorCode::invalid_argument, "plans.barred holds an empty name");
}

}  // namespace
}  // namespace cuactor::test::preparation_tests
