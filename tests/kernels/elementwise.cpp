#include <cmath>
#include <utility>

#include <cuactor/messages/ops/elementwise.hpp>

#include "support/family.hpp"

namespace cuactor::test::elementwise_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const Tensor<T> y = call.tensor<T>("y");
    const auto send_checked = [&](const auto& request) {
      CHECK((call.spoilt || request.output_shape().value() == y.shape()));
      return sender.send(request);
    };
    if (call.is("ReduceSum")) {
      return send_checked(
          ReduceSum<T>{call.tensor<T>("x"), y, call.dims("axes"), call.flag("keep_axes")});
    }
    const Tensor<T> a = call.tensor<T>("a");
    const Tensor<T> b = call.tensor<T>("b");
    return call.is("Add") ? send_checked(Add<T>{a, b, y}) : send_checked(Multiply<T>{a, b, y});
  });
}

const Family family{"elementwise", send};

/// Sums over the axes whose bits are set in `summed`, of which there must be some.
OperationCase sum_case(Draws& draws, const Dims& shape, std::int64_t summed, bool keep = false) {
  OperationCase given{"ReduceSum", {{"keep_axes", {keep ? 1.0 : 0.0}}}};
  given.inputs["x"] = random_array(draws, shape);
  Dims& y = given.outputs["y"].shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_summed = ((summed >> axis) & 1) != 0;
    if (is_summed) {
      const std::int64_t shift = draws.between(0, 1) * std::ssize(shape);
      given.parameters["axes"].push_back(static_cast<double>(axis) - static_cast<double>(shift));
      given.scale *= std::pow(static_cast<double>(shape[axis]), 0.25);
    }
    if (!is_summed || keep) {
      y.push_back(is_summed ? 1 : shape[axis]);
    }
  }
  return given;
}

TEST_CASE("Add, Multiply and ReduceSum match PyTorch", "[device][elementwise]") {
  check_fixtures(family);
}

TEST_CASE("Add and Multiply match the mock on random cases", "[device][elementwise]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims y = random_shape(draws, 0, 5);
    Dims a;
    Dims b;
    for (const std::int64_t size : y) {
      const std::int64_t repeated = draws.between(0, 4);
      a.push_back(repeated == 0 ? 1 : size);
      if (repeated != 1 || !b.empty()) {
        b.push_back(repeated == 1 ? 1 : size);
      }
    }
    if (draws.between(0, 1) == 1) {
      std::swap(a, b);
    }
    OperationCase given{.operation = draws.one_of(std::array{"Add", "Multiply"}),
                        .inputs = {{"a", random_array(draws, a)}, {"b", random_array(draws, b)}},
                        .outputs = {{"y", {y}}}};
    if ((a == y || b == y) && draws.between(0, 2) == 0) {
      given.in_place["y"] = b == y ? "b" : "a";
    }
    return given;
  });
}

TEST_CASE("ReduceSum matches the mock on random cases", "[device][elementwise]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 1, 5);
    const std::int64_t summed = draws.between(1, (1 << shape.size()) - 1);
    return sum_case(draws, shape, summed, draws.between(0, 1) == 1);
  });
}

TEST_CASE("ReduceSum takes long sums, side by side or interleaved", "[device][elementwise]") {
  // On CUDA these take two passes.
  Draws draws(1);
  check_against_mock(
      family, {sum_case(draws, {40008}, 0b1), sum_case(draws, {3, 9001}, 0b10),
               sum_case(draws, {700, 19}, 0b01), sum_case(draws, {9, 8, 24, 24}, 0b1101, true)});
}

TEST_CASE("ReduceSum counts past what f16 can, and repeats itself", "[device][elementwise]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<Half> ones = gpu.upload<Half>({1}, {Half(1)}).buffer().view({49152}, {0}, 0);
  const Tensor<Half> count = gpu.zeros<Half>({});
  gpu.send(ReduceSum<Half>{ones, count});
  CHECK(holds_only(gpu, count, Half(49152)));

  const Tensor<float> x = gpu.upload({200000}, converted<float>(random_values(200000, 1)));
  const Tensor<float> sums = gpu.zeros<float>({8});
  for (std::int64_t run = 0; run < sums.size(); ++run) {
    gpu.send(ReduceSum<float>{.x = x, .y = sums.slice(0, run, run + 1), .keep_axes = true});
  }
  const float first = read(gpu, sums)[0];
  CHECK(first != 0);
  CHECK(holds_only(gpu, sums, first));
}

TEST_CASE("A bad elementwise request is refused with its reason", "[device][elementwise]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text, bool without_y = true) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
    if (without_y) {
      check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    }
  };
  const Tensor<float> x = zeros({2, 3});
  refuses(Add<float>{x, zeros({2}), zeros({2, 3})},
          "Add: a has shape [2, 3] and b has [2], which do not broadcast");
  refuses(Multiply<float>{x, {}, zeros({2, 3})}, "Multiply: b is not set");
  refuses(Multiply<float>{x, zeros({3}), zeros({3})},
          "y has shape [3], but [2, 3] and [3] broadcast to [2, 3]", false);
  refuses(Add<float>{x, x.slice(0, 0, 1), x}, "overlaps b", false);
  refuses(ReduceSum<float>{x, zeros({2}), {2}},
          "ReduceSum: axes is [2], but x has shape [2, 3], so each must be from -2 to 1");
  refuses(ReduceSum<float>{x, zeros({2}), {1, -1}}, "axes is [1, -1], which names axis 1 twice");
  refuses(ReduceSum<float>{x, zeros({2}), {1}, true},
          "y has shape [2], but the sum of [2, 3] has [2, 1] (axes = [1], keep_axes = true)",
          false);

  const Tensor<float> huge = zeros({1}).buffer().view({std::int64_t{1} << 40, 1}, {0, 0}, 0);
  CHECK(huge.ready().get().has_value());
  check_error(Add<float>{huge, huge.permute({1, 0})}.output_shape(), ErrorCode::invalid_argument);
}

}  // namespace
}  // namespace cuactor::test::elementwise_tests
