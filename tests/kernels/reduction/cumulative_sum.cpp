#include <cmath>

#include <cuactor/messages/ops/reduction/cumulative_sum.hpp>

#include "support/family.hpp"

namespace cuactor::test::cumulative_sum_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(CumulativeSum<Any>{call.tensor("x"), call.tensor("y"), call.integer("axis"),
                                        call.flag("exclusive"), call.flag("reverse")});
}

const Family family{"scan", send};

OperationCase scan_case(Draws& draws, const Dims& shape, std::size_t axis, DType dtype) {
  OperationCase given{.operation = "CumulativeSum",
                      .parameters = {{"axis", {static_cast<double>(axis)}},
                                     {"exclusive", {static_cast<double>(draws.between(0, 1))}},
                                     {"reverse", {static_cast<double>(draws.between(0, 1))}}},
                      .inputs = {{"x", detail::dtypes::floating.contains(dtype)
                                           ? random_array(draws, shape)
                                           : random_integers(draws, shape, -100, 100)}},
                      .outputs = {{"y", {shape}}},
                      .scale = std::sqrt(static_cast<double>(shape[axis])),
                      .dtypes = {dtype}};
  if (draws.between(0, 2) == 0) {
    given.in_place["y"] = "x";
  }
  return given;
}

TEST_CASE("CumulativeSum matches PyTorch", "[device][scan]") {
  check_fixtures(family);
}

TEST_CASE("CumulativeSum matches the mock on random cases", "[device][scan]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 1, 4);
    const auto axis = static_cast<std::size_t>(draws.between(0, std::ssize(shape) - 1));
    return scan_case(draws, shape, axis,
                     static_cast<DType>(draws.between(0, static_cast<std::int64_t>(DType::i64))));
  });
}

TEST_CASE("CumulativeSum matches the mock on long lines", "[device][scan]") {
  // On CUDA these are cut into pieces, and the totals of the last are cut again.
  Draws draws(1);
  std::vector cases{scan_case(draws, {2, 2049}, 1, DType::f32)};
  if (backend() == Backend::cuda) {
    for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::u8, DType::i64}) {
      cases.push_back(scan_case(draws, {3, 5001}, 1, dtype));
      cases.push_back(scan_case(draws, {2, 301, 19}, 1, dtype));
    }
    cases.push_back(scan_case(draws, {530000}, 0, DType::i32));
  }
  check_against_mock(family, cases);
}

TEST_CASE("CumulativeSum is exact in i64, and counts past what f16 can", "[device][scan]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  using Longs = std::vector<std::int64_t>;
  const Tensor<std::int64_t> x = gpu.upload({3}, Longs{INT64_MAX - 1, 1, 1});
  CHECK(read(gpu, gpu.compute(CumulativeSum<std::int64_t>{x})) ==
        Longs{INT64_MAX - 1, INT64_MAX, INT64_MIN});

  const Tensor<Half> ones = gpu.upload<Half>({1}, {Half(1)}).expand({8192});
  CHECK(read(gpu, gpu.compute(CumulativeSum<Half>{ones})).back() == Half(8192));
}

TEST_CASE("A bad CumulativeSum is refused with its reason", "[device][scan]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](const CumulativeSum<Any>& request, std::string_view text) {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = gpu.zeros<float>({2, 3});
  refuses({x, x, -3}, "CumulativeSum: axis is -3, but x has shape [2, 3]");
  refuses({x, gpu.zeros<float>({3})}, "y has shape [3], but x has [2, 3]");
  refuses({x.slice(1, 0, 2), x.slice(1, 1, 3)}, "overlaps");
  refuses({gpu.zeros<Boolean>({2}), gpu.zeros<Boolean>({2})}, "x holds bool");
}

}  // namespace
}  // namespace cuactor::test::cumulative_sum_tests
