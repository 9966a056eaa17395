#include <cmath>

#include <cuactor/messages/ops/batch_norm.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/group_norm.hpp>
#include <cuactor/messages/ops/layer_norm.hpp>
#include <cuactor/messages/ops/pooling.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::norm_limits_tests {
namespace {

TEST_CASE("Norms reach the end of a tensor past 2^31 elements", "[device][norm][large]") {
  // It takes 4 GiB on a GPU. The mock runs it scaled down.
  const TestDevice device;
  const Device& gpu = device.gpu;
  const std::int64_t size = (std::int64_t{1} << (backend() == Backend::cuda ? 31 : 12)) + 64;
  const Tensor<Half> whole = gpu.uninitialized<Half>({size});
  const Tensor<Half> tail = whole.slice(0, size - 32, size);
  // The tail is all that is not zero, and makes up one in `ratio` of the elements of its sets.
  const auto check_tail = [&](auto request, const Dims& shape, std::int64_t ratio) {
    CAPTURE(shape);
    gpu.send(Fill<Half>{whole, Half(0)});
    gpu.send(Fill<Half>{tail, Half(4096)});
    request.x = request.y = whole.reshape(shape);
    check_success(gpu.send(request).get());
    check_elements(converted<double>(read(gpu, tail)),
                   std::vector<double>(32, std::sqrt(static_cast<double>(ratio - 1))), DType::f16);
  };
  check_tail(LayerNormForward<Half>{}, {-1, 64}, 2);
  check_tail(InstanceNormForward<Half>{}, {1, 2, -1}, size / 64);
  check_tail(BatchNormTraining<Half>{}, {-1, 32}, size / 32);
}

TEST_CASE("An empty batch passes through a convolution, batch norm and pool", "[device][norm]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  ConvForward<float> conv{.x = gpu.zeros<float>({0, 3, 32, 32}),
                          .w = gpu.zeros<float>({8, 3, 3, 3}),
                          .padding = {1, 1}};
  conv.y = gpu.uninitialized<float>(conv.output_shape().value());
  BatchNormInference<float> norm{conv.y, conv.y, gpu.zeros<float>({8}), gpu.zeros<float>({8})};
  PoolForward<float> pool{.x = norm.y, .window = {2, 2}};
  pool.y = gpu.uninitialized<float>(pool.output_shape().value());
  check_success(gpu.send(conv).get());
  check_success(gpu.send(norm).get());
  check_success(gpu.send(pool).get());
  CHECK(conv.y.shape() == Dims{0, 8, 32, 32});
  CHECK(pool.y.shape() == Dims{0, 8, 16, 16});
  CHECK(read(gpu, pool.y).empty());

  norm.running_mean = gpu.zeros<float>({3});
  check_error(gpu.send(norm).get(), ErrorCode::invalid_argument,
              "running_mean has shape [3], but must be [8] for x of shape [0, 8, 32, 32]");
}

TEST_CASE("A norm gives the shape of its statistics", "[device][norm]") {
  const TestDevice device;
  const Tensor<float> x = device.gpu.zeros<float>({2, 6, 4, 5});
  CHECK(LayerNormForward<float>{.x = x}.statistics_shape().value() == Dims{2, 6, 4});
  CHECK(RmsNormForward<float>{.x = x, .axes = 4}.statistics_shape().value().empty());
  CHECK(GroupNormForward<float>{.x = x, .groups = 3}.statistics_shape().value() == Dims{2, 3});
  CHECK(InstanceNormForward<float>{.x = x}.statistics_shape().value() == Dims{2, 6});
  CHECK(BatchNormTraining<float>{.x = x}.statistics_shape().value() == Dims{6});
  check_error(LayerNormForward<float>{}.statistics_shape(), ErrorCode::invalid_argument,
              "LayerNormForward: x is not set");
}

TEST_CASE("A bad norm is refused with its reason", "[device][norm]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  using Layer = LayerNormForward<float>;
  using Group = GroupNormForward<float>;
  using Batch = BatchNormTraining<float>;
  const Tensor<float> x = zeros({4, 4});
  const Tensor<float> y = zeros({4, 4});
  const Tensor<float> row = zeros({4});
  refuses(Layer{.x = x, .y = y, .axes = 0}, "axes is 0, but must be from 1 to the rank of x");
  refuses(Layer{.x = x, .y = y, .axes = 3}, "axes is 3");
  refuses(Layer{.x = x, .y = y, .epsilon = -1}, "epsilon is -1");
  refuses(Layer{.x = x, .y = y, .epsilon = std::nan("")}, "epsilon is nan");
  refuses(Layer{.x = x, .y = y, .sum = x}, "sum is set, but residual is not");
  refuses(Layer{.x = x, .y = y, .residual = x, .sum = y}, "overlaps sum");
  refuses(Layer{.x = x, .y = x.permute({1, 0})}, "overlaps x");
  refuses(Layer{.x = x, .y = y, .mean = row, .inverse_deviation = row}, "overlaps");
  refuses(Group{.x = x, .y = y, .groups = 3},
          "groups is 3, but must be a positive divisor of the 4");
  refuses(Group{.x = x, .y = y, .groups = 0}, "groups is 0");
  refuses(Group{row, row}, "x has shape [4], but must be [N, C, ...]");
  refuses(InstanceNormForward<float>{x, y}, "must have a spatial axis");
  refuses(InstanceNormForward<float>{zeros({2, 3, 1}), zeros({2, 3, 1})}, "just one value");
  refuses(Batch{zeros({1, 3}), zeros({1, 3})}, "just one value for each variance");
  refuses(Batch{.x = x, .y = y, .momentum = 1.5}, "momentum is 1.5, but must be from 0 to 1");
  refuses(BatchNormInference<float>{x, y, row}, "running_variance is not set");
  refuses(LayerNormBackward<float>{x, y, y}, "mean is not set");
}

}  // namespace
}  // namespace cuactor::test::norm_limits_tests
