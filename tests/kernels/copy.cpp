#include <algorithm>
#include <cmath>
#include <limits>

#include <cuactor/kernels/common/offset_calculator.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::copy_tests {
namespace {

/// Holds every value of every dtype exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

constexpr Exact infinity = std::numeric_limits<Exact>::infinity();
constexpr Exact nan = std::numeric_limits<Exact>::quiet_NaN();

Exact round_to_floating(Exact value, int digits, int max_exponent) {
  if (!std::isfinite(value) || value == 0) {
    return value;
  }
  const int unit = std::max(std::ilogb(value), 1 - max_exponent) - digits + 1;
  const Exact rounded = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  return std::abs(rounded) >= std::ldexp(1.0L, max_exponent + 1) ? value * infinity : rounded;
}

/// What a cast to `dtype` must make of `value`.
Exact cast_to(DType dtype, Exact value) {
  return detail::visit_element(dtype, [&]<class T>() -> Exact {
    if constexpr (std::is_same_v<T, Boolean>) {
      return value != 0 ? 1 : 0;
    } else if constexpr (std::is_integral_v<T>) {
      const Exact lowest = std::numeric_limits<T>::lowest();
      const Exact highest = std::numeric_limits<T>::max();
      return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest, highest) + 0.0L;
    } else if constexpr (std::is_same_v<T, double>) {
      return round_to_floating(value, 53, 1023);
    } else {
      const Exact single = round_to_floating(value, 24, 127);
      return dtype == DType::f32   ? single
             : dtype == DType::f16 ? round_to_floating(single, 11, 15)
                                   : round_to_floating(single, 8, 127);
    }
  });
}

/// `values` must be exact in `dtype`.
detail::TensorRef upload(const Device& gpu, DType dtype, const std::vector<Exact>& values) {
  return detail::visit_element(dtype, [&]<class T>() {
    std::vector<T> typed(values.size());
    std::ranges::transform(values, typed.begin(),
                           [](Exact value) { return static_cast<T>(value); });
    Tensor<T> tensor = gpu.upload<T>({std::ssize(values)}, std::move(typed));
    return detail::Tensors::ref(tensor);
  });
}

std::vector<Exact> download(const Device& gpu, const detail::TensorRef& tensor) {
  return detail::visit_element(tensor.dtype, [&]<class T>() {
    const std::vector<T> typed = read(gpu, detail::Tensors::wrap<T>(tensor));
    return std::vector<Exact>(typed.begin(), typed.end());
  });
}

Future<void> cast(const Device& gpu, const detail::TensorRef& source,
                  const detail::TensorRef& destination) {
  return gpu.send(
      Cast<Any, Any>{detail::Tensors::wrap<Any>(source), detail::Tensors::wrap<Any>(destination)});
}

Future<void> copy(const Device& gpu, const Operand& source, const Operand& destination) {
  return detail::visit_floating(source.ref.dtype, [&]<class T>() {
    return gpu.send(Copy<T>{source.as<T>(), destination.as<T>()});
  });
}

Future<void> fill(const Device& gpu, const detail::TensorRef& destination, Exact value) {
  return detail::visit_element(destination.dtype, [&]<class T>() {
    return gpu.send(Fill<T>{detail::Tensors::wrap<T>(destination), static_cast<T>(value)});
  });
}

void check_same(const std::vector<Exact>& source, const std::vector<Exact>& actual, DType to) {
  std::size_t index = 0;
  for (; index < source.size(); ++index) {
    const Exact wanted = cast_to(to, source[index]);
    const Exact got = actual[index];
    if (std::isnan(wanted) ? !std::isnan(got)
                           : got != wanted || std::signbit(got) != std::signbit(wanted)) {
      UNSCOPED_INFO(source[index] << " became " << got << ", not " << wanted);
      break;
    }
  }
  CHECK(index == source.size());
}

/// Values at and next to the ties and limits of every dtype.
std::vector<Exact> edge_values() {
  std::vector<Exact> values{0, 0.5, 0.99L, 1.5, 2.5, 65504, 65519, 65520, 1e300L, infinity, nan};
  for (const int power :
       {-1074, -150, -149, -134, -133, -25, -24, -14, 0, 7, 8, 11, 24, 31, 32, 53, 63, 127, 128}) {
    const Exact base = std::ldexp(1.0L, power);
    values.insert(values.end(), {base, base - 1, base - 0.5L, base + 1});
    for (const int digits : {8, 11, 24, 53}) {
      const Exact tie = std::ldexp(base, -digits);
      values.insert(values.end(), {base + tie, base + (3 * tie), base - (tie / 2), base - tie});
    }
  }
  for (const Exact value : std::vector(values)) {
    values.push_back(-value);
  }
  return values;
}

TEST_CASE("Cast rounds and saturates between every pair of dtypes", "[device][copy]") {
  const TestDevice device;
  for (const DType from : all_dtypes) {
    std::vector<Exact> values = edge_values();
    for (Exact& value : values) {
      value = cast_to(from, value);
    }
    const detail::TensorRef source = upload(device.gpu, from, values);
    for (const DType to : all_dtypes) {
      INFO(to_string(from) << " to " << to_string(to));
      const auto destination = upload(device.gpu, to, std::vector<Exact>(values.size(), 77));
      check_success(cast(device.gpu, source, destination).get());
      check_same(values, download(device.gpu, destination), to);
    }
  }
}

