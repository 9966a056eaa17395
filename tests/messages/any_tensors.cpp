#include <cstdint>
#include <stdexcept>
#include <tuple>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "support/fixture.hpp"
#include "support/worker.hpp"

namespace cuactor::test::any_tensors_tests {
namespace {

constexpr ErrorCode invalid = ErrorCode::invalid_argument;

TEST_CASE("An AnyTensor converts to and from a typed tensor", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const AnyTensor any = gpu.upload<std::int32_t>({2, 2}, {1, 2, 3, 4});
  CHECK(any.dtype() == DType::i32);
  CHECK(read(gpu, any.permute({1, 0}).as<std::int32_t>()) == std::vector{1, 3, 2, 4});
  check_error(gpu.download(any.as<float>()).get(), invalid, "the tensor holds i32, not f32");
  CHECK(!AnyTensor().as<Half>().is_set());
  check_error(gpu.zeros(static_cast<DType>(77), {1}).ready().get(), invalid,
              "77, which is no DType");
}

TEST_CASE("A request on AnyTensors checks their dtypes as values", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto of = [&](DType dtype, const Dims& shape = {2, 2}) { return gpu.zeros(dtype, shape); };
  const AnyTensor x = of(DType::f16);
  const AnyTensor bytes = of(DType::i8);
  check_error(gpu.send(Matmul<Any>{x, of(DType::f32), of(DType::f16)}).get(), invalid,
              "Matmul: b holds f32, but must hold f16, since a holds f16");
  check_error(gpu.send(SoftmaxForward<Any>{bytes, bytes}).get(), invalid,
              "SoftmaxForward: x holds i8, but must hold f32, f64, f16 or bf16");
  check_error(gpu.send(Matmul<Any>{x, x, of(DType::f16), of(DType::i32, {2})}).get(), invalid,
              "bias holds i32, but must hold f16");
  const AnyTensor ones = filled<std::int8_t>(gpu, {2, 2}, 1);
  CHECK(gpu.send(Matmul<Any>{ones, ones, of(DType::i8), of(DType::i32, {2})}).get().has_value());
  check_error(
      gpu.send(LayerNormForward<Any>{.x = x, .y = of(DType::f16), .mean = of(DType::f16, {2})})
          .get(),
      invalid, "mean holds f16, but must hold f32");
  CHECK(gpu.send(LayerNormForward<Any>{.x = x, .y = x, .mean = of(DType::f32, {2})})
            .get()
            .has_value());
  check_error(gpu.send(Copy<Any>{x, of(DType::bf16)}).get(), invalid, "destination holds bf16");

  Fusion<Any> fusion;
  const FusionValue first = fusion.input(x);
  fusion.output(fusion.add(first, fusion.input(of(DType::f32))), of(DType::f16));
  check_error(gpu.send(fusion).get(), invalid, "holds f32, but must hold f16");
}

TEST_CASE("An AnyTensor cannot stand in for one of another dtype", "[device][any]") {
  TestDevice device;
  const Device& gpu = device.gpu;
  const AnyTensor x = filled<float>(gpu, {4}, 1);
  const AnyTensor y = gpu.zeros(DType::f32, {4});
  const AnyTensor bytes = gpu.zeros(DType::u8, {4});
  const auto body = [&](const Recorder& to) { to.send(Copy<Any>{x, y}); };
  const Graph graph = gpu.record_graph(body).get().value();
  check_error(gpu.send(graph.rebind(y, bytes)).get(), invalid,
              "the recorded tensor holds f32, but its replacement holds u8");
  gpu.send(graph.rebind(x, AnyTensor(filled<float>(gpu, {4}, 2))));
  CHECK(holds_only(gpu, y.as<float>(), 2.0F));

  const Device other = device.runtime.open({.backend = Backend::mock}).value();
  check_error(copy_between(gpu, x, gpu, bytes).get(), invalid, "destination holds u8");
  check_error(copy_between(gpu, x, other, other.zeros(DType::u8, {4})).get(), invalid,
              "source holds f32, but destination holds u8");
}

/// Writes 1 to the first byte, if the tensor has the dtype that was expected.
struct ExpectDType {
  static constexpr const char* name = "ExpectDType";
  AnyTensor y{};
  DType expected = DType::f32;

