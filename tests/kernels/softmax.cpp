#include <algorithm>
#include <cmath>
#include <limits>

#include <cuactor/messages/ops/softmax.hpp>

#include "support/blends.hpp"
#include "support/family.hpp"

namespace cuactor::test::softmax_tests {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Case {
  Dims shape{};
  std::int64_t axis = -1;
  bool log = false;
  Placement x = Placement::row_major;
  Placement y = Placement::row_major;
  bool in_place = false;
};

std::vector<double> softmax(const Device& gpu, const Operand& x, const Operand& y,
                            std::int64_t axis, bool log) {
  const Result<void> outcome =
      detail::visit_floating(x.ref.dtype, [&]<class T>() {
        return gpu.send(SoftmaxForward<T>{x.as<T>(), y.as<T>(), axis, log});
      }).get();
  check_success(outcome);
  return outcome ? read(gpu, y) : std::vector<double>{};
}

/// The formula as it stands, so only for inputs of moderate size.
std::vector<double> reference(const Case& given, const std::vector<double>& x) {
  const std::int64_t rank = std::ssize(given.shape);
  std::vector<std::size_t> row_of;
  std::vector<double> sums(x.size());
  for (Dims at : all_coordinates(given.shape)) {
    at[static_cast<std::size_t>((given.axis + rank) % rank)] = 0;
    row_of.push_back(row_major_index(at, given.shape));
    sums[row_of.back()] += std::exp(x[row_of.size() - 1]);
  }
  std::vector<double> y(x.size());
  for (std::size_t index = 0; index < y.size(); ++index) {
    const double share = std::exp(x[index]) / sums[row_of[index]];
    y[index] = given.log ? std::log(share) : share;
  }
  return y;
}

void check_case(const Device& gpu, DType dtype, const Case& given, std::uint32_t seed = 1) {
  CAPTURE(given.shape, given.axis, given.log, given.x, given.y, given.in_place);
  const Operand x = random_operand(gpu, dtype, given.shape, given.x, seed, 4);
  const Operand y = given.in_place ? x : nan_operand(gpu, dtype, given.shape, given.y);
  // Probabilities are held to their own size, as far as f16's subnormals allow.
  const double least = dtype == DType::f16 ? 1e-4 : 0;
  check_elements(softmax(gpu, x, y, given.axis, given.log), reference(given, x.values), dtype,
                 given.log ? 1 : least);
}

Future<void> send(const Sender& sender, const Call& call) {
  const std::int64_t axis = call.integer("axis");
  const bool log = call.flag("log");
  const double alpha = call.number("alpha", 1);
  const double beta = call.number("beta");
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const Tensor<T> y = call.tensor<T>("y");
    return call.is("SoftmaxForward")
               ? sender.send(SoftmaxForward<T>{call.tensor<T>("x"), y, axis, log, alpha, beta})
               : sender.send(SoftmaxBackward<T>{y, call.tensor<T>("dy"), call.tensor<T>("dx"), axis,
                                                log, alpha, beta});
  });
}

const Family family{"softmax", send};

OperationCase drawn_case(Draws& draws, const Dims& shape, std::int64_t axis, bool backward) {
  const bool log = draws.between(0, 1) == 1;
  OperationCase given{backward ? "SoftmaxBackward" : "SoftmaxForward",
                      {{"axis", {static_cast<double>(axis)}}, {"log", {log ? 1.0 : 0.0}}}};
  if (backward) {
    given.inputs["y"] = random_array(draws, shape, 0.125, log ? -2 : 0.125);
    given.inputs["dy"] = random_array(draws, shape);
  } else {
    given.inputs["x"] = random_array(draws, shape, 4);
  }
  draw_blended_output(draws, given, backward ? "dx" : "y");
  return given;
}

TEST_CASE("Softmax matches PyTorch in both directions", "[device][softmax]") {
  check_fixtures(family);
}

TEST_CASE("Softmax matches the mock in both directions, with alpha and beta", "[device][softmax]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 1, 5);
    const std::int64_t axis = draws.between(-std::ssize(shape), std::ssize(shape) - 1);
    return drawn_case(draws, shape, axis, draws.between(0, 1) == 1);
  });
  // On CUDA, rows of whole vectors that take several warps.
  Draws draws(1);
  check_against_mock(family,
                     {drawn_case(draws, {3, 4104}, 1, false), drawn_case(draws, {3, 4104}, 1, true),
                      drawn_case(draws, {2, 1032, 5}, 1, true)});
}