TEST_CASE("Cast gives the worked example's values", "[device][copy]") {
  const TestDevice device;
  const auto source = upload(device.gpu, DType::f32, {-300, -1.75, nan, 2.5, 200, infinity});
  const auto as = [&](DType dtype) {
    const auto destination = upload(device.gpu, dtype, std::vector<Exact>(6, 77));
    cast(device.gpu, source, destination);
    return download(device.gpu, destination);
  };
  CHECK(as(DType::i8) == std::vector<Exact>{-128, -1, 0, 2, 127, 127});
  CHECK(as(DType::u8) == std::vector<Exact>{0, 0, 0, 2, 200, 255});
}

TEST_CASE("The device casts every 16-bit pattern as the host does", "[device][copy]") {
  const TestDevice device;
  for (const DType narrow : {DType::f16, DType::bf16}) {
    INFO(to_string(narrow));
    std::vector<Exact> values;
    for (unsigned pattern = 0; pattern <= UINT16_MAX; ++pattern) {
      const auto bits = static_cast<std::uint16_t>(pattern);
      values.push_back(narrow == DType::f16 ? float{Half::from_bits(bits)}
                                            : float{BFloat16::from_bits(bits)});
    }
    const auto source = upload(device.gpu, narrow, values);
    for (const DType to : {DType::f32, narrow == DType::f16 ? DType::bf16 : DType::f16}) {
      const auto destination = upload(device.gpu, to, std::vector<Exact>(values.size()));
      cast(device.gpu, source, destination);
      check_same(values, download(device.gpu, destination), to);
    }
  }
}

TEST_CASE("Copy and Cast go between any two layouts", "[device][copy]") {
  const TestDevice device;
  for (const Dims& shape : {Dims{}, Dims{1}, Dims{300}, Dims{2, 3, 5, 7}, Dims{3, 1, 4, 1},
                            Dims{2, 0, 3}, Dims{2, 1, 2, 3, 1, 2, 2, 3}}) {
    for (const Placement from : placements) {
      const Operand source = random_operand(device.gpu, DType::f16, shape, from, 1);
      for (const Placement to : placements) {
        CAPTURE(shape, from, to);
        const Operand same = nan_operand(device.gpu, DType::f16, shape, to);
        const Operand wider = nan_operand(device.gpu, DType::f64, shape, to);
        check_success(copy(device.gpu, source, same).get());
        check_success(cast(device.gpu, source.ref, wider.ref).get());
        CHECK(read(device.gpu, same) == source.values);
        CHECK(read(device.gpu, wider) == source.values);
      }
    }
  }
}

TEST_CASE("Copy and Cast transpose in tiles, and move rows in vectors", "[device][copy]") {
  // On CUDA: square tiles with ragged edges, flat ones or none for few channels, and rows that
  // divide into words of every size.
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto check_copies = [&](const Dims& shape, const auto& view) {
    std::vector<Exact> values(static_cast<std::size_t>(detail::Layout::packed(shape).count()));
    Draws draws(1);
    std::ranges::generate(values, [&] { return draws.between(0, 127); });
    for (const auto& [from, to] : {std::pair{DType::u8, DType::u8},
                                   {DType::f16, DType::f16},
                                   {DType::f32, DType::f32},
                                   {DType::f64, DType::f64},
                                   {DType::f32, DType::f16},
                                   {DType::bf16, DType::f32},
                                   {DType::u8, DType::f16},
                                   {DType::f16, DType::bf16},
                                   {DType::f64, DType::i32}}) {
      CAPTURE(shape, from, to);
      const AnyTensor source =
          view(detail::Tensors::wrap<Any>(upload(gpu, from, values)).reshape(shape));
      const detail::Layout layout{source.shape(), source.strides()};
      std::vector<Exact> expected;
      const detail::Layout packed = detail::Layout::packed(layout.shape);
      detail::OffsetCalculator<2>({&packed, &layout}).for_each([&](const auto& at) {
        expected.push_back(values[static_cast<std::size_t>(at[1])]);
      });
      const auto destination = upload(gpu, to, std::vector<Exact>(expected.size()));
      check_success(
          gpu.send(Cast<Any, Any>{source,
                                  detail::Tensors::wrap<Any>(destination).reshape(layout.shape)})
              .get());
      CHECK(std::ranges::equal(download(gpu, destination), expected));
    }
  };
  for (const Dims& shape :
       {Dims{2, 70, 130}, Dims{2, 130, 49}, Dims{2, 3, 1500}, Dims{2, 1500, 3}, Dims{1, 24, 300},
        Dims{3, 3, 1000}, Dims{3, 1000, 3}, Dims{1, 8, 301}}) {
    check_copies(shape, [](const AnyTensor& x) { return x.permute({0, 2, 1}); });
  }
  for (const std::int64_t count : {5000, 5001}) {
    check_copies({count}, [](const AnyTensor& x) { return x; });
  }
  check_copies({50, 3, 60}, [](const AnyTensor& x) { return x.permute({2, 1, 0}); });
  for (const std::int64_t row : {2, 3, 4, 8, 16}) {
    check_copies({40, 50, row}, [](const AnyTensor& x) { return x.permute({1, 0, 2}); });
  }
  // A pixel shuffle, in which the outermost axis, an inner one or none divides among four turns.
  for (const Dims& shape : {Dims{8, 2, 2, 5, 9}, Dims{3, 2, 2, 20, 15}, Dims{3, 2, 2, 5, 9}}) {
    check_copies(shape, [](const AnyTensor& x) { return x.permute({0, 3, 1, 4, 2}); });
  }
}

