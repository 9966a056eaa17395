#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include <cuactor/messages/ops/dropout.hpp>
#include <cuactor/messages/ops/rnn.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::rnn_requests_tests {
namespace {

/// Three layers of ReLU that pass their input on, so that y shows the masks.
RnnForward<float> pass_through(const Sender& gpu, const Dims& shape) {
  const std::int64_t hidden = shape[2];
  const Tensor<float> identity = gpu.zeros<float>({hidden, hidden});
  gpu.send(Fill<float>{identity.buffer().view({hidden}, {hidden + 1}, 0), 1});
  RnnForward<float> request{.cell = RnnCell::relu,
                            .x = gpu.uninitialized<float>(shape),
                            .y = gpu.uninitialized<float>(shape)};
  gpu.send(Fill<float>{request.x, 1});
  request.weights.assign(3, {identity, gpu.zeros<float>({hidden, hidden})});
  return request;
}

TEST_CASE("An RNN's dropout has DropoutForward's mask in both passes", "[device][rnn]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t count = 20 * 25 * 21;
  RnnForward<float> forward = pass_through(gpu, {20, 25, 21});
  forward.dropout = 0.5;
  forward.seed = ~std::uint64_t{10};
  forward.saved = gpu.uninitialized<std::uint8_t>(forward.saved_shape().value());
  const Tensor<float> dx = gpu.uninitialized<float>(forward.x.shape());
  const Tensor<float> masks = gpu.uninitialized<float>({2, count});
  std::vector<double> earlier;
  for (const std::uint64_t offset : {std::uint64_t{0}, std::uint64_t{1} << 63U}) {
    forward.offset = offset;
    check_success(gpu.send(forward).get());
    const std::vector<double> y = converted<double>(read(gpu, forward.y));
    // A quarter passes both masks. The deviation of that count is 44.
    CHECK(std::abs(std::ranges::count(y, 4) - (count / 4)) < 200);
    CHECK(y != std::exchange(earlier, y));

    gpu.send(Fill<float>{masks, 1});
    gpu.send(DropoutForward<float>{.x = masks, .y = masks, .seed = forward.seed, .offset = offset});
    const std::vector<float> factors = read(gpu, masks);
    std::vector<double> expected(count);
    std::transform(factors.begin(), factors.begin() + count, factors.begin() + count,
                   expected.begin(), std::multiplies{});
    check_elements(y, expected, DType::f32, 0);

    gpu.send(RnnBackward<float>{.cell = forward.cell,
                                .x = forward.x,
                                .weights = forward.weights,
                                .saved = forward.saved,
                                .dy = forward.x,
                                .dx = dx,
                                .dropout = 0.5,
                                .seed = forward.seed,
                                .offset = offset});
    check_elements(converted<double>(read(gpu, dx)), expected, DType::f32, 0);
  }
}

TEST_CASE("New lengths, seeds and offsets build no new RNN plan", "[device][rnn]") {
  const TestDevice device;
  RnnForward<float> request = pass_through(device.gpu, {5, 2, 16});
  request.dropout = 0.5;
  request.lengths = device.gpu.zeros<std::int32_t>({2});
  const PlanInfo plan = device.gpu.prepare(request).get().value();
  CAPTURE(plan.route, plan.passed_over);
  CHECK(plan.route.starts_with(backend() == Backend::cuda ? "own cell kernels; cuBLASLt"
                                                          : "own cell kernels; mock"));
  CHECK(plan.route.find("own kernel") == std::string::npos);
  CHECK(plan.route.find("repack") == std::string::npos);
  for (std::int32_t round = 0; round < 6; ++round) {
    device.gpu.send(Fill<std::int32_t>{request.lengths, round});
    request.seed = request.offset = static_cast<std::uint64_t>(round);
    check_success(device.gpu.send(request).get());
  }
  CHECK(device.gpu.statistics().plans_built == 1);
}

TEST_CASE("A bad RNN is refused with its reason", "[device][rnn]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto bytes = [&](std::int64_t size) { return device.gpu.zeros<std::uint8_t>({size}); };
  RnnForward<float> good{RnnCell::gru, zeros({5, 2, 3}), {{zeros({12, 3}), zeros({12, 4})}}};
  CHECK(good.output_shape().value() == Dims{5, 2, 4});
  CHECK(good.state_shape().value() == Dims{1, 2, 4});
  const std::int64_t size = good.saved_shape().value()[0];
  good.y = zeros({5, 2, 4});
  const RnnBackward<float> good_backward{good.cell,   good.x,           good.weights,
                                         bytes(size), zeros({5, 2, 4}), zeros({5, 2, 3})};

  RnnForward<float> forward = good;
  RnnBackward<float> backward = good_backward;
  const auto refused = [&](std::string_view reason) {
    check_error(reason.starts_with("RnnBackward")
                    ? device.gpu.send(std::exchange(backward, good_backward)).get()
                    : device.gpu.send(std::exchange(forward, good)).get(),
                ErrorCode::invalid_argument, reason);
  };
  forward.cell = static_cast<RnnCell>(5);
  refused("RnnForward: cell is 5");
  backward.cell = RnnCell::gru_reset_before;
  refused("RnnBackward: cell is gru_reset_before, which has only a forward pass");
  forward.cell = RnnCell::lstm;
  refused("weights[0].weight_hh has shape [12, 4], but must be [4 * hidden, hidden]");
  forward.weights.clear();
  check_error(forward.output_shape(), ErrorCode::invalid_argument, "RnnForward: weights is empty");
  refused("weights is empty");
  forward.bidirectional = true;
  refused("weights has size 1, but a bidirectional network needs two");
  forward.weights.push_back(good.weights[0]);
  refused("weights[1].weight_ih has shape [12, 3], but must be [12, 4]");
  forward.weights.push_back({zeros({12, 4})});
  refused("weights[1].weight_hh is not set");
  forward.weights[0].bias_hh = zeros({4});
  refused("weights[0].bias_hh has shape [4], but must be [12]");
  forward.x = zeros({5, 3});
  refused("x has shape [5, 3], but must be [steps, batch, input]");
  forward.x = good.x.buffer().view({1 << 28, 1 << 28, 3}, {0, 0, 1}, 0);
  check_error(forward.saved_shape(), ErrorCode::invalid_argument, "overflows");
  refused("overflows");
  forward.y = zeros({2, 5, 4});
  refused("y has shape [2, 5, 4], but must be [5, 2, 4]");
  forward.lengths = device.gpu.zeros<std::int32_t>({5});
  refused("lengths has shape [5], but must be [2]");
  forward.h0 = zeros({2, 4});
  refused("h0 has shape [2, 4], but must be [1, 2, 4]");
  forward.cn = zeros({1, 2, 4});
  refused("cn is set, but only an LSTM has a cell state");
  forward.hn = good.y.slice(0, 4, 5);
  refused("overlaps hn");
  forward.dropout = std::nan("");
  refused("dropout is nan");
  forward.saved = bytes(7);
  refused("saved has shape [7]");
  forward.saved = bytes(size + 8).slice(0, 8, size + 8);
  refused("saved has strides [1] and offset 8");
  backward.saved = {};
  refused("RnnBackward: saved is not set");
  backward.dx = {};
  refused("RnnBackward: none of dx, dh0, dc0 and dweights is set");
  backward.dx = zeros({5, 2, 4});
  refused("RnnBackward: dx has shape [5, 2, 4], but x has [5, 2, 3]");
  backward.dhn = zeros({2});
  refused("RnnBackward: dhn has shape [2]");
  backward.dweights.resize(2);
  refused("RnnBackward: dweights has size 2");
  backward.dweights = {{zeros({3, 12})}};
  refused("RnnBackward: dweights[0].weight_ih has shape [3, 12], but must be [12, 3]");
  backward.dweights = good.weights;
  refused("RnnBackward: a weight_ih of dweights (shape [12, 3]");
}

}  // namespace
}  // namespace cuactor::test::rnn_requests_tests
