#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include <cuactor/messages/ops/reduction/arg_extreme.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>

#include "support/family.hpp"

namespace cuactor::test::reduce_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  const AnyTensor x = call.tensor("x");
  const AnyTensor y = call.tensor("y");
  const auto send_checked = [&](const auto& request) {
    CHECK((call.spoilt || request.output_shape().value() == y.shape()));
    return sender.send(request);
  };
  if (call.is("ReduceSum")) {
    return send_checked(ReduceSum<Any>{x, y, call.dims("axes"), call.flag("keep_axes")});
  }
  if (call.is("Reduce")) {
    return send_checked(
        Reduce<Any>{ReduceOp{call.integer("op")}, x, y, call.dims("axes"), call.flag("keep_axes")});
  }
  const std::int64_t axis = call.integer("axis");
  const bool keep = call.flag("keep_axis");
  const bool last = call.flag("last_index");
  return call.is("ArgMax") ? send_checked(ArgMax<Any>{x, y, axis, keep, last})
                           : send_checked(ArgMin<Any>{x, y, axis, keep, last});
}

const Family family{"reduction", send};

constexpr std::array all_ops{ReduceOp::sum,    ReduceOp::mean,           ReduceOp::min,
                             ReduceOp::max,    ReduceOp::product,        ReduceOp::l1,
                             ReduceOp::l2,     ReduceOp::sum_of_squares, ReduceOp::log_sum_exp,
                             ReduceOp::log_sum};

/// Reduces the axes whose bits are set in `reduced`, of which there must be some.
OperationCase reduce_case(Draws& draws, ReduceOp op, const Dims& shape, std::int64_t reduced,
                          bool integers = false) {
  const bool keep = draws.between(0, 1) == 1;
  OperationCase given{"Reduce",
                      {{"op", {static_cast<double>(op)}}, {"keep_axes", {keep ? 1.0 : 0.0}}}};
  Dims& y = given.outputs["y"].shape;
  std::int64_t terms = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_reduced = ((reduced >> axis) & 1) != 0;
    if (is_reduced) {
      const std::int64_t shift = draws.between(0, 1) * std::ssize(shape);
      given.parameters["axes"].push_back(static_cast<double>(axis) - static_cast<double>(shift));
      terms *= shape[axis];
    }
    if (!is_reduced || keep) {
      y.push_back(is_reduced ? 1 : shape[axis]);
    }
  }
  Array& x = given.inputs["x"];
  if (integers) {
    x = random_integers(draws, shape, -100, 100);
    given.dtypes = {DType::i8, DType::u8, DType::i32, DType::u32, DType::i64};
    if (op == ReduceOp::min || op == ReduceOp::max) {
      given.dtypes.push_back(DType::boolean);
    }
  } else if (op == ReduceOp::product) {
    // A few factors among ones, so that the product stays in range.
    x = random_array(draws, shape, 0.5, 1);
    for (double& factor : x.values) {
      factor = draws.between(0, terms / 8) == 0 ? factor : 1;
    }
  } else {
    x = random_array(draws, shape, 1, op == ReduceOp::log_sum ? 2 : 0);
    given.scale = op == ReduceOp::sum ? std::pow(static_cast<double>(terms), 0.25) : 1;
  }
  return given;
}

/// Its elements are whole numbers up to `most`, so that some tie.
OperationCase index_case(Draws& draws, Dims shape, std::size_t axis, std::int64_t most) {
  shape[axis] = std::max<std::int64_t>(shape[axis], 1);
  OperationCase given{.operation = draws.one_of(std::array{"ArgMax", "ArgMin"}),
                      .parameters = {{"axis", {static_cast<double>(axis)}},
                                     {"keep_axis", {1}},
                                     {"last_index", {static_cast<double>(draws.between(0, 1))}}},
                      .inputs = {{"x", random_integers(draws, shape, -most, most)}},
                      .dtypes = {all_dtypes.begin(), all_dtypes.end()}};
  shape[axis] = 1;
  given.outputs["y"] = {shape, {}, draws.one_of(std::array{DType::i32, DType::i64})};
  return given;
}

