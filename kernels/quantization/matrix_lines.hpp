#pragma once

#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/quantization/integer_product.hpp>

namespace cuactor::detail {

/// The rows of a or the columns of b, as a side of an `IntegerProduct`. A batch axis along which
/// only this side changes gives it more lines, and the batch no more entries.
class MatrixLines {
 public:
  struct Line {
    LineSummary summary;
    std::int64_t start;
  };

  /// For the arguments of `integer_matmul_kernel`.
  static IntegerProduct<MatrixLines> product_of(const Arguments& arguments);

  /// This side as [batches, lines, depth], if it holds i8 and strides can describe it.
  [[nodiscard]] std::optional<TensorView> stored() const;
  /// The same for y, as [batches, lines of a, lines of b].
  static std::optional<TensorView> stored_output(const IntegerProduct<MatrixLines>& product);

  [[nodiscard]] const SignedBytes& bytes() const { return bytes_; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return lines_.count(); }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t step() const { return step_; }

  [[nodiscard]] CUACTOR_HOST_DEVICE Line line(std::int64_t batch, std::int64_t index) const {
    const auto entry = batches_.at(batch);
    const auto within = lines_.at(index);
    return {.summary = {.output = (is_a_ ? entry[0] : 0) + within[0],
                        .zero_point = bytes_.zero_point(entry[2] + within[2]),
                        .sum = 0},
            .start = entry[1] + within[1]};
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE BytePack pack(const Line& line, std::int64_t number) const {
    const std::int64_t first = number * bytes_per_pack;
    return bytes_.pack(data_ + line.start + (first * step_), step_, depth_ - first);
  }

 private:
  /// Offsets in y, in the matrix and in its zero points.
  using Offsets = OffsetCalculator<3>;

  MatrixLines(const Arguments& arguments, bool is_a, const Offsets& batches, const Offsets& lines);

  Offsets batches_;
  Offsets lines_;
  SignedBytes bytes_;
  const std::uint8_t* data_;
  std::int64_t depth_;
  std::int64_t step_;
  /// The batch's offset in y must be counted once, so only a counts it.
  bool is_a_;
};

}  // namespace cuactor::detail
