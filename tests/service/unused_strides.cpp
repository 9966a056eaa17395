// Strides along which no step is taken: on an axis of size one, or in a tensor without elements.

#include <array>
#include <cstdint>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/service/dlpack_abi.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::unused_strides_tests {
namespace {

using Floats = std::vector<float>;

constexpr std::array<std::int64_t, 7> any_strides{
    INT64_MIN, -1, 0, INT32_MAX, std::int64_t{1} << 40, (std::int64_t{1} << 62) - 1, INT64_MAX};

/// `column` has shape [3, 1], and holds 1, 2 and 3.
void check_column(const Device& gpu, const Tensor<float>& column) {
  CHECK(read(gpu, column.reshape({1, 3, 1}).slice(1, 0, 3, 2)) == Floats{1, 3});
  const Tensor<float> square = gpu.zeros<float>({1, 1});
  gpu.send(Matmul<float>{.a = column.permute({1, 0}), .b = column, .y = square});
  CHECK(read(gpu, square) == Floats{14});
  gpu.send(Add<float>{column, column, column});
  CHECK(read(gpu, column) == Floats{2, 4, 6});
}

TEST_CASE("A view may have any stride where it takes no step", "[device][views]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  for (const std::int64_t stride : any_strides) {
    CAPTURE(stride);
    const Buffer<float> buffer = gpu.upload<float>({4}, {0, 1, 2, 3}).buffer();
    check_column(gpu, buffer.view({3, 1}, {1, stride}, 1));
    check_error(buffer.view({3, 1}, {1, stride}, 2).ready().get(), ErrorCode::invalid_argument,
                "reaches past");

    const std::int64_t many = std::int64_t{1} << 40;
    const Tensor<float> empty = buffer.view({many, 0, 2}, {stride, stride, stride}, 4);
    CHECK(read(gpu, empty.slice(0, 1, many, many / 2)).empty());
    CHECK(gpu.send(Fill<float>{empty, 1}).get().has_value());
  }
  CHECK(gpu.zeros<float>({9}).buffer().view({1, 3}, {7, 1}, 0).strides() == Dims{7, 1});
}

TEST_CASE("Foreign memory may have any stride where it takes no step", "[interop]") {
  const std::int64_t stride = GENERATE(from_range(any_strides));
  CAPTURE(stride);
  Floats lent{1, 2, 3};
  Floats imported = lent;
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  check_column(gpu, borrow(gpu, lent.data(), {3, 1}, {.strides = {1, stride}}).value());
  CHECK(borrow<float>(gpu, nullptr, {5, 0}, {.strides = {stride, stride}}).has_value());

  std::array<std::int64_t, 2> shape{3, 1};
  std::array<std::int64_t, 2> strides{1, stride};
  DLManagedTensor given{
      {imported.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 0},
      nullptr,
      nullptr};
  check_column(gpu, from_dlpack<float>(gpu, DLPackTensor(&given)).value());
  shape = {0, 5};
  CHECK(read(gpu, from_dlpack<float>(gpu, DLPackTensor(&given)).value()).empty());
  runtime.shutdown();  // Before `given` goes, since its deleter is looked up.
}

}  // namespace
}  // namespace cuactor::test::unused_strides_tests
