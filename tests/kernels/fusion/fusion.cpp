#include <functional>
#include <vector>

#include <cuactor/messages/ops/fusion.hpp>

#include "kernels/fusion/fusion_case.hpp"

namespace cuactor::test::fusion_tests {
namespace {

using Floats = Fusion<float>;

// cuDNN compiles each graph for about a second, so the many cases go node by node.
const Family without_cudnn{.name = "fusion", .send = send_fusion, .plans = {.barred = {"cuDNN"}}};

TEST_CASE("Fusions match PyTorch node by node", "[device][fusion]") {
  check_fixtures(without_cudnn);
}

TEST_CASE("Random fusions match the mock node by node", "[device][fusion]") {
  check_random_cases(without_cudnn, [](Draws& draws) { return draw_fusion(draws, false); });
}

TEST_CASE("Node by node, a fusion gives the very bits of separate requests", "[fusion]") {
  const TestDevice device;
  Draws draws(3);
  for (int number = 0; number < 200; ++number) {
    const OperationCase given = draw_fusion(draws, false);
    const DType dtype = draws.one_of(floating_dtypes);
    INFO(given << ", in " << to_string(dtype));
    const Arrays separate = run_case(device.gpu, {"fusion", send_nodes_separately}, given, dtype);
    for (const auto& [name, array] : run_case(device.gpu, without_cudnn, given, dtype)) {
      CHECK(array.values == separate.at(name).values);
    }
  }
}

TEST_CASE("A fusion's plan serves the same graph on other tensors", "[device][fusion]") {
  const TestDevice device({.plans = without_cudnn.plans});
  const Device& gpu = device.gpu;
  const auto builds_for = [&](float start, double factor, bool in_place, float expected) {
    const Tensor<float> x = gpu.upload<float>({4}, std::vector<float>(4, start));
    const Tensor<float> y = in_place ? x : gpu.zeros<float>({4});
    Floats f;
    const FusionValue value = f.input(x);
    f.output(f.add(f.scale(value, factor), value), y);
    const auto before = gpu.statistics().plans_built;
    check_success(gpu.send(f).get());
    CHECK(holds_only(gpu, y, expected));
    return gpu.statistics().plans_built - before;
  };
  CHECK(builds_for(1, 2, false, 3) == 1);
  CHECK(builds_for(5, 2, false, 15) == 0);
  CHECK(builds_for(5, 3, false, 20) == 1);
  CHECK(builds_for(5, 3, true, 20) == 1);
  CHECK(builds_for(2, 2, false, 6) == 0);
}

TEST_CASE("Intermediate values share the workspace, and unused nodes do not run", "[fusion]") {
  const TestDevice device;
  const Tensor<float> x = device.gpu.upload<float>({64}, std::vector<float>(64, 1));
  Floats f;
  FusionValue value = f.input(x);
  f.sum(value);
  for (int step = 0; step < 20; ++step) {
    value = f.scale(value, 2);
  }
  f.output(value, x);
  const PlanInfo plan = device.gpu.prepare(f).get().value();
  CHECK(plan.workspace_bytes == 2 * 64 * sizeof(float));
  CHECK(plan.route.find("sum") == std::string::npos);
  device.gpu.send(f);
  CHECK(holds_only(device.gpu, x, 1048576.0F));
}

TEST_CASE("A fusion tells its values' shapes, and a copy goes its own way", "[fusion]") {
  const TestDevice device;
  Floats f;
  const FusionValue x = f.input(device.gpu.zeros<float>({2, 3, 8, 8}));
  const FusionValue c =
      f.convolution(x, f.input(device.gpu.zeros<float>({5, 3, 3, 3})), {.stride = {2, 1}});
  Floats copy = f;
  const FusionValue sum = copy.sum(c, {.axes = {1}});
  const FusionValue bad = f.add(x, c);
  CHECK(f.shape(c).value() == Dims{2, 5, 3, 6});
  CHECK(copy.shape(sum).value() == Dims{2, 3, 6});
  check_error(f.shape(sum), ErrorCode::invalid_argument, "the value belongs to another fusion");
  check_error(f.shape(f.scale(bad, 2)), ErrorCode::invalid_argument, "Fusion: node 3 (add): a has");
}

TEST_CASE("A fusion with a mistake is refused, and marks its outputs", "[device][fusion]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.zeros<float>({1, 2, 3});
  const auto refused = [&](const std::function<FusionValue(Floats&, FusionValue)>& node,
                           std::string_view reason) {
    const Tensor<float> y = gpu.zeros<float>({1, 2, 3});
    Floats f;
    f.output(node(f, f.input(x)), y);
    check_error(gpu.prepare(f).get(), ErrorCode::invalid_argument, reason);
    check_error(gpu.send(f).get(), ErrorCode::invalid_argument, reason);
    check_error(gpu.download(y).get(), ErrorCode::dependency_failed, reason);
  };
  using Value = FusionValue;
  refused([](Floats& f, Value a) { return f.convolution(a, a, {.groups = 2}); },
          "Fusion: node 1 (convolution): w has 1 output channels");
  refused([](Floats& f, Value a) { return f.matmul(a, a); }, "node 1 (matmul): a has 3 columns");
  refused([](Floats& f, Value a) { return f.layer_norm(a, {.axes = 4}); },
          "(layer_norm): axes is 4");
  refused([](Floats& f, Value a) { return f.rms_norm(a, {.bias = a}); },
          "(rms_norm): bias has shape [1, 2, 3], but must be [3]");
  refused([](Floats& f, Value a) { return f.group_norm(a, {.groups = 3}); }, "groups is 3");
  refused([](Floats& f, Value a) { return f.group_norm(a, {.epsilon = -1}); }, "epsilon is -1");
  refused([](Floats& f, Value a) { return f.subtract(a, f.sum(a, {.axes = {2}})); },
          "node 2 (subtract): a has shape [1, 2, 3] and b has [1, 2]");
  refused([](Floats& f, Value a) { return f.sum(a, {.axes = {3}}); }, "node 1 (sum): axes is [3]");
  refused([](Floats& f, Value a) { return f.activation(a, Activation{99}); }, "function is 99");
  refused([](Floats& f, Value a) { return f.sum(a); },
          "node 2 (output): the tensor has shape [1, 2, 3], but the value of node 1 has []");
  refused([](Floats& f, Value a) { return f.multiply(a, {}); }, "node 1 (multiply): b is not set");
  refused([&](Floats& f, Value a) { return f.add(a, Floats().input(x)); },
          "node 1 (add): b belongs to another fusion");
  refused([](Floats& f, Value a) { return f.add(a, f.input({})); }, "node 1 is not set");
  refused(
      [&](Floats& f, Value a) {
        f.output(a, x.buffer().view({1, 2, 3}, {6, 1, 2}, 0));
        return a;
      },
      "overlaps node 0");
  refused(
      [](Floats& f, Value a) {
        for (std::size_t node = 0; node < 2 * max_fusion_nodes; ++node) {
          a = f.scale(a, 2);
        }
        return a;
      },
      "node 64 (scale): a fusion can have at most 64 nodes");

  Floats f;
  check_error(gpu.send(f).get(), ErrorCode::invalid_argument, "Fusion: it has no output");
  const Tensor<float> y = gpu.zeros<float>({1, 2, 3});
  const Value value = f.input(gpu.zeros<float>({1, 2, 3}));
  f.output(value, y);
  f.output(value, y);
  check_error(gpu.send(f).get(), ErrorCode::invalid_argument, "overlaps node 2");
  check_success(gpu.status());
}

TEST_CASE("A fusion whose intermediate values fit no device fails alone", "[device][fusion]") {
  const TestDevice device;
  const Tensor<float> one = device.gpu.zeros<float>({});
  Floats f;
  const FusionValue vast = f.input(one.buffer().view({std::int64_t{1} << 58}, {0}, 0));
  FusionValue total = f.scale(vast, 2);
  total = f.add(total, f.scale(total, 2));
  f.output(f.sum(total), device.gpu.zeros<float>({}));
  check_error(device.gpu.send(f).get(), ErrorCode::out_of_memory, "intermediate values");
  check_success(device.gpu.status());
}

}  // namespace
}  // namespace cuactor::test::fusion_tests
