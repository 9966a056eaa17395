#include <cmath>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/messages/ops/dropout.hpp>

#include "support/family.hpp"

namespace cuactor::test::dropout_tests {
namespace {

using Mask = Tensor<std::uint8_t>;

/// The harness's tensors are floating, so the mask goes through one of bytes in the same layout.
Future<void> send(const Sender& sender, const Call& call) {
  const detail::Layout& layout = call.operand("mask").ref.layout;
  const Mask mask = sender.zeros<std::uint8_t>({layout.offset + layout.extent()})
                        .buffer()
                        .view(layout.shape, layout.strides, layout.offset);
  const double probability = call.number("probability");
  return detail::visit_floating(call.dtype, [&]<class T>() {
    if (call.is("DropoutBackward")) {
      sender.send(Cast<T, std::uint8_t>{call.tensor<T>("mask"), mask});
      return sender.send(
          DropoutBackward<T>{call.tensor<T>("dy"), call.tensor<T>("dx"), mask, probability});
    }
    const Future<void> dropped =
        sender.send(DropoutForward<T>{call.tensor<T>("x"), call.tensor<T>("y"), mask, probability,
                                      static_cast<std::uint64_t>(call.integer("seed")),
                                      static_cast<std::uint64_t>(call.integer("offset"))});
    return when_all(dropped, sender.send(Cast<std::uint8_t, T>{mask, call.tensor<T>("mask")}));
  });
}

const Family family{"dropout", send};

OperationCase forward_case(Draws& draws, const Dims& shape, double probability) {
  return {"DropoutForward",
          {{"probability", {probability}},
           {"seed", {static_cast<double>(draws.between(0, 1 << 30) * 1000)}},
           {"offset", {static_cast<double>(draws.between(0, 1 << 30) * 1000)}}},
          {{"x", random_array(draws, shape)}},
          {{"y", {shape}}, {"mask", {shape}}}};
}

TEST_CASE("Philox gives Random123's known answers", "[dropout]") {
  using detail::philox;
  using Words = detail::PhiloxWords;
  CHECK(philox(0, 0, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("Dropout's backward pass matches PyTorch", "[device][dropout]") {
  check_fixtures(family);
}

TEST_CASE("Dropout's mask is the documented one in every dtype and layout", "[device][dropout]") {
  const TestDevice device;
  Draws draws(1);
  for (const Dims& shape : {Dims{2, 8, 3, 8}, Dims{3, 5, 7}}) {
    const OperationCase given = forward_case(draws, shape, 0.25);
    const auto seed = static_cast<std::uint64_t>(given.parameters.at("seed")[0]);
    const auto offset = static_cast<std::uint64_t>(given.parameters.at("offset")[0]);
    std::vector<double> mask;
    std::vector<double> y;
    for (const double x : given.inputs.at("x").values) {
      mask.push_back(detail::philox(seed, y.size() / 4, offset)[y.size() % 4] >= 1U << 30U ? 1 : 0);
      y.push_back(x * mask.back() / 0.75);
    }
    for (const DType dtype : floating_dtypes) {
      for (const Placement placement : placements) {
        CAPTURE(shape, dtype, placement);
        const Arrays outputs = run_case(device.gpu, family, given, dtype, placement);
        CHECK(outputs.at("mask").values == mask);
        check_elements(outputs.at("y").values, y, dtype, 0.01);
      }
    }
  }
}

TEST_CASE("Dropout matches the mock on random cases", "[device][dropout]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims drawn = random_shape(draws, 0, 5);
    OperationCase given =
        forward_case(draws, drawn, draws.one_of(std::array{0.0, 0.1, 0.5, 0.9, 1.0}));
    if (draws.between(0, 2) == 0) {
      Array mask = random_array(draws, drawn);
      for (double& value : mask.values) {
        value = value < 0 ? 0 : std::ceil(2 * value);
      }
      given = {"DropoutBackward",
               given.parameters,
               {{"dy", given.inputs.at("x")}, {"mask", mask}},
               {{"dx", {drawn}}}};
    }
    if (draws.between(0, 2) == 0) {
      given.in_place = {given.inputs.contains("x") ? std::pair{"y", "x"} : std::pair{"dx", "dy"}};
    }
    return given;
  });
}

TEST_CASE("Dropout's gradient matches finite differences", "[device][dropout]") {
  Draws draws(1);
  check_gradients(family, forward_case(draws, {4, 5}, 0.3), "DropoutBackward", {"y"}, {"x"});
}

TEST_CASE("Dropout drops at its rate, and independently", "[device][dropout]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::size_t count = 1 << 16;
  const Tensor<float> ones = gpu.upload<float>({count + 4}, std::vector<float>(count + 4, 1));
  for (const double probability : {0.0, 0.02, 0.5, 0.8, 1.0}) {
    const auto dropped = [&](std::uint64_t seed, std::uint64_t offset) {
      const Tensor<float> y = gpu.uninitialized<float>(ones.shape());
      gpu.send(DropoutForward<float>{
          .x = ones, .y = y, .probability = probability, .seed = seed, .offset = offset});
      return read(gpu, y);
    };
    const std::vector<float> first = dropped(7, 0);
    const auto check_both_dropped = [&](const std::vector<float>& other, std::size_t lag,
                                        double rate) {
      double both = 0;
      for (std::size_t index = 0; index < count; ++index) {
        both += first[index + lag] == 0 && other[index] == 0 ? 1 : 0;
      }
      CAPTURE(probability, lag, rate);
      CHECK(std::abs(both - (count * rate)) <= 5 * std::sqrt(count * rate * (1 - rate)));
    };
    check_both_dropped(first, 0, probability);
    for (const std::size_t lag : {0U, 1U, 4U}) {
      check_both_dropped(dropped(8, 0), lag, probability * probability);
      check_both_dropped(dropped(7, 1), lag, probability * probability);
      check_both_dropped(first, lag, lag == 0 ? probability : probability * probability);
    }
  }
}

TEST_CASE("A bad dropout is refused with its reason", "[device][dropout]") {
  const TestDevice device;
  const auto reason_is = [&](std::string_view text, const auto& request) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = device.gpu.zeros<float>({4});
  const Mask mask = device.gpu.zeros<std::uint8_t>({3});
  using Forward = DropoutForward<float>;
  for (const double probability : {-0.1, 1.5, std::nan("")}) {
    reason_is("DropoutForward: probability is", Forward{x, x, {}, probability});
  }
  reason_is("mask has shape [3], but x has [4]", Forward{x, x, mask});
  reason_is("y has shape [2], but x has [4]", Forward{x, x.slice(0, 0, 2)});
  reason_is("overlaps", Forward{x.slice(0, 0, 3), x.slice(0, 1, 4)});
  reason_is("DropoutBackward: mask", DropoutBackward<float>{x, x});
  reason_is("mask has shape [3], but dy has [4]", DropoutBackward<float>{x, x, mask});
}

}  // namespace
}  // namespace cuactor::test::dropout_tests
