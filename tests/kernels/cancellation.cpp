// Results near zero keep their digits, though the textbook formula would take them from numbers
// near 1. Each is compared relative to its own size.

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/softmax.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::cancellation_tests {
namespace {

/// Not f16, which cannot hold such small numbers.
constexpr std::array wide_dtypes{DType::f64, DType::f32, DType::bf16};

/// Eight equal rows. Their placement and length choose the GPU's route.
struct EqualRows : TestDevice {
  static constexpr std::int64_t count = 8;

  static std::vector<double> repeated(const std::vector<double>& row) {
    std::vector<double> all;
    for (std::int64_t number = 0; number < count; ++number) {
      all.insert(all.end(), row.begin(), row.end());
    }
    return all;
  }
  [[nodiscard]] Operand operand(DType dtype, Placement placement,
                                const std::vector<double>& row) const {
    return make_operand(gpu, dtype, layout_of({count, std::ssize(row)}, placement), repeated(row));
  }
};

TEST_CASE_METHOD(EqualRows, "Log softmax keeps the digits of an element that dominates its row",
                 "[device][softmax]") {
  const std::size_t length = GENERATE(3, 8, 1024);
  const std::size_t ties = GENERATE(1, 2);
  const auto placement = GENERATE(Placement::row_major, Placement::transposed, Placement::strided);
  CAPTURE(length, ties, placement);
  const double log_sum = std::log1p(static_cast<double>(ties - 1) +
                                    (static_cast<double>(length - ties) * std::exp(-40.0)));
  std::vector<double> x(length, -35);
  std::vector<double> y(length, -40 - log_sum);
  for (std::size_t tie = 0; tie < ties; ++tie) {
    const std::size_t place = (length - 1) * (1 - tie);
    x[place] = 5;
    y[place] = -log_sum;
  }
  for (const DType dtype : wide_dtypes) {
    const Operand values = operand(dtype, placement, x);
    detail::visit_floating(dtype, [&]<class T>() {
      gpu.send(SoftmaxForward<T>{.x = values.as<T>(), .y = values.as<T>(), .log = true});
    });
    check_elements(read(gpu, values), repeated(y), dtype, 0);
  }
}

TEST_CASE("Log softmax keeps them in a row too long for registers", "[device][softmax]") {
  const TestDevice device;
  std::vector<float> values(1 << 17, -40);
  values[77777] = 0;
  const Tensor<float> x = device.gpu.upload({std::ssize(values)}, values);
  device.gpu.send(SoftmaxForward<float>{.x = x, .y = x, .log = true});
  check_elements({read(device.gpu, x)[77777]}, {-((1 << 17) - 1) * std::exp(-40.0)}, DType::f32, 0);
}

TEST_CASE_METHOD(EqualRows, "The gradient of a confident cross-entropy is tiny, but not zero",
                 "[device][softmax]") {
  const std::size_t length = GENERATE(3, 1024);
  const auto placement = GENERATE(Placement::row_major, Placement::transposed);
  CAPTURE(length, placement);
  const double others = static_cast<double>(length - 1) * std::exp(-40.0);
  std::vector<double> y(length, -40);
  std::vector<double> dy(length, 0);
  std::vector<double> dx(length, std::exp(-40.0));
  y[1] = dx[1] = -others;
  dy[1] = -1;
  for (const DType dtype : wide_dtypes) {
    const Operand outputs = operand(dtype, placement, y);
    const Operand gradient = operand(dtype, placement, dy);
    detail::visit_floating(dtype, [&]<class T>() {
      gpu.send(SoftmaxBackward<T>{outputs.as<T>(), gradient.as<T>(), gradient.as<T>(), -1, true});
    });
    check_elements(read(gpu, gradient), repeated(dx), dtype, 0);
  }
}

TEST_CASE("Activations and their gradients keep their digits in the tails",
          "[device][activation]") {
  struct Point {
    Activation activation;
    double x;
    double y;
    double slope;
  };
  // From mpmath, with 60 digits.
  const std::vector<Point> points{
      {Activation::sigmoid, 40, 1.0, 4.248354255291589e-18},
      {Activation::sigmoid, -40, 4.248354255291589e-18, 4.248354255291589e-18},
      {Activation::tanh, 20, 1.0, 1.699341702116636e-17},
      {Activation::tanh, -20, -1.0, 1.699341702116636e-17},
      {Activation::gelu, -9, -1.015729565358457e-18, -9.138937373906639e-18},
      {Activation::approximate_gelu, -7, -2.315442262072549e-15, -2.765117350706602e-14},
      {Activation::swish, -40, -1.699341702116636e-16, -1.65685815956372e-16},
      {Activation::elu, -1e-20, -1.0e-20, 1.0},
      {Activation::softplus, -40, 4.248354255291589e-18, 4.248354255291589e-18},
  };
  const TestDevice device;
  const Device& gpu = device.gpu;
  for (const Point& point : points) {
    for (const DType dtype : {DType::f64, DType::f32}) {
      CAPTURE(static_cast<int>(point.activation), point.x);
      const detail::Layout one = detail::Layout::packed({1});
      const Operand x = make_operand(gpu, dtype, one, {point.x});
      const Operand y = make_operand(gpu, dtype, one, {0});
      const Operand slope = make_operand(gpu, dtype, one, {1});
      detail::visit_floating(dtype, [&]<class T>() {
        gpu.send(ActivationForward<T>{x.as<T>(), y.as<T>(), point.activation});
        gpu.send(ActivationBackward<T>{x.as<T>(), slope.as<T>(), slope.as<T>(), point.activation});
      });
      check_elements(read(gpu, y), {point.y}, dtype, 0);
      check_elements(read(gpu, slope), {point.slope}, dtype, 0);
    }
  }
}

}  // namespace
}  // namespace cuactor::test::cancellation_tests
