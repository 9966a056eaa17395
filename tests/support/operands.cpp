#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <sstream>
#include <utility>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
/// Elements past the tensor's end, where an overrun shows.
constexpr std::int64_t guard = 8;

/// Each element's index in the buffer, in row-major order.
std::vector<std::size_t> buffer_indices(const detail::Layout& layout) {
  std::vector<std::size_t> indices{static_cast<std::size_t>(layout.offset)};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<std::size_t> longer(indices.size() * static_cast<std::size_t>(layout.shape[axis]));
    auto next = longer.begin();
    for (const std::size_t start : indices) {
      for (std::int64_t step = 0; step < layout.shape[axis]; ++step) {
        *next++ = start + static_cast<std::size_t>(step * layout.strides[axis]);
      }
    }
    indices = std::move(longer);
  }
  return indices;
}

std::vector<double> gathered(const std::vector<double>& buffer,
                             const std::vector<std::size_t>& indices) {
  std::vector<double> values(indices.size());
  std::ranges::transform(indices, values.begin(), [&](std::size_t index) { return buffer[index]; });
  return values;
}

std::size_t count_of(const Dims& shape) {
  return static_cast<std::size_t>(detail::Layout{.shape = shape}.count());
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Placement placement) {
  constexpr std::array names{"row-major", "channels-last", "transposed",
                             "strided",   "misaligned",    "misaligned channels-last"};
  return out << names[static_cast<std::size_t>(placement)];
}

detail::Layout layout_of(const Dims& shape, Placement placement) {
  const std::size_t rank = shape.size();
  const bool channels_last =
      placement == Placement::channels_last || placement == Placement::misaligned_channels_last;
  auto layout =
      detail::Layout::packed(shape, channels_last ? Format::channels_last : Format::row_major);
  if (placement == Placement::transposed && rank >= 2) {
    layout.strides[rank - 2] = 1;
    layout.strides[rank - 1] = std::max<std::int64_t>(shape[rank - 2], 1);
  } else if (placement == Placement::strided) {
    std::int64_t stride = 2;
    for (std::size_t axis = rank; axis-- > 0;) {
      layout.strides[axis] = stride;
      stride = (stride * shape[axis]) + 3;
    }
  } else if (placement == Placement::misaligned ||
             placement == Placement::misaligned_channels_last) {
    layout.offset = 1;
  }
  return layout;
}

std::vector<Dims> all_coordinates(const Dims& shape) {
  std::vector<Dims> all(count_of(shape), shape);
  for (std::size_t index = 0; index < all.size(); ++index) {
    auto rest = static_cast<std::int64_t>(index);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      all[index][axis] = rest % shape[axis];
      rest /= shape[axis];
    }
  }
  return all;
}

std::size_t row_major_index(const Dims& coordinates, const Dims& shape) {
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    index = (index * shape[axis]) + coordinates[axis];
  }
  return static_cast<std::size_t>(index);
}

double poison(DType dtype) {
  if (dtype == DType::boolean) {
    return 1;
  }
  return detail::dtypes::floating.contains(dtype) ? nan : 107;
}

Operand make_operand(const Sender& sender, DType dtype, const detail::Layout& layout,
                     const std::vector<double>& values) {
  const std::vector<std::size_t> indices = buffer_indices(layout);
  REQUIRE(values.size() == indices.size());
  const std::int64_t size = layout.offset + layout.extent() + guard;
  std::vector<double> buffer(static_cast<std::size_t>(size), poison(dtype));
  for (std::size_t index = 0; index < indices.size(); ++index) {
    buffer[indices[index]] = values[index];
  }
  Operand operand;
  detail::visit_element(dtype, [&]<class T>() {
    std::vector<T> rounded = converted<T>(buffer);
    buffer = converted<double>(rounded);
    Tensor<T> whole = sender.upload<T>({size}, std::move(rounded));
    operand.ref = detail::Tensors::ref(whole).view(layout.shape, layout.strides, layout.offset);
  });
  operand.values = gathered(buffer, indices);
  return operand;
}

Operand random_operand(const Sender& sender, DType dtype, const Dims& shape, Placement placement,
                       std::uint32_t seed, double scale) {
  std::vector<double> values = random_values(count_of(shape), seed);
  for (double& value : values) {
    value *= scale;
  }
  return make_operand(sender, dtype, layout_of(shape, placement), values);
}

Operand nan_operand(const Sender& sender, DType dtype, const Dims& shape, Placement placement) {
  return make_operand(sender, dtype, layout_of(shape, placement),
                      std::vector<double>(count_of(shape), nan));
}

std::vector<double> read(const Sender& sender, const Operand& operand) {
  std::vector<double> buffer = detail::visit_element(operand.ref.dtype, [&]<class T>() {
    return converted<double>(read(sender, detail::Tensors::wrap<T>(operand.ref.whole())));
  });
  const std::vector<std::size_t> indices = buffer_indices(operand.ref.layout);
  std::vector<double> values = gathered(buffer, indices);
  const double untouched = poison(operand.ref.dtype);
  for (const std::size_t index : indices) {
    buffer[index] = untouched;
  }
  const auto written_outside = std::ranges::count_if(
      buffer, [&](double value) { return !std::isnan(value) && value != untouched; });
  CHECK(written_outside == 0);
  return values;
}

std::int64_t Draws::between(std::int64_t least, std::int64_t most) {
  state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
  return least + (static_cast<std::int64_t>(state_ >> 33U) % (most - least + 1));
}

void check_success(const Result<void>& result) {
  INFO((result ? "" : result.error().message));
  CHECK(result.has_value());
}

double tolerance(DType dtype) {
  switch (dtype) {
    case DType::f64:
      return 1e-12;
    case DType::f16:
      return 2e-3;
    case DType::bf16:
      return 1.6e-2;
    case DType::f32:
      return 2e-5;
    default:
      return 0;
  }
}

void check_elements(const std::vector<double>& actual, const std::vector<double>& expected,
                    DType dtype, double scale) {
  CHECK(actual.size() == expected.size());
  std::size_t wrong = 0;
  std::ostringstream examples;
  examples.precision(12);
  for (std::size_t index = 0; index < std::min(actual.size(), expected.size()); ++index) {
    const double got = actual[index];
    const double wanted = expected[index];
    const bool close = std::isfinite(wanted)
                           ? std::abs(got - wanted) <= tolerance(dtype) * (std::abs(wanted) + scale)
                           : got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!close && ++wrong <= 4) {
      examples << "element " << index << " is " << got << ", not " << wanted << '\n';
    }
  }
  INFO(examples.str() << "of " << expected.size() << " in " << to_string(dtype));
  CHECK(wrong == 0);
}

}  // namespace cuactor::test