TEST_CASE("Copy repeats a source whose stride is zero", "[device][copy]") {
  const TestDevice device;
  const std::vector<double> rows{1, 2, 3, 1, 2, 3};
  const Operand source = make_operand(device.gpu, DType::f32, {{2, 3}, {0, 1}}, rows);
  const Operand destination = nan_operand(device.gpu, DType::f32, {2, 3}, Placement::row_major);
  copy(device.gpu, source, destination);
  CHECK(read(device.gpu, destination) == rows);
}

TEST_CASE("Copy moves runs of 16 bytes that lie apart, and nothing between them",
          "[device][copy]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> row = gpu.upload<float>({4}, {1, 2, 3, 4});
  const Tensor<float> whole = filled<float>(gpu, {2, 8}, 9);
  gpu.send(Copy<float>{row.buffer().view({2, 4}, {0, 1}, 0), whole.slice(1, 4, 8)});
  CHECK(read(gpu, whole) == std::vector<float>{9, 9, 9, 9, 1, 2, 3, 4, 9, 9, 9, 9, 1, 2, 3, 4});
}

TEST_CASE("Copy works within one buffer unless its two views overlap", "[device][copy]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<std::int32_t> x = gpu.upload<std::int32_t>({6}, {1, 2, 3, 4, 5, 6});
  const auto sent = [&](const Tensor<std::int32_t>& from, const Tensor<std::int32_t>& to) {
    return gpu.send(Copy<std::int32_t>{from, to}).get();
  };
  check_success(sent(x, x));
  check_success(sent(x.slice(0, 0, 6, 2), x.slice(0, 0, 6, 2)));
  check_success(sent(x.slice(0, 0, 3), x.slice(0, 3, 6)));
  CHECK(read(gpu, x) == std::vector<std::int32_t>{1, 2, 3, 1, 2, 3});
  check_error(sent(x, gpu.zeros<std::int32_t>({2, 3})), ErrorCode::invalid_argument,
              "Copy: source has shape [6], but destination has [2, 3]");
  check_error(sent(x.slice(0, 0, 4), x.slice(0, 1, 5)), ErrorCode::invalid_argument, "overlap");
}

TEST_CASE("Fill sets a view's elements and no others, in every dtype", "[device][fill]") {
  const TestDevice device;
  for (const DType dtype : all_dtypes) {
    INFO(to_string(dtype));
    // Wide enough to tell every byte of an element apart.
    const Exact wide = cast_to(dtype, -0x1.23456789ABCDEp+60L);
    const auto whole = upload(device.gpu, dtype, std::vector<Exact>(9, 1));
    fill(device.gpu, whole.slice(0, 1, 4, 1), wide);
    fill(device.gpu, whole.slice(0, 5, 9, 2), 100);
    check_success(fill(device.gpu, whole.slice(0, 4, 4, 1), 5).get());
    const Exact hundred = cast_to(dtype, 100);
    CHECK(download(device.gpu, whole) ==
          std::vector<Exact>{1, wide, wide, wide, 1, hundred, 1, hundred, 1});
  }
}

TEST_CASE("Fill sets a run that starts and ends anywhere", "[device][fill]") {
  const TestDevice device;
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::i64}) {
    for (const auto& [begin, end] : {std::pair{0, 64}, {0, 61}, {3, 64}, {1, 50}, {1, 2}}) {
      CAPTURE(dtype, begin, end);
      std::vector<Exact> values(70, 1);
      const auto whole = upload(device.gpu, dtype, values);
      check_success(fill(device.gpu, whole.slice(0, begin, end, 1), 5).get());
      std::fill(values.begin() + begin, values.begin() + end, 5);
      CHECK(download(device.gpu, whole) == values);
    }
  }
}

TEST_CASE("Fill works in every layout, and keeps the sign of zero", "[device][fill]") {
  const TestDevice device;
  for (const Placement placement : placements) {
    CAPTURE(placement);
    const Operand y = nan_operand(device.gpu, DType::bf16, {3, 5, 7, 11}, placement);
    fill(device.gpu, y.ref, -0.0L);
    CHECK(std::ranges::count_if(read(device.gpu, y), [](double value) {
            return value == 0 && std::signbit(value);
          }) == 3 * 5 * 7 * 11);
  }
}

}  // namespace
}  // namespace cuactor::test::copy_tests
