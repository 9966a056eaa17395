#pragma once

// Tensors for testing operations. Their dtype is a value, so that a test's body is compiled once.

#include <array>
#include <cstdint>
#include <iosfwd>
#include <vector>

#include <cuactor/messages/sender.hpp>

namespace cuactor::test {

/// How a test tensor lies in its buffer.
enum class Placement : std::uint8_t {
  row_major,
  channels_last,
  transposed,  ///< Without gaps, the last two axes swapped in memory.
  strided,     ///< Gaps along every axis, the innermost too.
  misaligned,  ///< Row-major, one element into the buffer.
  misaligned_channels_last,
};

inline constexpr std::array placements{Placement::row_major,  Placement::channels_last,
                                       Placement::transposed, Placement::strided,
                                       Placement::misaligned, Placement::misaligned_channels_last};
inline constexpr std::array floating_dtypes{DType::f32, DType::f64, DType::f16, DType::bf16};

std::ostream& operator<<(std::ostream& out, Placement placement);

detail::Layout layout_of(const Dims& shape, Placement placement);

/// The coordinates of every element of a shape, in row-major order.
std::vector<Dims> all_coordinates(const Dims& shape);
/// An element's place in row-major order.
std::size_t row_major_index(const Dims& coordinates, const Dims& shape);

/// What an element holds that nothing should read or write: NaN, or what stands in for it.
double poison(DType dtype);

/// A tensor in a buffer of its own, whose other elements are `poison`. Default-constructed, it
/// stands for an optional tensor that is left out.
struct Operand {
  detail::TensorRef ref{};
  /// What was uploaded, rounded to the dtype, in row-major order.
  std::vector<double> values{};

  /// `T` must be the type of `ref.dtype`, or `Any`.
  template <ElementOrAny T>
  [[nodiscard]] Tensor<T> as() const {
    return ref.is_set() ? detail::Tensors::wrap<T>(ref) : Tensor<T>();
  }
};

/// Holds `values`, given in row-major order. Where a stride is zero, the last value wins.
Operand make_operand(const Sender& sender, DType dtype, const detail::Layout& layout,
                     const std::vector<double>& values);

/// Holds seeded values, uniform in [-scale, scale).
Operand random_operand(const Sender& sender, DType dtype, const Dims& shape, Placement placement,
                       std::uint32_t seed, double scale = 1);

/// Holds NaN, for a request to overwrite.
Operand nan_operand(const Sender& sender, DType dtype, const Dims& shape, Placement placement);

/// The elements as they are now, in row-major order. Also checks that the rest of the buffer is
/// still poison.
std::vector<double> read(const Sender& sender, const Operand& operand);

/// Seeded choices for random cases, the same with every standard library.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed) {}

  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most);

  template <class Options>
  auto one_of(const Options& options) {
    return options[static_cast<std::size_t>(between(0, std::ssize(options) - 1))];
  }

 private:
  std::uint64_t state_;
};

/// Checks that a request succeeded, and shows its error if not.
void check_success(const Result<void>& result);

/// The `relative_error` allowed to a result that was accumulated in f32 (f64 for f64) and then
/// rounded to `dtype` once or twice. Integers must be exact.
double tolerance(DType dtype);

/// Checks that each element is within `tolerance(dtype)` of the expected one, relative to that
/// one's size plus `scale`. NaN and infinities must match. Reports the first few that do not.
void check_elements(const std::vector<double>& actual, const std::vector<double>& expected,
                    DType dtype, double scale = 1);

}  // namespace cuactor::test
