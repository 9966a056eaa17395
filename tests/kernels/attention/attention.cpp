#include <algorithm>
#include <cmath>

#include <cuactor/messages/ops/dropout.hpp>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_tests {
namespace {

bool one_in(Draws& draws, std::int64_t count) {
  return draws.between(1, count) == 1;
}

AttentionSizes draw_sizes(Draws& draws) {
  const std::int64_t key_heads = draws.between(1, 2);
  const std::int64_t heads = key_heads * draws.one_of(std::array{1, 1, 2, 3});
  if (one_in(draws, 2)) {
    const std::int64_t size = draws.one_of(std::array{16, 32, 64, 64, 128});
    return {draws.between(1, 2),
            heads,
            key_heads,
            draws.one_of(std::array{1, 1, 16, 64, 65, 128}),
            draws.one_of(std::array{24, 64, 77, 128, 130, 264}),
            size,
            one_in(draws, 6) ? 32 : size};
  }
  const auto size = [&](std::int64_t usual, std::int64_t most) {
    return one_in(draws, 30) ? 0 : draws.between(1, one_in(draws, 5) ? most : usual);
  };
  return {size(2, 3), heads, key_heads, size(20, 140), size(20, 300), size(20, 270), size(20, 270)};
}

Array draw_bias(Draws& draws, const Dims& scores) {
  Dims shape;
  for (auto axis = draws.one_of(std::array<std::size_t, 7>{0, 0, 0, 1, 2, 3, 4}); axis < 4;
       ++axis) {
    shape.push_back(one_in(draws, axis < 2 ? 2 : 5) ? 1 : scores[axis]);
  }
  Array bias = exact_array(draws, shape);
  const double least = draws.one_of(std::array{-2.0, -0.5, 0.9});
  std::ranges::replace_if(bias.values, [&](double value) { return value < least; }, -HUGE_VAL);
  return bias;
}

OperationCase draw_forward(Draws& draws) {
  const AttentionSizes sizes = draw_sizes(draws);
  OperationCase given = attention_case(draws, sizes);
  const auto set = [&](const char* name, auto value) {
    given.parameters[name].push_back(static_cast<double>(value));
  };
  if (one_in(draws, 2)) {
    set("anchor", draws.between(1, 2));
    if (!one_in(draws, 8)) {
      set("after", one_in(draws, 4) ? draws.between(1, 40) : 0);
    }
    if (one_in(draws, 2)) {
      set("before", draws.between(0, 70));
    }
  }
  for (const auto& [name, size] :
       {std::pair{"query_lengths", sizes.queries}, std::pair{"key_lengths", sizes.keys}}) {
    for (std::int64_t count = one_in(draws, 3) ? sizes.batch : 0; count > 0; --count) {
      set(name, one_in(draws, 8) ? draws.one_of(std::array{0, -3, INT32_MAX})
                                 : draws.between(0, size) + 1);
    }
  }
  if (one_in(draws, 4)) {
    set("scale", draws.one_of(std::array{0.5, 0.25, 0.03, 0.0, -0.25}));
  }
  if (one_in(draws, 5)) {
    set("dropout", draws.one_of(std::array{0.1, 0.5, 0.5, 1.0}));
    set("seed", draws.between(0, 1 << 30) << 20);
    set("offset", draws.between(0, 9));
  }
  if (one_in(draws, 4)) {
    given.inputs["bias"] = draw_bias(draws, {sizes.batch, sizes.heads, sizes.queries, sizes.keys});
  }
  return given;
}

/// With what only the forward pass takes.
OperationCase draw_masked_or_capped(Draws& draws) {
  OperationCase given = draw_forward(draws);
  const bool caps = one_in(draws, 3);
  if (caps) {
    given.parameters["soft_cap"] = {draws.one_of(std::array{0.25, 2.0, 50.0})};
  }
  if (!caps || one_in(draws, 2)) {
    const Dims& q = given.inputs["q"].shape;
    Array mask = draw_bias(draws, {q[0], q[1], q[2], given.inputs["k"].shape[2]});
    for (double& value : mask.values) {
      value = value > -0.75 ? 1 : 0;
    }
    mask.dtype = DType::boolean;
    given.inputs["boolean_mask"] = mask;
  }
  if (one_in(draws, 2)) {
    given.outputs.erase("log_sum_exp");
  }
  spoil_padding(given, draws.one_of(std::array{std::nan(""), 0.0}));
  return given;
}

OperationCase draw_case(Draws& draws) {
  OperationCase given = draw_forward(draws);
  if (one_in(draws, 2)) {
    given = backward_of(draws, given);
    if (one_in(draws, 3)) {
      given.outputs.erase("dbias");
    }
    // A broadcast bias sums very many slopes.
    given.scale *= given.outputs.contains("dbias") ? 4 : 1;
  } else if (one_in(draws, 2)) {
    given.outputs.erase("log_sum_exp");
  }
  spoil_padding(given, draws.one_of(std::array{std::nan(""), HUGE_VAL, 1024.0, 0.0}));
  return given;
}

TEST_CASE("Attention matches PyTorch in both directions", "[device][attention]") {
  check_fixtures(attention_fallback);
  if (backend() == Backend::mock) {
    check_fixtures(attention);
    return;
  }
  // cuDNN compiles a kernel for each plan, which is too slow for every dtype and placement.
  const TestDevice device;
  Draws draws(1);
  for (const OperationCase& given : read_fixtures(attention.name)) {
    const DType dtype = draws.one_of(std::array{DType::f16, DType::bf16});
    check_case(device.gpu, given, dtype, draws.one_of(placements));
  }
}

TEST_CASE("Attention matches the mock on random cases", "[device][attention]") {
  // cuDNN compiles a kernel for each plan.
  check_random_cases(attention, draw_case, backend() == Backend::mock ? 100 : 30);
  if (backend() == Backend::cuda) {
    check_random_cases(attention_on_cudnn, draw_case, 20);
  }
}

TEST_CASE("Attention's fallback matches the mock on random cases", "[device][attention]") {
  check_random_cases(attention_fallback, draw_case, backend() == Backend::mock ? 30 : 100);
}

TEST_CASE("Attention matches its formula on random cases", "[device][attention]") {
  const TestDevice device;
  Draws draws(3);
  for (int count = 0; count < 40; ++count) {
    check_case(device.gpu, with_reference(draw_forward(draws)), DType::f64);
  }
}

TEST_CASE("Attention with a boolean mask or a soft cap matches the mock and its formula",
          "[device][attention]") {
  check_random_cases(attention, draw_masked_or_capped, 8);
  const TestDevice device({.plans = attention_fallback.plans});
  Draws draws(5);
  for (int count = 0; count < 12; ++count) {
    check_case(device.gpu, with_reference(draw_masked_or_capped(draws)),
               draws.one_of(floating_dtypes), draws.one_of(placements));
  }
}

TEST_CASE("Attention's gradients match finite differences", "[device][attention]") {
  Draws draws(4);
  for (const Parameters& parameters :
       {Parameters{{"scale", {1.5}}}, Parameters{{"anchor", {top_left}}, {"after", {0}}},
        Parameters{{"anchor", {bottom_right}},
                   {"before", {1}},
                   {"after", {1}},
                   {"query_lengths", {2, 3}},
                   {"key_lengths", {4, 1}}},
        Parameters{{"dropout", {0.4}}, {"seed", {5}}, {"offset", {6}}}}) {
    OperationCase given = attention_case(draws, {2, 2, 1, 3, 4, 2, 3}, parameters);
    given.inputs["bias"] = exact_array(draws, {2, 1, 4});
    check_gradients(attention, given, "AttentionBackward", {"y"}, {"q", "k", "v", "bias"});
  }
}

TEST_CASE("Both passes of attention drop the weights that DropoutForward would",
          "[device][attention]") {
  const TestDevice device;
  constexpr std::int64_t size = 128;
  const Dims shape{1, 1, size, size};
  Array identity{shape, std::vector<double>(size * size)};
  const Array zeros = identity;
  for (std::int64_t row = 0; row < size; ++row) {
    identity.values[row * (size + 1)] = 1;
  }
  std::vector<std::vector<std::uint8_t>> masks;
  for (const auto& [seed, offset] : {std::pair{11U, 0U}, std::pair{11U, 1U}, std::pair{12U, 0U}}) {
    const auto x = device.gpu.zeros<float>(shape);
    const auto mask = device.gpu.zeros<std::uint8_t>(shape);
    device.gpu.send(DropoutForward<float>{
        .x = x, .y = x, .mask = mask, .probability = 0.25, .seed = seed, .offset = offset});

    // With equal scores, and the identity for v and dy, y is the weights and dv their transpose.
    OperationCase given{"AttentionForward",
                        {{"dropout", {0.25}}, {"seed", {1.0 * seed}}, {"offset", {1.0 * offset}}},
                        {{"q", zeros}, {"k", zeros}, {"v", identity}},
                        {{"y", {shape}}, {"log_sum_exp", {{1, 1, size}}}}};
    const Arrays saved = run_case(device.gpu, attention, given, DType::f16);
    given.operation = "AttentionBackward";
    given.inputs.insert(saved.begin(), saved.end());
    given.inputs["dy"] = identity;
    given.outputs = {{"dq", {shape}}, {"dk", {shape}}, {"dv", {shape}}};
    const Array dv = run_case(device.gpu, attention, given, DType::f16).at("dv");

    std::vector<std::uint8_t>& kept = masks.emplace_back();
    std::vector<double> weights;
    std::vector<double> backward_weights;
    for (std::int64_t index = 0; index < size * size; ++index) {
      kept.push_back(saved.at("y").values[index] != 0 ? 1 : 0);
      weights.push_back(kept.back() / 0.75 / size);
      backward_weights.push_back(dv.values[(index % size * size) + (index / size)]);
    }
    CHECK(std::ranges::equal(kept, read(device.gpu, mask)));
    check_elements(saved.at("y").values, weights, DType::f16, 0);
    check_elements(backward_weights, weights, DType::f16, 0);
    // Four standard deviations.
    CHECK(std::abs(std::ranges::count(kept, 1) - (size * size * 3 / 4)) < 222);
  }
  for (const std::size_t other : {1, 2}) {
    std::int64_t differing = 0;
    for (std::int64_t index = 0; index < size * size; ++index) {
      differing += masks[0][index] ^ masks[other][index];
    }
    CHECK(std::abs(differing - (size * size * 3 / 8)) < 248);
  }
  CHECK(device.gpu.statistics().plans_built == 0);
}

TEST_CASE("Bad attention is refused with its reason", "[device][attention]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refused = [&](auto request, auto field, const auto& value, std::string_view reason) {
    request.*field = value;
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  };
  using Forward = AttentionForward<float>;
  Forward forward{zeros({2, 4, 3, 8}), zeros({2, 2, 5, 8}), zeros({2, 2, 5, 6})};
  forward.y = zeros(forward.output_shape().value());
  forward.log_sum_exp = zeros(forward.statistics_shape().value());
  refused(forward, &Forward::q, zeros({4, 3, 8}), "AttentionForward: q has shape [4, 3, 8]");
  refused(forward, &Forward::q, zeros({2, 3, 3, 8}), "3 heads, which is no multiple of k's 2");
  refused(forward, &Forward::k, zeros({2, 2, 5, 7}), "k has shape [2, 2, 5, 7]");
  refused(forward, &Forward::v, zeros({2, 2, 4, 6}), "v has shape [2, 2, 4, 6]");
  refused(forward, &Forward::y, zeros({2, 4, 3, 8}), "but must be [2, 4, 3, 6]");
  refused(forward, &Forward::log_sum_exp, zeros({2, 4}), "log_sum_exp has shape [2, 4]");
  refused(forward, &Forward::bias, zeros({2, 3, 5}),
          "does not broadcast to the scores' [2, 4, 3, 5]");
  refused(forward, &Forward::bias, zeros({1, 1, 1, 1, 1}), "does not broadcast");
  refused(forward, &Forward::boolean_mask, device.gpu.zeros<Boolean>({3, 4}),
          "boolean_mask has shape [3, 4], which does not broadcast to the scores' [2, 4, 3, 5]");
  for (const double cap : {-1.0, 1e-50, HUGE_VAL, std::nan("")}) {
    refused(forward, &Forward::soft_cap, cap, "soft_cap is");
  }
  const auto three = device.gpu.zeros<std::int32_t>({3});
  refused(forward, &Forward::query_lengths, three, "query_lengths has shape [3], but must be [2]");
  refused(forward, &Forward::key_lengths, three, "key_lengths has shape [3]");
  refused(forward, &Forward::mask, AttentionMask{.after = 0}, "must be top_left or bottom_right");
  refused(forward, &Forward::mask, AttentionMask::window(Anchor::top_left, -1, 0), "before is -1");
  refused(forward, &Forward::mask, AttentionMask::causal(Anchor{3}), "mask.anchor is 3");
  refused(forward, &Forward::scale, HUGE_VAL, "scale is inf");
  refused(forward, &Forward::dropout, 1.5, "dropout is 1.5");
  refused(forward, &Forward::dropout, std::nan(""), "dropout is nan");
  check_error(Forward{forward.q, forward.k}.output_shape(), ErrorCode::invalid_argument,
              "AttentionForward: v is not set");
  check_success(device.gpu.send(forward).get());

  using Backward = AttentionBackward<float>;
  Backward backward{forward.q,           forward.k,           forward.v,
                    forward.y,           forward.log_sum_exp, zeros({2, 4, 3, 6}),
                    zeros({2, 4, 3, 8}), zeros({2, 2, 5, 8}), zeros({2, 2, 5, 6})};
  refused(backward, &Backward::log_sum_exp, Tensor<float>(), "Backward: log_sum_exp is not set");
  refused(backward, &Backward::dy, zeros({1}), "dy has shape [1]");
  refused(backward, &Backward::dq, zeros({1}), "dq has shape [1]");
  refused(backward, &Backward::dk, zeros({2, 4, 5, 8}), "but must be [2, 2, 5, 8]");
  refused(backward, &Backward::dv, zeros({1}), "dv has shape [1]");
  refused(backward, &Backward::dbias, zeros({5}), "dbias is set, but bias is not");
  backward.bias = zeros({3, 5});
  refused(backward, &Backward::dbias, zeros({5}), "dbias has shape [5], but must be [3, 5]");
  check_success(device.gpu.send(backward).get());
  refused(forward, &Forward::y, forward.q.slice(3, 0, 6), "overlaps q");
}

}  // namespace
}  // namespace cuactor::test::attention_tests