TEST_CASE("Softmax matches the mock on rows that start at every alignment", "[device][softmax]") {
  // On CUDA, such rows are held element by element if they are short. Others have a head, packs and
  // a tail, which from 4 to 1024 threads share.
  Draws draws(2);
  std::vector<OperationCase> cases;
  for (const Dims& shape : {Dims{9, 33}, Dims{5, 32}, Dims{300, 3}, Dims{70, 49}, Dims{19, 127},
                            Dims{19, 197}, Dims{2, 20001}}) {
    for (const double log : {0, 1}) {
      const std::map<std::string, std::vector<double>> parameters{{"axis", {1}}, {"log", {log}}};
      cases.push_back(
          {"SoftmaxForward", parameters, {{"x", random_array(draws, shape, 4)}}, {{"y", {shape}}}});
      const double share = 1 / static_cast<double>(shape[1]);
      const Array y = log == 1 ? random_array(draws, shape, 1, std::log(share))
                               : random_array(draws, shape, share, share);
      cases.push_back({"SoftmaxBackward",
                       parameters,
                       {{"y", y}, {"dy", random_array(draws, shape)}},
                       {{"dx", {shape}}}});
    }
    // The mock has one way to run them all.
    if (backend() == Backend::mock) {
      break;
    }
  }
  check_against_mock(family, cases);
}

TEST_CASE("Softmax gradients match finite differences", "[device][softmax]") {
  Draws draws(1);
  for (const double log : {0, 1}) {
    for (const double axis : {0, -1}) {
      check_gradients(family,
                      {"SoftmaxForward",
                       {{"axis", {axis}}, {"log", {log}}},
                       {{"x", random_array(draws, {3, 5}, 2)}},
                       {{"y", {{3, 5}}}}},
                      "SoftmaxBackward", {"y"}, {"x"});
    }
  }
}

TEST_CASE("Softmax works along every axis, in every layout", "[device][softmax]") {
  const TestDevice device;
  for (const DType dtype : floating_dtypes) {
    for (const Placement placement : placements) {
      for (std::int64_t axis = -4; axis < 4; ++axis) {
        check_case(device.gpu, dtype, {{2, 19, 5, 9}, axis, axis < 0, placement, placement});
      }
    }
  }
}

TEST_CASE("Softmax takes rows of any length, side by side or interleaved", "[device][softmax]") {
  // On CUDA these go to thread groups of every size, from one thread to a whole block.
  const TestDevice device;
  for (const DType dtype : floating_dtypes) {
    for (const std::int64_t length : {1, 2, 9, 17, 33, 65, 129, 257, 513, 1030, 2050, 4100, 4104}) {
      check_case(device.gpu, dtype, {.shape = {3, length}, .axis = 1});
      check_case(device.gpu, dtype, {.shape = {length, 11}, .axis = 0, .in_place = true});
    }
    // Held in registers, and just too long for that.
    for (const std::int64_t length : {8, 40, 1000, 8192, 8200, 16384, 16392}) {
      check_case(device.gpu, dtype,
                 {.shape = {3, length}, .log = length % 16 == 0, .in_place = true});
    }
    check_case(device.gpu, dtype, {.shape = {1, 50257}, .log = true, .in_place = true});
    check_case(device.gpu, dtype, {.shape = {700, 37}});
    if (backend() == Backend::cuda) {
      // So many that each thread holds several packs.
      check_case(device.gpu, dtype, {.shape = {4200, 72}});
    }
    check_case(device.gpu, dtype, {.shape = {3, 197}, .x = Placement::misaligned});
  }
}

TEST_CASE("Softmax matches the reference on random cases", "[device][softmax]") {
  const TestDevice device;
  Draws draws(11);
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    Case given{.log = draws.between(0, 1) == 1,
               .x = draws.one_of(placements),
               .y = draws.one_of(placements),
               .in_place = draws.between(0, 3) == 0};
    const std::int64_t rank = draws.between(1, 5);
    while (std::ssize(given.shape) < rank) {
      given.shape.push_back(draws.between(1, rank < 3 ? 70 : 6));
    }
    given.axis = draws.between(-rank, rank - 1);
    check_case(device.gpu, draws.one_of(floating_dtypes), given, seed);
  }
}