template <Element T>
T reduced(const Device& gpu, ReduceOp op, const std::vector<T>& values) {
  return read(gpu, gpu.compute(Reduce<T>{op, gpu.upload({std::ssize(values)}, values)}))[0];
}

TEST_CASE("Reductions, ArgMax and ArgMin match PyTorch", "[device][reduction]") {
  check_fixtures(family);
}

TEST_CASE("Reduce matches the mock on random cases", "[device][reduction]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 1, 5);
    const ReduceOp op = draws.one_of(all_ops);
    const std::int64_t axes = draws.between(1, (1 << shape.size()) - 1);
    return reduce_case(draws, op, shape, axes,
                       op < ReduceOp::log_sum_exp && draws.between(0, 2) == 0);
  });
}

TEST_CASE("ArgMax and ArgMin match the mock on random cases", "[device][reduction]") {
  check_random_cases(
      family,
      [](Draws& draws) {
        const Dims shape = random_shape(draws, 1, 4);
        const auto axis = static_cast<std::size_t>(draws.between(0, std::ssize(shape) - 1));
        return index_case(draws, shape, axis, 40);
      },
      40);
}

TEST_CASE("Long reductions match the mock, along rows and across them", "[device][reduction]") {
  // On CUDA, these take two passes: with vectors and without, and with one run of terms or many.
  const std::array<std::pair<Dims, std::int64_t>, 6> shapes{{{{20008}, 0b1},
                                                             {{2, 4501}, 0b10},
                                                             {{2100, 19}, 0b01},
                                                             {{2, 2100, 12}, 0b010},
                                                             {{30, 2, 24, 24}, 0b1101},
                                                             {{4100, 3}, 0b01}}};
  Draws draws(1);
  std::vector<OperationCase> cases;
  for (const auto& [shape, axes] : shapes) {
    for (const ReduceOp op : all_ops) {
      cases.push_back(reduce_case(draws, op, shape, axes));
      cases.back().dtypes = {draws.one_of(floating_dtypes)};
      if (op < ReduceOp::log_sum_exp) {
        cases.push_back(reduce_case(draws, op, shape, axes, true));
        cases.back().dtypes = {draws.one_of(cases.back().dtypes)};
      }
    }
    for (const DType dtype : {DType::f32, DType::f16, DType::f64, DType::i32}) {
      cases.push_back(index_case(draws, shape, axes == 0b10 ? 1 : 0, 300));
      cases.back().dtypes = {dtype};
    }
    // The mock has one way to run them all.
    if (backend() == Backend::mock) {
      cases.resize(1);
      break;
    }
  }
  check_against_mock(family, cases);
}

TEST_CASE("Sums and means of whole vectors match the mock", "[device][reduction]") {
  // On CUDA, a job has from one thread to a whole block, and the last shapes take two passes.
  const std::array<std::pair<Dims, std::int64_t>, 12> shapes{{{{3, 40}, 0b01},
                                                              {{3, 49, 264}, 0b010},
                                                              {{2, 24, 7, 7}, 0b1100},
                                                              {{37, 96}, 0b10},
                                                              {{5, 3, 200}, 0b101},
                                                              {{1500, 8}, 0b01},
                                                              {{2, 2100, 24}, 0b010},
                                                              {{3, 2, 5, 16}, 0b0101},
                                                              {{64, 70, 72}, 0b010},
                                                              {{2, 4200, 24}, 0b010},
                                                              {{2, 40000}, 0b10},
                                                              {{70, 2, 24, 24}, 0b1101}}};
  Draws draws(2);
  std::vector<OperationCase> cases;
  for (const auto& [shape, axes] :
       std::span(shapes).first(backend() == Backend::mock ? 1 : shapes.size())) {
    for (const ReduceOp op : {ReduceOp::sum, ReduceOp::mean}) {
      cases.push_back(reduce_case(draws, op, shape, axes));
      cases.back().dtypes = {DType::f32, op == ReduceOp::sum ? DType::f16 : DType::bf16};
    }
  }
  check_against_mock(family, cases);
}

