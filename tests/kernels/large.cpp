// Tensors past 2^31 elements. Each case takes 4 GiB on a GPU. The mock runs them scaled down.

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/dropout.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/lrn.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/pooling.hpp>
#include <cuactor/messages/ops/softmax.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::large_tests {
namespace {

struct Large : TestDevice {
  static constexpr std::int64_t tail_size = 64;
  std::int64_t size = (std::int64_t{1} << (backend() == Backend::cuda ? 31 : 12)) + tail_size;
  Tensor<Half> whole = gpu.zeros<Half>({size});
  Tensor<Half> tail = whole.slice(0, size - tail_size, size);

  /// A tensor that is `value` throughout, and takes one element.
  [[nodiscard]] Tensor<Half> constant(const Dims& shape, float value) const {
    return gpu.upload<Half>({1}, {Half(value)})
        .buffer()
        .view(shape, Dims::filled(shape.size(), 0), 0);
  }
};

TEST_CASE("A walk finds elements past 2^32", "[large]") {
  const auto rows = detail::Layout::packed({100000, 70000});
  const detail::Layout columns{rows.shape, {1, 100000}};
  const auto at = detail::OffsetCalculator<2>({&rows, &columns}).at((99998LL * 70000) + 69997);
  CHECK(at[0] == (99998LL * 70000) + 69997);
  CHECK(at[1] == (69997LL * 100000) + 99998);
}

TEST_CASE_METHOD(Large, "Operations write the end of a large tensor", "[device][large]") {
  gpu.send(Fill<Half>{whole, Half(1)});
  CHECK(holds_only(gpu, tail, Half(1)));

  gpu.send(Copy<Half>{constant({size}, 2), whole});
  CHECK(holds_only(gpu, tail, Half(2)));

  gpu.send(SoftmaxForward<Half>{whole.reshape({-1, 4}), whole.reshape({-1, 4})});
  CHECK(holds_only(gpu, tail, Half(0.25F)));

  gpu.send(PoolForward<Half>{
      .x = constant({2, 1, size / 2}, 3), .y = whole.reshape({2, 1, -1}), .window = {1}});
  CHECK(holds_only(gpu, tail, Half(3)));

  gpu.send(
      Matmul<Half>{constant({size / 64, 8}, 1), constant({8, 64}, 2), whole.reshape({-1, 64})});
  CHECK(holds_only(gpu, tail, Half(16)));

  gpu.send(ActivationForward<Half>{whole, whole, Activation::relu, 0.5});
  CHECK(holds_only(gpu, tail, Half(8)));

  gpu.send(Add<Half>{whole.reshape({-1, 4}), constant({4}, 1), whole.reshape({-1, 4})});
  CHECK(holds_only(gpu, tail, Half(9)));

  gpu.send(PoolBackward<Half>{.dy = constant({1, 1, size / 2}, 10),
                              .dx = whole.reshape({1, 1, -1}),
                              .mode = PoolMode::average,
                              .window = {2}});
  CHECK(holds_only(gpu, tail, Half(5)));

  gpu.send(LrnForward<Half>{.x = constant({1, 2, size / 2}, 2),
                            .y = whole.reshape({1, 2, -1}),
                            .size = 3,
                            .coefficient = 3,
                            .exponent = 1,
                            .k = 8});
  CHECK(holds_only(gpu, tail, Half(0.125F)));

  gpu.send(DropoutForward<Half>{.x = whole, .y = whole, .probability = 1});
  CHECK(holds_only(gpu, tail, Half(0)));
}

TEST_CASE_METHOD(Large, "Operations read across a large stride", "[device][large]") {
  gpu.send(Fill<Half>{tail, Half(50)});
  const Tensor<Half> ends = whole.buffer().view({1, 2, 8}, {0, size - 8, 1}, 0);
  const Tensor<Half> y = gpu.zeros<Half>({1, 2, 8});

  gpu.send(SoftmaxForward<Half>{ends, y, 1});
  CHECK(holds_only(gpu, y.slice(1, 1, 2), Half(1)));

  const Tensor<Half> column = y.slice(1, 0, 1).permute({0, 2, 1});
  gpu.send(PoolForward<Half>{ends.permute({0, 2, 1}), column, PoolMode::average, {2}});
  CHECK(holds_only(gpu, column, Half(25)));

  gpu.send(Matmul<Half>{constant({2, 2}, 2), ends, y});
  CHECK(holds_only(gpu, y, Half(100)));

  const Tensor<Half> sum = gpu.zeros<Half>({});
  gpu.send(ReduceSum<Half>{whole, sum});
  CHECK(holds_only(gpu, sum, Half(50 * tail_size)));
}

}  // namespace
}  // namespace cuactor::test::large_tests
