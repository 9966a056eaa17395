// Boolean masks: the patterns of real models, and the bias that cuDNN gets in their place.

#include <algorithm>
#include <cmath>
#include <utility>

#include <cuactor/kernels/attention/mask_as_bias.hpp>

#include "kernels/attention/attention_case.hpp"

namespace cuactor::test::attention_masks_tests {
namespace {

using Slot = detail::AttentionSlot;

/// [batch, 1, 1, keys], which hides each entry's first few keys.
Array left_padding(const std::vector<std::int64_t>& hidden, std::int64_t keys) {
  Array mask{{std::ssize(hidden), 1, 1, keys}, {}, DType::boolean};
  for (const Dims& at : all_coordinates(mask.shape)) {
    mask.values.push_back(at[3] >= hidden[at[0]] ? 1 : 0);
  }
  return mask;
}

TEST_CASE_METHOD(TestDevice, "Attention honours left padding", "[device][attention]") {
  Draws draws(1);
  // Under the causal mask, the first queries of a padded entry see nothing.
  for (const auto& [queries, keys] : {std::pair{70, 70}, std::pair{1, 300}}) {
    OperationCase given = attention_case(draws, {3, 2, 1, queries, keys, 16, 16},
                                         {{"anchor", {bottom_right}}, {"after", {0}}});
    given.inputs["boolean_mask"] = left_padding({0, keys - 4, keys}, keys);
    given.outputs.erase("log_sum_exp");
    given = with_reference(given);
    for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
      check_case(gpu, given, dtype);
    }
  }
}

TEST_CASE_METHOD(TestDevice, "A boolean mask hides a score that is NaN", "[device][attention]") {
  Draws draws(1);
  OperationCase given = attention_case(draws, {2, 1, 1, 3, 8, 16, 16});
  given.inputs["boolean_mask"] = left_padding({2, 8}, 8);
  given.inputs["bias"] = exact_array(draws, {8});
  given = with_reference(given);
  given.inputs["k"].values[0] = given.inputs["bias"].values[1] = std::nan("");
  // The second entry sees nothing, so not even its values matter.
  given.inputs["v"].values.back() = std::nan("");
  check_case(gpu, given, DType::f16);
  check_case(gpu, given, DType::f32);

  const TestDevice with_products({.plans = {.barred = {"cuDNN", "own kernel"}}});
  for (const DType dtype : floating_dtypes) {
    check_case(with_products.gpu, given, dtype);
  }
}

TEST_CASE("cuDNN gets a boolean mask as a bias, and no soft cap", "[attention]") {
  Draws draws(1);
  const Array mask = random_integers(draws, {2, 1, 3, 11}, 0, 1);
  const Array bias = exact_array(draws, {4, 1, 11});
  std::vector<Boolean> flags = converted<Boolean>(mask.values);
  std::vector<BFloat16> added = converted<BFloat16>(bias.values);
  detail::Arguments arguments{.tensors = {Slot::dy, {.present = false}},
                              .parameter_bytes = detail::bytes_of(detail::AttentionParameters{})};
  const auto give = [&](std::size_t slot, const Dims& shape, void* data = nullptr) {
    arguments.tensors[slot] = {detail::Layout::packed(shape), data,
                               slot == Slot::boolean_mask ? DType::boolean : DType::bf16};
  };
  const auto give_sizes = [&](std::int64_t queries, std::int64_t keys) {
    for (const std::size_t slot : {Slot::q, Slot::k, Slot::v, Slot::y}) {
      give(slot, {2, 4, slot == Slot::k || slot == Slot::v ? keys : queries, 8});
    }
  };
  const auto settings = [&] { return detail::attention::cudnn_settings(arguments, 91900); };
  give_sizes(3, 11);
  give(Slot::boolean_mask, mask.shape, flags.data());
  CHECK(settings().value().repairs);

  for (const std::int64_t heads : {1, 4}) {
    if (heads == 4) {
      give(Slot::bias, bias.shape, added.data());
    }
    std::vector<double> expected;
    for (const Dims& at : all_coordinates({2, heads, 3, 16})) {
      const double seen = heads == 4 ? broadcast_at(bias, at) : 0;
      const double within = broadcast_at(mask, at) != 0 ? seen : -HUGE_VAL;
      expected.push_back(at[3] < 11 ? within : 0);
    }
    std::vector<BFloat16> made(expected.size(), BFloat16(9));
    const detail::attention::MaskAsBias job(detail::attention::Problem(arguments), made.data());
    REQUIRE(job.count() * 8 == std::ssize(made));
    for (std::int64_t item = 0; item < job.count(); ++item) {
      job(item);
    }
    CHECK(converted<double>(made) == expected);
  }

  arguments.tensors[Slot::bias].present = false;
  give_sizes(16384, 16384);
  give(Slot::boolean_mask, {16384});
  check_error(settings(), ErrorCode::unsupported, "boolean mask is too large");
  give(Slot::boolean_mask, {16384, 16384});
  CHECK(settings().has_value());
  arguments.parameter_bytes = detail::bytes_of(detail::AttentionParameters{.soft_cap = 30});
  check_error(settings(), ErrorCode::unsupported, "soft cap");
}

}  // namespace
}  // namespace cuactor::test::attention_masks_tests