TEST_CASE("Softmax treats large, infinite and NaN inputs as PyTorch does", "[device][softmax]") {
  struct Row {
    std::vector<double> x;
    std::vector<double> y;
    std::vector<double> log_y;
  };
  const double half = std::log(0.5);
  const std::vector<double> poisoned(3, nan);
  const std::vector<Row> rows{
      {{32768, 0, 32768}, {0.5, 0, 0.5}, {half, half - 32768, half}},
      {{-32768, -infinity, -32768}, {0.5, 0, 0.5}, {half, -infinity, half}},
      {{-infinity, 3, -infinity}, {0, 1, 0}, {-infinity, 0, -infinity}},
      {{-infinity, -infinity, -infinity}, poisoned, poisoned},
      {{1, infinity, 2}, poisoned, poisoned},
      {{1, 2, nan}, poisoned, poisoned},
      {{nan, 1, 2}, poisoned, poisoned},
  };
  // A GPU holds rows of eight in registers, and cuts rows of 35 into a head, packs and a tail.
  const std::size_t length = GENERATE(3, 8, 35);
  Row all;
  for (const Row& row : rows) {
    for (const auto member : {&Row::x, &Row::y, &Row::log_y}) {
      std::ranges::copy(row.*member, std::back_inserter(all.*member));
      const double masked = member == &Row::y ? 0 : -infinity;
      (all.*member)
          .insert((all.*member).end(), length - 3,
                  member != &Row::x && std::isnan(row.y[0]) ? nan : masked);
    }
  }
  const TestDevice device;
  const Dims shape{std::ssize(rows), static_cast<std::int64_t>(length)};
  for (const DType dtype : floating_dtypes) {
    const Operand x = make_operand(device.gpu, dtype, detail::Layout::packed(shape), all.x);
    const Operand y = random_operand(device.gpu, dtype, shape, Placement::row_major, 1);
    check_elements(softmax(device.gpu, x, y, 1, false), all.y, dtype, 0);
    check_elements(softmax(device.gpu, x, y, 1, true), all.log_y, dtype, 0);
  }
}

TEST_CASE("Softmax finds the one unmasked element of a long row", "[device][softmax]") {
  const TestDevice device;
  std::vector<double> values(3000, -infinity);
  values[2345] = 1000;
  std::vector<double> expected(3000);
  expected[2345] = 1;
  const Operand x = make_operand(device.gpu, DType::f32, detail::Layout::packed({3000}), values);
  CHECK(softmax(device.gpu, x, x, 0, false) == expected);
}

TEST_CASE("Softmax takes scalars, repeated inputs and empty tensors", "[device][softmax]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Operand scalar = random_operand(gpu, DType::f32, {}, Placement::row_major, 1);
  CHECK(softmax(gpu, scalar, scalar, -1, false) == std::vector<double>{1});

  const Operand repeated =
      make_operand(gpu, DType::f32, {{2, 4}, {1, 0}}, {1, 1, 1, 1, 2, 2, 2, 2});
  const Operand y = nan_operand(gpu, DType::f32, {2, 4}, Placement::row_major);
  CHECK(softmax(gpu, repeated, y, 1, false) == std::vector<double>(8, 0.25));

  check_case(gpu, DType::f32, {.shape = {0, 10}});
  check_case(gpu, DType::f32, {.shape = {4, 0}});
}

TEST_CASE("A bad softmax is refused with its reason", "[device][softmax]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const SoftmaxForward<float>& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  refuses({zeros({2, 3}), zeros({3, 2})}, "SoftmaxForward: y has shape [3, 2], but x has [2, 3]");
  refuses({zeros({2, 3}), zeros({2, 3}), 2},
          "axis is 2, but x has shape [2, 3], so it must be from -2 to 1");
  refuses({zeros({0, 3}), zeros({0, 3}), -3}, "axis is -3");
  refuses({zeros({2, 3}), zeros({2, 3}), INT64_MIN}, "axis is");
  const Tensor<float> square = zeros({3, 3});
  refuses({square, square.permute({1, 0})}, "overlap");

  check_error(device.gpu.send(SoftmaxBackward<float>{zeros({2}), zeros({3}), zeros({2})}).get(),
              ErrorCode::invalid_argument, "SoftmaxBackward: dy has shape [3], but y has [2]");
  check_error(device.gpu.send(SoftmaxBackward<float>{zeros({2}), zeros({2}), zeros({2}), 1}).get(),
              ErrorCode::invalid_argument, "axis is 1, but y has shape [2]");
}

}  // namespace
}  // namespace cuactor::test::softmax_tests
