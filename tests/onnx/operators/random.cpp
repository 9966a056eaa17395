#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::random_operator_tests {
namespace {

using namespace math_node;

double mean_of(const Reals& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

TEST_CASE("Each random node draws numbers of its own in each run", "[device][operators]") {
  const TestDevice device;
  ModelWriter writer;
  const std::string zeros = writer.constant(array_of({1, 64}, Reals(64, 0)));
  const std::string halves = writer.constant(array_of({64}, Reals(64, 0.5)));
  for (int twin = 0; twin < 2; ++twin) {
    writer.output(writer.apply("RandomNormal", {}, {{"shape", Integers{8}}}), DType::f32);
    writer.output(writer.apply("RandomUniformLike", {zeros}), DType::f32);
    writer.output(writer.apply("Bernoulli", {halves}), DType::f32);
    writer.output(writer.apply("Multinomial", {zeros}, {{"sample_size", 16}}), DType::i32);
  }
  const Model model = loaded(device.gpu, writer);
  std::set<Reals> seen;
  for (int run = 0; run < 6; ++run) {
    const ModelOutputs outputs = model.run(std::vector<ModelInput>()).get().value();
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      CHECK(seen.insert(outputs[index].to_reals()).second);
    }
  }
}

TEST_CASE("A seed gives each load of a model the same numbers", "[device][operators]") {
  const TestDevice device;
  const auto drawn = [&](double seed) {
    const OneNode node{"RandomUniform", 20, {}, {}, {{"shape", Integers{8}}, {"seed", seed}}};
    return node.result(device.gpu).to_reals();
  };
  const Reals first = drawn(1.5);
  CHECK(drawn(1.5) == first);
  CHECK(drawn(1.25) != first);
}

TEST_CASE("Random operators follow their distributions", "[device][operators]") {
  const TestDevice device;
  const HostArray x = array_of({2000}, Reals(2000, 0.25));
  const auto drawn = [&](const char* type, Attributes attributes, DType dtype) {
    attributes.set("seed", 3.0);
    return OneNode{type, 20, {x}, {}, attributes, {dtype}}.result(device.gpu).to_reals();
  };
  const Reals uniform =
      drawn("RandomUniformLike", {{"low", 2.0}, {"high", 4.0}, {"dtype", 11}}, DType::f64);
  CHECK(std::ranges::min(uniform) >= 2);
  CHECK(std::ranges::max(uniform) < 4);
  CHECK(mean_of(uniform) == Approx(3).margin(0.06));

  const Reals normal = drawn("RandomNormalLike", {{"mean", 10.0}, {"scale", 2.0}}, DType::f32);
  CHECK(mean_of(normal) == Approx(10).margin(0.2));
  CHECK(relative_error(normal, Reals(2000, 10)) == Approx(0.2).margin(0.02));

  CHECK(mean_of(drawn("Bernoulli", {{"dtype", 9}}, DType::boolean)) == Approx(0.25).margin(0.04));
}

TEST_CASE("Multinomial draws from each row by its own odds", "[device][operators]") {
  const TestDevice device;
  const HostArray logits = array_of({2, 3}, {0, std::log(3.0), -infinity, -infinity, -infinity, 5});
  OneNode node{
      "Multinomial", 20, {logits}, {}, {{"sample_size", 1000}, {"dtype", 7}, {"seed", 3.0}},
      {DType::i64}};
  const HostArray y = node.result(device.gpu);
  REQUIRE(y.shape() == Dims{2, 1000});
  const Reals classes = y.to_reals();
  CHECK(mean_of({classes.begin(), classes.begin() + 1000}) == Approx(0.75).margin(0.06));
  CHECK(Reals(classes.begin() + 1000, classes.end()) == Reals(1000, 2));
  node.attributes.set("sample_size", -1);
  check_error(node.run(device.gpu), ErrorCode::invalid_argument, "sample_size is -1");
}

}  // namespace
}  // namespace cuactor::test::random_operator_tests
