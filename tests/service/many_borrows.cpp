#include <vector>

#include <cuactor/service/borrow.hpp>

#include "support/growth.hpp"
#include "support/streams.hpp"

namespace cuactor::test::many_borrows_tests {
namespace {

TEST_CASE_METHOD(TestDevice, "Borrowing thousands of tensors takes linear time",
                 "[interop][growth][in-process]") {
  enum class Part { row, column, same };
  const Part part = GENERATE(Part::row, Part::column, Part::same);
  std::vector<float> values(1 << 13);
  check_linear(400, [&](std::int64_t count) {
    std::vector<Tensor<float>> tensors;
    for (std::size_t index = 0; std::ssize(tensors) < count; ++index) {
      const std::size_t first = part == Part::row ? 2 * index : part == Part::column ? index : 0;
      const Dims strides{part == Part::column ? count : 1};
      tensors.push_back(borrow(gpu, &values[first], {2}, {.strides = strides}).value());
      // One that is dropped at once.
      static_cast<void>(borrow(gpu, &values.back(), {1}).value());
    }
    check_error(borrow(gpu, values.data(), {2 * count}), ErrorCode::invalid_argument, "overlap");
    REQUIRE(succeeds(gpu.synchronize()));
  });
}

}  // namespace
}  // namespace cuactor::test::many_borrows_tests
