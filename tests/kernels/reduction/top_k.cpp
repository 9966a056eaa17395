#include <algorithm>
#include <cmath>
#include <utility>

#include <cuactor/messages/ops/reduction/top_k.hpp>

#include "support/family.hpp"

namespace cuactor::test::top_k_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(TopK<Any>{call.tensor("x"), call.tensor("values"),
                               call.tensor<std::int64_t>("indices"), call.integer("k"),
                               call.integer("axis"), call.flag("largest")});
}

const Family family{"top_k", send};

/// Its elements are whole numbers, of which many tie.
OperationCase top_k_case(Draws& draws, const Dims& shape, std::size_t axis, std::int64_t k,
                         std::vector<DType> dtypes) {
  Dims kept = shape;
  kept[axis] = k;
  const std::int64_t most = std::max<std::int64_t>(shape[axis] / 4, 3);
  return {.operation = "TopK",
          .parameters = {{"k", {static_cast<double>(k)}},
                         {"axis", {static_cast<double>(axis)}},
                         {"largest", {static_cast<double>(draws.between(0, 1))}}},
          .inputs = {{"x", random_integers(draws, shape, -most, most)}},
          .outputs = {{"values", {kept}}, {"indices", {kept, {}, DType::i64}}},
          .dtypes = std::move(dtypes)};
}

TEST_CASE("TopK matches a stable sort in PyTorch", "[device][top_k]") {
  check_fixtures(family);
}

TEST_CASE("TopK matches the mock on random cases", "[device][top_k]") {
  check_random_cases(
      family,
      [](Draws& draws) {
        const Dims shape = random_shape(draws, 1, 4);
        const auto axis = static_cast<std::size_t>(draws.between(0, std::ssize(shape) - 1));
        const std::int64_t k =
            draws.between(0, 1) == 0 ? draws.between(1, 9) : draws.between(0, shape[axis] + 9);
        return top_k_case(draws, shape, axis, std::min(k, shape[axis]),
                          {all_dtypes.begin(), std::ranges::find(all_dtypes, DType::boolean)});
      },
      60);
}

TEST_CASE("TopK matches the mock on long lines", "[device][top_k]") {
  // On CUDA, these are thinned out once or several times, or merge an even or odd number of runs.
  Draws draws(1);
  std::vector cases{top_k_case(draws, {2, 2049}, 1, 1, {DType::f16, DType::i64})};
  if (backend() == Backend::cuda) {
    cases.insert(cases.end(), {top_k_case(draws, {2, 150000}, 1, 50, {DType::bf16}),
                               top_k_case(draws, {9000, 3}, 0, 512, {DType::f32, DType::f64}),
                               top_k_case(draws, {2, 7000}, 1, 513, {DType::u8}),
                               top_k_case(draws, {2, 40000}, 1, 2048, {DType::f32, DType::i64}),
                               top_k_case(draws, {2, 12293}, 1, 7, {DType::i8, DType::f16}),
                               top_k_case(draws, {3, 6144}, 1, 1, {DType::f32}),
                               top_k_case(draws, {3, 9000}, 1, 3000, {DType::i32}),
                               top_k_case(draws, {2, 10241}, 1, 10241, {DType::f32, DType::i64})});
  }
  check_against_mock(family, cases);
}

TEST_CASE("TopK tells neighbouring i64 apart, and keeps the sign of zero", "[device][top_k]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  using Longs = std::vector<std::int64_t>;
  const TopKOutputs<std::int64_t> sorted = gpu.compute(TopK<std::int64_t>{
      .x = gpu.upload({4}, Longs{INT64_MAX - 1, INT64_MIN, INT64_MAX, -1}), .k = 4});
  CHECK(read(gpu, sorted.values) == Longs{INT64_MAX, INT64_MAX - 1, -1, INT64_MIN});
  CHECK(read(gpu, sorted.indices) == Longs{2, 0, 3, 1});

  const Tensor<float> zeros = gpu.upload<float>({2}, {-0.0F, 0});
  CHECK(std::signbit(read(gpu, gpu.compute(TopK<float>{zeros}).values)[0]));
}

TEST_CASE("A bad TopK is refused with its reason", "[device][top_k]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](const TopK<Any>& request, std::string_view text) {
    check_error(gpu.compute(request).indices.ready().get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = gpu.zeros<float>({2, 3});
  refuses({.x = x, .k = 4},
          "TopK: k is 4, but x has shape [2, 3] and axis is -1, so it must be from 0 to 3");
  refuses({.x = x, .k = -1}, "k is -1");
  refuses({.x = x, .axis = 2}, "axis is 2");
  refuses({.x = x, .values = gpu.zeros<float>({2})}, "values has shape [2], but must have [2, 1]");
  refuses({.x = x, .values = x, .k = 3}, "overlaps");
  refuses({.x = gpu.zeros<Boolean>({2})}, "x holds bool");
}

}  // namespace
}  // namespace cuactor::test::top_k_tests
