// Our kernels on tensor cores: each width of head, source of bias and way to share out the keys.

#include <algorithm>
#include <cmath>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_tensor_cores_tests {
namespace {

/// The forward case with its batch several times over.
OperationCase repeated(OperationCase given, std::int64_t times) {
  const auto repeat = [&](std::vector<double>& values) {
    const std::vector<double> once = values;
    for (std::int64_t time = 1; time < times; ++time) {
      values.insert(values.end(), once.begin(), once.end());
    }
  };
  for (auto& [name, array] : given.inputs) {
    if (array.shape.size() == 4) {
      array.shape[0] *= times;
      repeat(array.values);
    }
  }
  for (auto& [name, array] : given.outputs) {
    array.shape[0] *= times;
  }
  for (auto& [name, values] : given.parameters) {
    if (name.ends_with("lengths")) {
      repeat(values);
    }
  }
  return given;
}

struct WithoutCudnn : TestDevice {
  WithoutCudnn() : TestDevice({.plans = {.barred = {"cuDNN"}}}) {}

  /// Against the mock in f64, with NaN past the lengths.
  void check_once(OperationCase given) {
    given.outputs = run_case(mock, attention, given, DType::f64);
    spoil_padding(given, std::nan(""));
    for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
      check_case(gpu, given, dtype);
    }
  }
  /// A GPU gives a small forward pass to the kernel for few rows. So there it runs again as one of
  /// many batch entries, and of so many that a block takes two tiles of rows.
  void check(const OperationCase& given) {
    check_once(given);
    const Dims& q = given.inputs.at("q").shape;
    const Dims& k = given.inputs.at("k").shape;
    if (backend() != Backend::cuda || given.operation != "AttentionForward" || q[2] <= 16) {
      return;
    }
    const std::int64_t rows = q[1] / k[1] * q[2];
    check_once(repeated(given, 1 + (3000 / (k[0] * k[1] * rows))));
    if (rows > 64 && q[3] <= 64) {
      check_once(repeated(given, 1 + (256 / (k[0] * k[1]))));
    }
  }
  void check_both_passes(const OperationCase& forward) {
    check(forward);
    OperationCase backward = backward_of(draws, forward);
    backward.scale *= backward.outputs.contains("dbias") ? 4 : 1;
    check(backward);
  }

  /// It hides about a quarter of the keys.
  Array bias(const Dims& shape) {
    Array array = exact_array(draws, shape);
    std::ranges::replace_if(array.values, [](double value) { return value < -0.5; }, -HUGE_VAL);
    return array;
  }
  Array boolean_mask(const Dims& shape) {
    Array array = bias(shape);
    for (double& value : array.values) {
      value = std::isfinite(value) ? 1 : 0;
    }
    array.dtype = DType::boolean;
    return array;
  }

