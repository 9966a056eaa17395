#include <cstdint>
#include <limits>
#include <vector>

#include "onnx/layers/layer_case.hpp"

namespace cuactor::test::product_operators_tests {
namespace {

using Integers = std::vector<std::int64_t>;

TEST_CASE("The usual products are one request on views", "[products]") {
  const TestDevice device;
  const HostArray x = random_floats({2, 3});
  CHECK(LayerCase{"MatMul", 9, {random_floats({4, 2, 3}), random_floats({3, 5})}}.sends_only(
      device.gpu, "Matmul"));
  for (const Dims& bias : {Dims{5}, Dims{1, 5}}) {
    const LayerCase gemm{
        "Gemm", 9, {x, random_floats({5, 3}), random_floats(bias)}, {{"transB", 1}}};
    CHECK(gemm.sends_only(device.gpu, "Matmul"));
  }
  const LayerCase scores{"Einsum",
                         12,
                         {random_floats({2, 3, 4, 5}), random_floats({2, 6, 4, 5})},
                         {{"equation", "bqhd,bkhd->bhqk"}}};
  CHECK(scores.sends_only(device.gpu, "Matmul"));
}

TEST_CASE("A product of integers is exact beyond what f64 holds", "[device][products]") {
  const TestDevice device;
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  const LayerCase product{
      "MatMul",
      13,
      {HostArray({2}, Integers{large, 1}), HostArray({2, 2}, Integers{1, 2, 3, 4})},
      {},
      {DType::i64}};
  check_layer_output(product.output(device.gpu),
                     HostArray({2}, Integers{large + 3, (2 * large) + 4}));
}

TEST_CASE("Gemm's C broadcasts, and does not count with a beta of 0", "[device][products]") {
  const TestDevice device;
  LayerCase gemm{
      "Gemm",
      11,
      {f32_array({2, 1}, {1, 2}), f32_array({1, 2}, {3, 4}), f32_array({2, 1}, {10, 20})},
      {{"alpha", 2.0}}};
  check_layer_output(gemm.output(device.gpu), f32_array({2, 2}, {16, 18, 32, 36}));
  gemm.inputs[2] = f32_array({}, {std::numeric_limits<float>::quiet_NaN()});
  gemm.attributes.set("beta", 0.0);
  check_layer_output(gemm.output(device.gpu), f32_array({2, 2}, {6, 8, 12, 16}));
}

TEST_CASE("Einsum takes diagonals, implicit outputs and many operands", "[device][products]") {
  const TestDevice device;
  const HostArray m = f32_array({2, 2}, {1, 2, 3, 4});
  const HostArray v = f32_array({2}, {1, 10});
  const auto einsum = [&](const char* equation,
                          const std::vector<std::optional<HostArray>>& inputs) {
    return LayerCase{"Einsum", 12, inputs, {{"equation", equation}}}.output(device.gpu);
  };
  check_layer_output(einsum("ii", {m}), f32_array({}, {5}));
  check_layer_output(einsum("aB", {m}), f32_array({2, 2}, {1, 3, 2, 4}));
  check_layer_output(einsum("i, j, ij ->", {v, v, m}), f32_array({}, {451}));
  check_layer_output(einsum("...i,...i->...", {m, v}), f32_array({2}, {21, 43}));
  check_layer_output(einsum("ij,j->ji", {m, f32_array({1}, {2})}), f32_array({2, 2}, {2, 6, 4, 8}));
}

TEST_CASE("Einsum rejects an equation that does not fit", "[products]") {
  const TestDevice device;
  const auto einsum = [](const char* equation) {
    return LayerCase{"Einsum", 12, {random_floats({2, 3})}, {{"equation", equation}}};
  };
  for (const char* equation : {"ij,j", "i.j", "......", "ij->k", "ij->ii", "ij->i->j"}) {
    check_error(einsum(equation).load(device.gpu), ErrorCode::invalid_argument, "equation");
  }
  check_error(einsum("ijk").try_run(device.gpu), ErrorCode::invalid_argument, "has 2 axes");
  check_error(einsum("ii").try_run(device.gpu), ErrorCode::invalid_argument, "does not match");
}

TEST_CASE("Det swaps rows, and gives 0 for a singular matrix", "[device][products]") {
  const TestDevice device;
  const LayerCase det{
      "Det", 11, {f32_array({2, 3, 3}, {0, 2, 1, 0, 1, 3, 4, 1, 1, 0, 1, 2, 0, 3, 4, 0, 5, 7})}};
  check_layer_output(det.output(device.gpu), f32_array({2}, {20, 0}));
}

}  // namespace
}  // namespace cuactor::test::product_operators_tests