  auto members() { return std::tie(y, expected); }
  void describe(Description& description) const { description.updates("y", y); }
  void run_on_mock(MockLaunch& launch) const {
    auto* first = static_cast<std::uint8_t*>(launch.output(y));
    launch.enqueue([first, agrees = y.dtype() == expected] { *first = agrees ? 1 : 0; });
  }
};

[[maybe_unused]] const auto& registered = worker_registry().add_request<ExpectDType>();

TEST_CASE("An AnyTensor of a custom request keeps its dtype in a worker", "[any]") {
  Runtime runtime;
  const Device gpu = runtime.open(isolated()).value();
  const Tensor<std::int64_t> y = gpu.zeros<std::int64_t>({1});
  gpu.send(ExpectDType{y, DType::i64});
  CHECK(holds_only(gpu, y, std::int64_t{1}));
}

TEST_CASE("A kernel's dispatch takes no other dtype for f32", "[any]") {
  const auto size = []<class T>() { return sizeof(T); };
  CHECK(detail::visit_floating(DType::f32, size) == 4);
  CHECK_THROWS_AS(detail::visit_floating(DType::i32, size), std::logic_error);
  CHECK_THROWS_AS(detail::visit_element(static_cast<DType>(77), size), std::logic_error);
}

TEST_CASE("Fill takes a number for an AnyTensor, and keeps integers exact", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t odd = (std::int64_t{1} << 60) + 1;
  const AnyTensor integers = gpu.uninitialized(DType::i64, {3});
  const AnyTensor halves = gpu.uninitialized(DType::f16, {3});
  gpu.send(Fill<Any>{integers, odd});
  gpu.send(Fill<Any>{halves, 2});
  CHECK(holds_only(gpu, integers.as<std::int64_t>(), odd));
  CHECK(holds_only(gpu, halves.as<Half>(), Half(2)));
}

TEST_CASE("Boolean tensors cast to and from numbers", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<Boolean> truth =
      gpu.compute(Cast<float, Boolean>{gpu.upload<float>({4}, {0, -0.25F, 256, -0.0F})});
  CHECK(read(gpu, truth) == std::vector<Boolean>{false, true, true, false});
  CHECK(read(gpu, gpu.compute(Cast<Boolean, double>{truth})) == std::vector{0.0, 1.0, 1.0, 0.0});
}

TEST_CASE("select drops an axis without a copy", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<std::int32_t> x = gpu.upload<std::int32_t>({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(x.select(0, 1).shape() == Dims{3});
  CHECK(read(gpu, x.select(-1, 2)) == std::vector{3, 6});
  CHECK(read(gpu, x.select(0, 1).select(0, 1)) == std::vector{5});
  check_error(x.select(0, 2).ready().get(), invalid,
              "index 2 is not within axis 0 of shape [2, 3]");
  check_error(x.select(2, 0).ready().get(), invalid, "has no axis 2");
}

TEST_CASE("expand broadcasts without a copy", "[device][any]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<std::int32_t> column = gpu.upload<std::int32_t>({3, 1}, {1, 2, 3}).slice(0, 1, 3);
  CHECK(read(gpu, column.expand({2, 2, 2})) == std::vector{2, 2, 3, 3, 2, 2, 3, 3});
  CHECK(column.expand({2, 0}).size() == 0);
  check_error(column.expand({3, 2}).ready().get(), invalid, "[2, 1] does not broadcast to [3, 2]");
  check_error(column.expand({2}).ready().get(), invalid, "does not broadcast");
  check_error(column.expand({2, -1}).ready().get(), invalid);
}

}  // namespace
}  // namespace cuactor::test::any_tensors_tests
