#pragma once

// A matmul in its simplest form, from which the host and CUDA versions both start.

#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// The last two axes of a layout.
struct MatrixLayout {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;

  static MatrixLayout of(const Layout& layout);

  [[nodiscard]] MatrixLayout transposed() const {
    return {columns, rows, column_stride, row_stride};
  }
  /// BLAS's leading dimension, if this is a row-major matrix to BLAS: no gaps within a row, and no
  /// overlap between rows.
  [[nodiscard]] std::optional<std::int64_t> leading() const;
  /// Whether BLAS takes it, as it is or as a transpose.
  [[nodiscard]] bool suits_blas() const { return leading() || transposed().leading(); }
};

/// Swaps the last two axes.
void transpose(Layout& layout);

/// y = alpha * activation(a b + bias) + beta * y, where a, b and y have the same batch axes: an
/// input that is broadcast has a stride of zero.
struct Product {
  TensorView a;
  TensorView b;
  TensorView y;
  TensorView bias{};
  ActivationFunction activation{};
  Blend blend{};

  /// Without a bias, a column-major y turns into the row-major y' = b' a'. Comes `simplified`.
  static Product of(const Arguments& arguments);

  /// With as few batch axes as the strides allow. Those that share b become more rows of a and y.
  [[nodiscard]] Product simplified() const;
  /// Whether y has a wider dtype than the inputs.
  [[nodiscard]] bool widens() const { return y.dtype != a.dtype; }
  [[nodiscard]] std::size_t batch_rank() const { return y.rank() - 2; }
  /// Whether it is one product of 16 bits, in which each row of a and each column of b is made of
  /// aligned vectors. That is how a linear layer's input and weights usually lie.
  [[nodiscard]] bool has_vectors_along_depth() const;
  /// Where each matrix starts in y, a and b.
  [[nodiscard]] OffsetCalculator<3> batches() const;
};

}  // namespace cuactor::detail
