#include <cstdint>
#include <vector>

#include <cuactor/messages/ops/vision/conv_transpose.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::conv_transpose_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(
      ConvTranspose<Any>{.x = call.tensor("x"),
                         .w = call.tensor("w"),
                         .y = call.tensor("y"),
                         .bias = call.tensor("bias"),
                         .padding = Padding::ends(call.dims("before"), call.dims("after")),
                         .stride = call.dims("stride"),
                         .dilation = call.dims("dilation"),
                         .output_padding = call.dims("output_padding"),
                         .groups = call.integer("groups", 1),
                         .activation = static_cast<Activation>(call.integer("activation")),
                         .activation_options = {.negative_slope = 0.25}});
}

const Family family{"conv_transpose", send};

OperationCase drawn_case(Draws& draws) {
  const std::int64_t rank = draws.between(1, 3);
  const std::int64_t groups = draws.one_of(std::array{1, 1, 2});
  const std::int64_t channels = groups * draws.one_of(std::array{1, 3, 8});
  Dims x{draws.between(1, 2), channels};
  Dims w{channels, draws.one_of(std::array{1, 2, 8})};
  Dims y{x[0], w[1] * groups};
  OperationCase given{.operation = "ConvTranspose", .scale = 4};
  const auto add = [&](const char* name, std::int64_t figure) {
    given.parameters[name].push_back(static_cast<double>(figure));
    return figure;
  };
  add("groups", groups);
  add("activation", draws.between(0, 2));
  for (std::size_t axis = 2; std::ssize(x) < rank + 2; ++axis) {
    x.push_back(draws.between(1, 5 - rank));
    w.push_back(draws.between(1, rank == 3 ? 2 : 3));
    std::int64_t size = ((x[axis] - 1) * add("stride", draws.between(1, 3))) + 1;
    size += (w[axis] - 1) * add("dilation", draws.between(1, 2));
    size += add("output_padding", draws.one_of(std::array{0, 0, 1, 3}));
    size -= add("before", draws.between(0, size / 2));
    y.push_back(size - add("after", draws.between(0, size / 2)));
  }
  given.inputs = {{"x", random_array(draws, x)}, {"w", random_array(draws, w)}};
  if (draws.between(0, 2) > 0) {
    given.inputs["bias"] = random_array(draws, {y[1]});
  }
  given.outputs["y"] = {y};
  return given;
}

TEST_CASE("A transposed convolution matches PyTorch", "[device][conv_transpose]") {
  check_fixtures(family);
}

TEST_CASE("A transposed convolution matches the mock on random cases", "[device][conv_transpose]") {
  check_random_cases(family, drawn_case, 30);
}

TEST_CASE("A transposed convolution of no channels is its bias", "[device][conv_transpose]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  ConvTranspose<float> up{.x = gpu.zeros<float>({1, 0, 2}),
                          .w = gpu.zeros<float>({0, 2, 2}),
                          .bias = gpu.upload<float>({2}, {1, 2})};
  CHECK(read(gpu, gpu.compute(up)) == std::vector<float>{1, 1, 1, 2, 2, 2});
  up.x = gpu.zeros<float>({0, 0, 2});
  CHECK(gpu.compute(up).shape() == Dims{0, 2, 3});
}

TEST_CASE("A transposed convolution is prepared and recorded", "[device][conv_transpose]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.zeros<float>({1, 4, 3, 3}, Format::channels_last);
  ConvTranspose<float> up{.x = x,
                          .w = filled<float>(gpu, {}, 1).expand({4, 8, 2, 2}),
                          .bias = filled<float>(gpu, {8}, 1),
                          .stride = {2, 2},
                          .activation = Activation::clip,
                          .activation_options = {.max = 6}};
  up.y = gpu.compute(up);
  CHECK(up.y.shape() == Dims{1, 8, 6, 6});
  CHECK(up.y.is_contiguous(Format::channels_last));
  CHECK(gpu.prepare(up).get().value().route.starts_with(backend() == Backend::mock ? "mock"
                                                                                   : "cuDNN"));
  const Graph graph = recorded(gpu, [&](const Recorder& to) { to.send(up); });
  for (const auto& [input, output] : {std::pair(1.0F, 5.0F), std::pair(2.0F, 6.0F)}) {
    gpu.send(Fill<float>{x, input});
    gpu.send(graph);
    CHECK(holds_only(gpu, up.y, output));
  }
}

TEST_CASE("A bad transposed convolution is refused with its reason", "[device][conv_transpose]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  using Up = ConvTranspose<float>;
  const Tensor<float> x = gpu.zeros<float>({1, 4, 3});
  const Tensor<float> w = gpu.zeros<float>({4, 2, 2});
  const auto refused = [&](Up request, std::string_view reason) {
    request.x = request.x.is_set() ? request.x : x;
    request.w = request.w.is_set() ? request.w : w;
    request.y = gpu.zeros<float>({1, 2, 4});
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  };
  refused({.x = x.reshape({4, 3})}, "ConvTranspose: x has shape [4, 3]");
  refused({.x = x.slice(2, 0, 0)}, "x has size 0 along axis 2");
  refused({.w = w.reshape({4, 4})}, "w has shape [4, 4], but x of shape [1, 4, 3] has 3 axes");
  refused({.w = w.reshape({2, 4, 2})}, "must be [C, K / groups, ...], and x has 4 channels");
  refused({.w = w.slice(2, 0, 0)}, "the window of w is [0]");
  refused({.bias = gpu.zeros<float>({4})}, "bias has shape [4], but must have [2]");
  refused({.padding = {-1}}, "padding is [-1], but must have 1 figure of at least 0");
  refused({.padding = {2}}, "padding of 2 and 2 leaves nothing of the 4 elements along axis 2");
  refused({.stride = {2}}, "y has shape [1, 2, 4], but must have [1, 2, 6]");
  refused({.stride = {1, 1}}, "stride is [1, 1]");
  refused({.stride = {INT64_MAX}}, "overflow axis 2 of y");
  refused({.dilation = {0}}, "dilation is [0]");
  refused({.output_padding = {-1}}, "output_padding is [-1]");
  refused({.groups = 0}, "groups is 0");
  refused({.groups = 3}, "groups is 3, but must be a positive divisor of the 4 channels of x");
  refused({.activation = static_cast<Activation>(99)}, "activation is 99");
  check_error(Up{.x = x, .w = w, .groups = 3}.output_shape(), ErrorCode::invalid_argument,
              "ConvTranspose: groups is 3");
}

}  // namespace
}  // namespace cuactor::test::conv_transpose_tests
