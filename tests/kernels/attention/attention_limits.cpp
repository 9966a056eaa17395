// The masks, sizes and data on which attention has failed elsewhere.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_limits_tests {
namespace {

/// An array that is `values[n]` throughout at index n of one axis.
Array along(const Dims& shape, std::size_t axis, const std::vector<double>& values) {
  Array array{shape};
  for (const Dims& at : all_coordinates({shape[0], shape[1], shape[2]})) {
    array.values.insert(array.values.end(), shape[3], values.at(at[axis]));
  }
  return array;
}

Array zeros(const Dims& shape) {
  return along(shape, 0, std::vector<double>(shape[0]));
}

/// With equal scores, and j + 1 throughout row j of v.
OperationCase averaging(std::int64_t keys, const std::vector<double>& expected_rows) {
  const Dims q{1, 1, std::ssize(expected_rows), 64};
  const Dims k{1, 1, keys, 64};
  return {"AttentionForward",
          {},
          {{"q", zeros(q)}, {"k", zeros(k)}, {"v", along(k, 2, {1, 2, 3, 4, 5})}},
          {{"y", along(q, 2, expected_rows)}}};
}

/// On a GPU, a test runs a second time, with cuDNN wherever it can.
PlanOptions each_preference() {
  const int run = GENERATE(range(0, backend() == Backend::cuda ? 2 : 1));
  return run == 0 ? attention.plans : attention_on_cudnn.plans;
}

struct Attention : TestDevice {
  Attention() : TestDevice({.plans = each_preference()}) {}

  Device mock = runtime.open({.backend = Backend::mock}).value();
  Draws draws{1};