TEST_CASE("Extremes of whole vectors, and their indices, match the mock", "[device][reduction]") {
  // On CUDA: along rows and across them, by one thread up to a block, in one pass and in two.
  const std::array<std::pair<Dims, std::size_t>, 7> shapes{{{{3, 40}, 0},
                                                            {{2, 21, 264}, 1},
                                                            {{37, 96}, 1},
                                                            {{3, 4104}, 1},
                                                            {{1500, 8}, 0},
                                                            {{2, 2100, 24}, 1},
                                                            {{2, 40000}, 1}}};
  Draws draws(3);
  std::vector<OperationCase> cases;
  for (const auto& [shape, axis] : std::span(shapes).first(backend() == Backend::mock ? 1 : 7)) {
    for (const ReduceOp op : {ReduceOp::min, ReduceOp::max}) {
      cases.push_back(reduce_case(draws, op, shape, std::int64_t{1} << axis));
      cases.back().dtypes = {DType::f32, op == ReduceOp::min ? DType::f16 : DType::bf16};
      cases.push_back(index_case(draws, shape, axis, 100));
      cases.back().operation = op == ReduceOp::min ? "ArgMin" : "ArgMax";
      cases.back().dtypes = {DType::f32, op == ReduceOp::min ? DType::bf16 : DType::f16};
    }
  }
  check_against_mock(family, cases);
}

TEST_CASE("In a vector, NaN is both extremes and the zeros tie", "[device][reduction]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto index = [&](const auto& request) {
    const AnyTensor y = gpu.compute(request);
    return read(gpu, y.as<std::int64_t>())[0];
  };
  const float nan = std::nanf("");
  const std::vector<float> with_nans{1, -nan, 5, -5, 0, 0, nan, 2};
  CHECK(std::isnan(reduced(gpu, ReduceOp::min, with_nans)));
  CHECK(std::isnan(reduced(gpu, ReduceOp::max, with_nans)));
  CHECK(index(ArgMax<Any>{gpu.upload({8}, with_nans)}) == 1);
  CHECK(index(ArgMin<Any>{gpu.upload({8}, with_nans)}) == 1);
  CHECK(index(ArgMax<Any>{gpu.upload({4}, std::vector<float>{-1, -0.0F, 0, -2})}) == 1);
}

TEST_CASE("ReduceSum counts past what f16 can, and repeats itself", "[device][reduction]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<Half> ones = gpu.upload<Half>({1}, {Half(1)}).expand({49152});
  CHECK(holds_only(gpu, gpu.compute(ReduceSum<Half>{ones}), Half(49152)));

  const Tensor<float> x = gpu.upload({100000}, converted<float>(random_values(100000, 1)));
  const Tensor<float> sums = gpu.zeros<float>({8});
  for (std::int64_t run = 0; run < sums.size(); ++run) {
    gpu.send(ReduceSum<float>{.x = x, .y = sums.slice(0, run, run + 1), .keep_axes = true});
  }
  const float first = read(gpu, sums)[0];
  CHECK(first != 0);
  CHECK(holds_only(gpu, sums, first));
}

TEST_CASE("Reductions of integers are exact, and wrap around", "[device][reduction]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  using Longs = std::vector<std::int64_t>;
  constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
  CHECK(reduced(gpu, ReduceOp::sum, Longs{big, 2}) == big + 2);
  CHECK(reduced(gpu, ReduceOp::mean, Longs{-big, -big - 1}) == -big);
  CHECK(reduced(gpu, ReduceOp::max, Longs{big - 1, big}) == big);
  CHECK(reduced(gpu, ReduceOp::sum, Longs{INT64_MAX, 1}) == INT64_MIN);
  CHECK(reduced(gpu, ReduceOp::l1, Longs{INT64_MIN}) == INT64_MIN);
  CHECK(reduced(gpu, ReduceOp::product, Longs{big, 16}) == 16);
  CHECK(reduced<std::uint8_t>(gpu, ReduceOp::sum, {200, 100}) == 44);
  CHECK(reduced<std::uint8_t>(gpu, ReduceOp::mean, {200, 100}) == 150);
  const AnyTensor index = gpu.compute(ArgMax<Any>{gpu.upload({3}, Longs{big - 1, big, big - 1})});
  CHECK(holds_only<std::int64_t>(gpu, index.as<std::int64_t>(), 1));
}

