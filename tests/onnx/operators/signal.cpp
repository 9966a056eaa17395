#include <complex>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::signal_operator_tests {
namespace {

using namespace math_node;

HostArray whole_number(std::int64_t value) {
  return {{}, Integers{value}};
}

/// The one-sided STFT by its definition.
Reals spectrogram(const Reals& signal, const Reals& window, std::size_t step) {
  Reals parts;
  for (std::size_t start = 0; start + window.size() <= signal.size(); start += step) {
    for (std::size_t k = 0; 2 * k <= window.size(); ++k) {
      std::complex<double> sum;
      for (std::size_t n = 0; n < window.size(); ++n) {
        const double turns = static_cast<double>(k * n) / static_cast<double>(window.size());
        sum += signal[start + n] * window[n] * std::polar(1.0, -2 * std::numbers::pi * turns);
      }
      parts.insert(parts.end(), {sum.real(), sum.imag()});
    }
  }
  return parts;
}

TEST_CASE("STFT follows its definition, also when a shape recurs", "[device][signal]") {
  const TestDevice device;
  const HostArray window = random_floats({60}, 9);
  OneNode node{"STFT", 17, {random_floats({1, 1500})}, {whole_number(25), window}};
  const Model model = node.load(device.gpu).value();
  for (std::uint32_t seed = 1; seed <= 4; ++seed) {
    node.inputs = {random_floats({1, 1500}, seed)};
    const HostArray y = node.run(model).value()[0];
    REQUIRE(y.shape() == Dims{1, 58, 31, 2});
    const Reals parts = y.to_reals();
    CHECK(relative_error(parts, spectrogram(node.inputs[0].to_reals(), window.to_reals(), 25)) <
          1e-6);
    // The first and the middle frequency are exactly real.
    CHECK(parts[1] == 0);
    CHECK(parts[61] == 0);
  }
}

TEST_CASE("DFT pads or cuts a signal to its length, and sums f16 in f32", "[device][signal]") {
  const TestDevice device;
  OneNode node{"DFT", 17, {array_of({1, 2, 1}, {1, 2})}, {whole_number(4)}};
  CHECK(node.result(device.gpu).to_reals() == Reals{3, 0, 1, -2, -1, 0, 1, 2});
  node.constants = {whole_number(1)};
  CHECK(node.result(device.gpu).to_reals() == Reals{1, 0});

  const OneNode inverse{"DFT",
                        20,
                        {array_of<Half>({3, 2}, {60000, 7, 60000, 0, 60000, 7})},
                        {},
                        {{"inverse", 1}, {"onesided", 1}},
                        {DType::f16}};
  CHECK(inverse.result(device.gpu).to_reals() == Reals{60000, 0, 0, 0});
}

TEST_CASE("Signal operators refuse lengths that they cannot take", "[signal]") {
  const TestDevice device;
  // The lengths are inputs, so they are refused in the run.
  const auto run = [&](const char* type, std::int64_t number) {
    return OneNode{type, 17, {random_floats({1, 8, 1}), whole_number(number)}}.run(device.gpu);
  };
  check_error(run("DFT", 8193), ErrorCode::unsupported, "at most 8192");
  check_error(run("DFT", 0), ErrorCode::invalid_argument, "the length is 0");
  check_error(run("STFT", 0), ErrorCode::invalid_argument, "a step of 0");
  check_error(OneNode{"HannWindow", 17, {whole_number(-1)}}.run(device.gpu),
              ErrorCode::invalid_argument, "size is -1");
}

}  // namespace
}  // namespace cuactor::test::signal_operator_tests