  /// Gives the backward case, with the mock's results.
  OperationCase check_both_passes(OperationCase forward, DType dtype, double padding = 0) {
    OperationCase backward = backward_of(draws, forward);
    backward.outputs = run_case(mock, attention, backward, DType::f64);
    forward = with_reference(forward);
    for (OperationCase* given : {&forward, &backward}) {
      spoil_padding(*given, padding);
      check_case(gpu, *given, dtype);
    }
    return backward;
  }
};

TEST_CASE_METHOD(Attention, "A fully masked row gives 0, and no gradient", "[device][attention]") {
  constexpr double no = -HUGE_VAL;
  OperationCase given = averaging(4, {1, 1.5, 0, 2.5});
  given.inputs["bias"] = {{4, 4}, {0, no, no, no, 0, 0, no, no, no, no, no, no, 0, 0, 0, 0}};
  check_case(gpu, given, DType::f16);

  given = attention_case(draws, {1, 1, 1, 128, 128, 64, 64});
  given.inputs["bias"] = along({1, 1, 128, 128}, 0, {0});
  std::fill_n(given.inputs["bias"].values.begin(), 128, no);
  const Arrays gradients =
      run_case(gpu, attention, check_both_passes(given, DType::bf16), DType::bf16);
  for (const char* name : {"dq", "dbias"}) {
    const Array& gradient = gradients.at(name);
    check_elements({gradient.values.begin(), gradient.values.begin() + gradient.shape[3]},
                   std::vector<double>(gradient.shape[3]), DType::bf16, 0);
  }
}

TEST_CASE_METHOD(Attention, "A causal mask hangs from the anchor named", "[device][attention]") {
  using Rows = std::vector<double>;
  for (const auto& [keys, anchor, rows] :
       {std::tuple{5, top_left, Rows{1, 1.5}}, std::tuple{5, bottom_right, Rows{2.5, 3}},
        std::tuple{2, top_left, Rows{1, 1.5, 1.5, 1.5, 1.5}},
        std::tuple{2, bottom_right, Rows{0, 0, 0, 1, 1.5}}}) {
    OperationCase given = averaging(keys, rows);
    given.parameters = {{"anchor", {anchor}}, {"after", {0}}};
    check_case(gpu, given, DType::f16);
  }
}

TEST_CASE_METHOD(Attention, "One token decodes with grouped heads", "[device][attention]") {
  const Dims q{2, 8, 1, 128};
  for (const std::int64_t keys : {1, 127, 128, 129, 300}) {
    const Dims k{2, 2, keys, 128};
    const Parameters causal{{"anchor", {bottom_right}}, {"after", {0}}};
    check_case(gpu,
               {"AttentionForward",
                causal,
                {{"q", exact_array(draws, q)}, {"k", zeros(k)}, {"v", along(k, 1, {1, 2})}},
                {{"y", along(q, 1, {1, 1, 1, 1, 2, 2, 2, 2})}}},
               DType::bf16);

    const OperationCase given =
        with_reference(attention_case(draws, {2, 8, 2, 1, keys, 128, 128}, causal));
    Call call{given, DType::bf16};
    for (const auto& [name, array] : given.inputs) {
      const auto layout =
          name == "q" ? detail::Layout{q, {1536, 128, 1536, 1}} : detail::Layout::packed(k);
      call.operands[name] = make_operand(gpu, DType::bf16, layout, array.values);
    }
    call.operands["y"] = nan_operand(gpu, DType::bf16, q, Placement::row_major);
    INFO("q from a packed buffer, with " << keys << " keys");
    check_success(attention.send(gpu, call).get());
    check_elements(read(gpu, call.operand("y")), given.outputs.at("y").values, DType::bf16, 0.25);
  }
  const auto three_heads = gpu.zeros<BFloat16>({2, 3, 5, 128});
  check_error(gpu.send(AttentionForward<BFloat16>{gpu.zeros<BFloat16>(q), three_heads, three_heads,
                                                  gpu.zeros<BFloat16>(q)})
                  .get(),
              ErrorCode::invalid_argument, "q has 8 heads, which is no multiple of k's 3");
}

TEST_CASE_METHOD(Attention, "Attention takes any head size", "[device][attention]") {
  for (const std::int64_t size : {0, 1, 7, 20, 72, 80, 192, 256, 264}) {
    check_both_passes(attention_case(draws, {1, 2, 2, 17, 17, size, size}), DType::f16);
  }
  check_both_passes(attention_case(draws, {1, 2, 2, 17, 17, 192, 128}), DType::f16);
  check_both_passes(attention_case(draws, {1, 2, 2, 17, 17, 20, 0}), DType::f16);
  check_both_passes(attention_case(draws, {1, 2, 2, 17, 17, 600, 300}), DType::f32);
}

TEST_CASE_METHOD(Attention, "What lies past a length has no effect", "[device][attention]") {
  Parameters given{{"query_lengths", {70, 0, 33, 40, 999}}, {"key_lengths", {129, 50, 0, 9, 64}}};
  for (const bool causal : {false, true}) {
    if (causal) {
      given.insert({{"anchor", {bottom_right}}, {"after", {0}}});
    }
    for (const double padding : {std::nan(""), 60000.0}) {
      INFO("padded with " << padding);
      check_both_passes(attention_case(draws, {5, 2, 1, 72, 136, 32, 32}, given), DType::f16,
                        padding);
    }
  }
}

TEST_CASE_METHOD(Attention, "Attention bears scores far from zero", "[device][attention]") {
  // exp(0 - log_sum_exp) overflows here, which has shown at the end of a half-filled tile.
  OperationCase given = attention_case(draws, {1, 1, 1, 64, 192, 64, 64});
  given.inputs["bias"] = along({1, 1, 64, 192}, 0, {-120});
  check_both_passes(given, DType::bf16);

  // A finite bias hides nothing, however low.
  given = averaging(4, {2.5, 2.5});
  given.inputs["bias"] = along({1, 1, 2, 4}, 2, {-0x1.FEp127, -0x1p30});
  check_case(gpu, given, DType::bf16);
  check_case(gpu, given, DType::f32);
}

TEST_CASE_METHOD(Attention, "Attention bears huge queries and keys", "[device][attention]") {
  for (const double size : {30.0, 250.0, 2000.0, 30000.0}) {
    INFO("q and k hold " << size);
    OperationCase given = averaging(4, {2.5, 2.5});
    for (const char* name : {"q", "k"}) {
      std::ranges::fill(given.inputs[name].values, size);
    }
    check_case(gpu, given, DType::f16);
    given.parameters = {{"scale", {0.3}}};
    check_case(gpu, given, DType::bf16);
    given.parameters = {{"key_lengths", {4}}};
    check_case(gpu, given, DType::f16);
  }
}

TEST_CASE("Attention keeps its results when engines are timed", "[device][attention]") {
  const TestDevice device({.plans = {.time_engines = true, .barred = {"tensor cores"}}});
  Draws draws(1);
  for (const Parameters& given : {Parameters{}, Parameters{{"key_lengths", {100}}}}) {
    check_case(device.gpu, with_reference(attention_case(draws, {1, 2, 2, 64, 128, 64, 64}, given)),
               DType::f16);
  }
}

TEST_CASE_METHOD(Attention, "A NaN in a query spoils its row alone", "[device][attention]") {
  for (const std::int64_t keys : {8, 300}) {
    OperationCase given = attention_case(draws, {1, 2, 1, 3, keys, 16, 16});
    given.inputs["q"].values[20] = std::nan("");
    given = with_reference(given);
    CHECK(std::ranges::count_if(given.outputs["y"].values, [](double y) { return y != y; }) == 16);
    check_case(gpu, given, DType::f16);
    check_case(gpu, given, DType::f32);
  }
}

TEST_CASE_METHOD(Attention, "Attention takes empty tensors", "[device][attention]") {
  const auto empty = gpu.zeros<float>({0, 4, 16, 64});
  AttentionForward<float> request{empty, empty, empty};
  request.y = gpu.zeros<float>(request.output_shape().value());
  CHECK(request.y.shape() == Dims{0, 4, 16, 64});
  check_success(gpu.synchronize().get());
  const std::uint64_t launched = gpu.statistics().requests_launched;
  check_success(gpu.send(request).get());
  CHECK(gpu.statistics().requests_launched == launched);
  request.k = gpu.zeros<float>({0, 4, 16, 32});
  check_error(gpu.send(request).get(), ErrorCode::invalid_argument, "k has shape [0, 4, 16, 32]");

  for (const AttentionSizes& sizes : {AttentionSizes{1, 2, 1, 3, 0, 8, 8},
                                      {1, 2, 1, 0, 3, 8, 8},
                                      {1, 0, 1, 3, 3, 8, 8},
                                      {0, 2, 1, 3, 3, 8, 8}}) {
    OperationCase given = attention_case(draws, sizes);
    given.inputs["bias"] = {{1}, {1}};
    check_both_passes(given, DType::f16);
  }
}

TEST_CASE_METHOD(Attention, "Attention writes past 2^31 elements", "[device][attention][large]") {
  const std::int64_t queries = (backend() == Backend::cuda ? 1 << 23 : 64) + 1;
  const auto threes = gpu.upload<Half>({1}, {Half(3)}).buffer();
  const auto constant = [&](std::int64_t rows, std::int64_t columns) {
    return threes.view({2, 1, rows, columns}, {0, 0, 0, 0}, 0);
  };
  const auto y = gpu.zeros<Half>({2, 1, queries, 128});
  gpu.send(AttentionForward<Half>{constant(queries, 1), constant(2, 1), constant(2, 128), y});
  CHECK(holds_only(gpu, y.slice(2, queries - 2, queries), Half(3)));
}

}  // namespace
}  // namespace cuactor::test::attention_limits_tests