TEST_CASE("Reductions of no integers give their identities", "[device][reduction]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  CHECK(reduced<std::int32_t>(gpu, ReduceOp::max, {}) == INT32_MIN);
  CHECK(reduced<std::uint8_t>(gpu, ReduceOp::min, {}) == 255);
  CHECK(reduced<std::int64_t>(gpu, ReduceOp::product, {}) == 1);
  CHECK(reduced<std::int64_t>(gpu, ReduceOp::mean, {}) == 0);
  CHECK(!static_cast<bool>(reduced<Boolean>(gpu, ReduceOp::max, {})));
  CHECK(static_cast<bool>(reduced<Boolean>(gpu, ReduceOp::min, {})));
}

TEST_CASE("The L2 norm survives squares that overflow or vanish", "[device][reduction]") {
  const TestDevice device;
  for (const int exponent : {125, -149}) {
    const float unit = std::ldexp(1.0F, exponent);
    CHECK(reduced<float>(device.gpu, ReduceOp::l2, {3 * unit, -4 * unit}) == 5 * unit);
  }
  for (const int exponent : {1021, -1074}) {
    const double unit = std::ldexp(1.0, exponent);
    CHECK(reduced<double>(device.gpu, ReduceOp::l2, {3 * unit, -4 * unit}) == 5 * unit);
  }
}

TEST_CASE("A bad reduction is refused with its reason", "[device][reduction]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](const auto& request, std::string_view text, bool without_y = false) {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, text);
    if (without_y) {
      check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    }
  };
  const Tensor<float> x = gpu.zeros<float>({2, 3});
  const Tensor<float> y = gpu.zeros<float>({2});
  refuses(ReduceSum<float>{x, y, {2}},
          "ReduceSum: axes is [2], but x has shape [2, 3], so each must be from -2 to 1", true);
  refuses(Reduce<Any>{ReduceOp::max, x, y, {1, -1}},
          "Reduce: axes is [1, -1], which names axis 1 twice", true);
  refuses(ReduceSum<float>{x, y, {1}, true},
          "y has shape [2], but the sum of [2, 3] has [2, 1] (axes = [1], keep_axes = true)");
  refuses(Reduce<Any>{ReduceOp{-1}, x, y, {1}}, "op is -1, which is no ReduceOp");
  refuses(Reduce<Any>{ReduceOp::mean, gpu.zeros<Boolean>({2}), gpu.zeros<Boolean>({})},
          "x holds bool, but op is mean, which takes");

  const Tensor<std::int32_t> indices = gpu.zeros<std::int32_t>({2});
  refuses(Reduce<Any>{ReduceOp::log_sum_exp, indices, gpu.zeros<std::int32_t>({})},
          "x holds i32, but op is log_sum_exp");
  refuses(ArgMax<float>{x, indices, 2}, "ArgMax: axis is 2, but x has shape [2, 3]", true);
  refuses(ArgMin<float>{x.slice(1, 0, 0), indices},
          "ArgMin: axis is -1, but x has shape [2, 0], with no element along it", true);
  refuses(ArgMax<float>{x, indices, 0}, "y has shape [2], but must have [3]");
  refuses(ArgMax<float>{x, y}, "y holds f32, but must hold i32 or i64");
  refuses(ArgMax<float>{x.slice(1, 0, 1).expand({2, std::int64_t{1} << 32}), indices},
          "y holds i32, but an index can be as high as 4294967295");
}

}  // namespace
}  // namespace cuactor::test::reduce_tests