  Device mock = runtime.open({.backend = Backend::mock}).value();
  Draws draws{1};
};

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores takes heads up to 128",
                 "[device][attention]") {
  for (const auto& [head, value] : {std::pair{8, 32}, {40, 64}, {128, 72}}) {
    check_both_passes(attention_case(draws, {1, 2, 1, 35, 130, head, value}));
  }
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores reads a mask or a bias of any shape",
                 "[device][attention]") {
  for (const std::int64_t keys : {72, 77}) {
    for (const Dims& shape : {Dims{2, 1, 1, keys}, Dims{2, 1, 40, keys}, Dims{2, 1, keys}}) {
      OperationCase given = attention_case(draws, {2, 2, 1, 40, keys, 16, 16});
      given.inputs["bias"] = bias(shape);
      check_both_passes(given);
      given.inputs["boolean_mask"] = boolean_mask(shape);
      check(given);
      given.inputs.erase("bias");
      check(given);
    }
  }
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores takes padding at either end",
                 "[device][attention]") {
  // Whole tiles of keys are seen, and whole tiles are hidden.
  OperationCase given = attention_case(draws, {3, 1, 1, 70, 200, 16, 16});
  Array mask{{3, 1, 1, 200}};
  for (const auto& [begin, end] : {std::pair{0, 70}, {130, 200}, {0, 0}}) {
    for (int key = 0; key < 200; ++key) {
      mask.values.push_back(key >= begin && key < end ? 1 : 0);
    }
  }
  given.inputs["bias"] = mask;
  for (double& value : given.inputs["bias"].values) {
    value = std::log(value);
  }
  check_both_passes(given);
  given.inputs.erase("bias");
  mask.dtype = DType::boolean;
  given.inputs["boolean_mask"] = mask;
  check(given);
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores follows scores that rise and rise",
                 "[device][attention]") {
  // The softmax rescales its sums at no tile, at some, and at all. The last scores are huge.
  for (const double scale : {0.0, 0x1p-10, 0x1p-5, -0x1p-5, 4.0}) {
    OperationCase given = attention_case(draws, {1, 1, 1, 20, 256, 8, 8}, {{"scale", {scale}}});
    std::ranges::fill(given.inputs["q"].values, 0.125);
    std::vector<double>& k = given.inputs["k"].values;
    for (std::size_t index = 0; index < k.size(); ++index) {
      k[index] = std::floor(static_cast<double>(index) / 8);
    }
    check(given);
  }
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores hides scores that are not finite",
                 "[device][attention]") {
  for (const std::int64_t keys : {72, 77}) {
    // The window hides the first key from all queries, and the boolean mask hides the last.
    OperationCase given = attention_case(draws, {1, 1, 1, 5, keys, 16, 16},
                                         {{"anchor", {bottom_right}}, {"before", {65}}});
    Array mask = boolean_mask({keys});
    mask.values.back() = 0;
    given.inputs["boolean_mask"] = mask;
    for (const double value : {std::nan(""), HUGE_VAL}) {
      given.inputs["k"].values.front() = given.inputs["k"].values.back() = value;
      check(given);
    }
  }
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores follows windows and lengths",
                 "[device][attention]") {
  OperationCase given = attention_case(draws, {3, 3, 1, 40, 200, 16, 16},
                                       {{"anchor", {bottom_right}},
                                        {"before", {70}},
                                        {"after", {3}},
                                        {"query_lengths", {40, 0, 17}},
                                        {"key_lengths", {197, 90, 12}}});
  check_both_passes(given);
  given.inputs["bias"] = bias({200});
  check_both_passes(given);
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores drops the documented weights",
                 "[device][attention]") {
  // A row of 131 keys starts in the middle of a Philox block.
  for (const std::int64_t keys : {136, 131}) {
    check_both_passes(attention_case(draws, {2, 2, 1, 37, keys, 16, 16},
                                     {{"dropout", {0.3}}, {"seed", {7}}, {"offset", {2}}}));
  }
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores keeps f32's infinities",
                 "[device][attention]") {
  OperationCase given = attention_case(draws, {1, 1, 1, 5, 70, 16, 16});
  // The first key's score is minus infinity, and the last column of y is infinite.
  std::ranges::fill(given.inputs["q"].values, 0.25);
  given.inputs["k"].values.front() = -HUGE_VAL;
  given.inputs["v"].values.back() = HUGE_VAL;
  given.outputs = run_case(mock, attention, given, DType::f64);
  CHECK(given.outputs["y"].values.back() == HUGE_VAL);
  check_case(gpu, given, DType::f32);
}

TEST_CASE_METHOD(WithoutCudnn, "Attention on tensor cores shares out a long cache",
                 "[device][attention]") {
  // Clusters of 8 and of 3, more shares than are merged at once, and several tiles of rows.
  for (const AttentionSizes& sizes : {AttentionSizes{3, 4, 1, 1, 1200, 128, 128},
                                      {3, 16, 1, 1, 380, 64, 64},
                                      {3, 3, 1, 1, 4200, 16, 16},
                                      {3, 2, 1, 20, 600, 40, 40}}) {
    const auto keys = static_cast<double>(sizes.keys);
    check(attention_case(
        draws, sizes,
        {{"anchor", {bottom_right}}, {"after", {0}}, {"key_lengths", {keys - 3, 0, 70}}}));
  }
}

}  // namespace
}  // namespace cuactor::test::attention_tensor_cores_tests
