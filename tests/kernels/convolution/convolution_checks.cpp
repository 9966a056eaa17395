#include <cstdint>
#include <limits>
#include <string>

#include <cuactor/messages/ops/convolution.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::convolution_checks_tests {
namespace {

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

ConvForward<float> valid_request(const Device& gpu) {
  return {.x = gpu.zeros<float>({2, 4, 8, 8}),
          .w = gpu.zeros<float>({6, 4, 3, 3}),
          .y = gpu.zeros<float>({2, 6, 6, 6})};
}

TEST_CASE("output_shape gives y's shape without a y", "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  ConvForward<float> request{.x = gpu.zeros<float>({2, 4, 10, 11}),
                             .w = gpu.zeros<float>({6, 4, 3, 2})};
  CHECK(request.output_shape().value() == Dims{2, 6, 8, 10});
  request.padding = Padding::ends({1, 0}, {2, 3});
  request.stride = {2, 3};
  request.dilation = {2, 1};
  CHECK(request.output_shape().value() == Dims{2, 6, 5, 5});
  request.x = gpu.zeros<float>({0, 4, 10, 11});
  CHECK(request.output_shape().value() == Dims{0, 6, 5, 5});

  request.w = request.w.slice(0, 0, 7);
  check_error(request.output_shape(), ErrorCode::invalid_argument,
              "ConvForward: w is not a valid tensor: Tensor::slice");
  request.x = {};
  check_error(request.output_shape(), ErrorCode::invalid_argument, "ConvForward: x is not set");
}

TEST_CASE("x, w and parameters that do not fit are refused alike by send and output_shape",
          "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  ConvForward<float> request = valid_request(gpu);
  const auto refused = [&](const std::string& text) {
    check_error(request.output_shape(), ErrorCode::invalid_argument, "ConvForward: " + text);
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, "ConvForward: " + text);
    request = valid_request(gpu);
  };

  request.x = gpu.zeros<float>({2, 3, 8, 8});
  refused("w has 4 input channels, but x has 3 (groups = 1)");
  request.x = gpu.zeros<float>({0, 3, 8, 8});
  request.y = gpu.zeros<float>({0, 6, 6, 6});
  refused("w has 4 input channels, but x has 3 (groups = 1)");
  request.groups = 2;
  refused("w has 4 input channels, but x has 2 per group (groups = 2)");
  request.groups = 0;
  refused("groups is 0, but must be at least 1");
  request.groups = 3;
  refused("x has 4 channels, which do not divide into 3 groups");
  request.groups = 4;
  refused("w has 6 output channels, which do not divide into 4 groups");

  request.x = gpu.zeros<float>({2, 4});
  refused("x has shape [2, 4], but must be [N, C, ...] with 1 to 3 spatial axes");
  request.x = gpu.zeros<float>({2, 4, 3, 3, 3, 3});
  refused("x has shape [2, 4, 3, 3, 3, 3], but");
  request.w = gpu.zeros<float>({6});
  refused("w has shape [6], but must have 4 axes");
  request.w = gpu.zeros<float>({6, 4, 0, 3});
  refused("the window of w is [0, 3], but each figure must be at least 1");

  request.padding = {1};
  refused("padding is [1], but x has 2 spatial axes");
  request.padding = Padding::ends({1, 1}, {});
  refused("padding is [], but x has 2 spatial axes");
  request.padding = Padding::ends({0, 0}, {0, -1});
  refused("padding is [0, -1], but each figure must be at least 0");
  request.stride = {1, 0};
  refused("stride is [1, 0], but each figure must be at least 1");
  request.dilation = {1, 1, 1};
  refused("dilation is [1, 1, 1], but x has 2 spatial axes");
  request.dilation = {1, 4};
  refused("the window of w is [3, 3] and spans 9 along axis 3, but x has only 8 there");

  request.padding = {largest / 2, 0};
  refused("padding of 4611686018427387903 and 4611686018427387903 overflows axis 2 of x");
  request.dilation = {largest, 1};
  refused("the window of w is [3, 3], which overflows with dilation");
  request.padding = {largest / 4, largest / 4};
  refused("y would have shape [2, 6, ");

  CHECK(gpu.send(request).get().has_value());
}

TEST_CASE("a convolution refuses a y, bias, residual or activation that does not fit",
          "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refused = [&](auto field, const auto& value, std::string_view text) {
    ConvForward<float> request = valid_request(gpu);
    request.*field = value;
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  using Conv = ConvForward<float>;
  refused(&Conv::y, gpu.zeros<float>({2, 6, 8, 8}),
          "ConvForward: y has shape [2, 6, 8, 8], but x of shape [2, 4, 8, 8] and w of shape "
          "[6, 4, 3, 3] give [2, 6, 6, 6]");
  refused(&Conv::y, Tensor<float>(), "ConvForward: y ");
  refused(&Conv::bias, gpu.zeros<float>({1, 6}),
          "ConvForward: bias has shape [1, 6], but w has 6 output channels");
  refused(&Conv::residual, gpu.zeros<float>({1, 6, 6, 6}),
          "ConvForward: residual has shape [1, 6, 6, 6], but y has [2, 6, 6, 6]");
  refused(&Conv::activation, static_cast<Activation>(99), "ConvForward: activation is 99");
  Conv dividing = valid_request(gpu);
  dividing.activation = Activation::celu;
  dividing.activation_options.elu_alpha = 0;
  check_error(gpu.send(dividing).get(), ErrorCode::invalid_argument,
              "ConvForward: activation_options.elu_alpha is 0");
}

TEST_CASE("a convolution's y may overlap no input but a residual that is y itself",
          "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> w = gpu.zeros<float>({4, 4, 1, 1});
  const auto fresh = [&] { return gpu.zeros<float>({1, 4, 5, 5}); };
  Tensor<float> y = fresh();
  check_error(gpu.send(ConvForward<float>{.x = y, .w = w, .y = y}).get(),
              ErrorCode::invalid_argument, "overlap");
  y = fresh();
  check_error(gpu.send(ConvForward<float>{
                           .x = fresh(), .w = w, .y = y, .residual = y.permute({0, 1, 3, 2})})
                  .get(),
              ErrorCode::invalid_argument, "overlap");
}

}  // namespace
}  // namespace cuactor::test::convolution_checks_tests
