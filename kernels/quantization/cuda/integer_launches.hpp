#pragma once

// The launches of an `IntegerProduct`, for `MatrixLines` and `ConvLines`.

#include <cstdint>

#include <cuactor/kernels/quantization/integer_product.hpp>

namespace cuactor::detail {

/// One side of a product in the workspace, as a matrix for cuBLASLt with a line in each row.
struct PackedLines {
  /// [batches, rows, packs]. Null if cuBLASLt reads the lines where they lie.
  BytePack* packs;
  /// [batches, rows]
  LineSummary* summaries;
  std::int64_t lines;
  /// At least `lines`. The rows past the last line repeat it.
  std::int64_t rows;
  /// Whether the summaries need their sums, which only the other side's zero points multiply.
  bool summed;
};

template <class Lines>
struct IntegerLaunches {
  /// Each of these two computes the whole product.
  static Result<void> multiply_tiles(DeviceStream& stream, const IntegerProduct<Lines>& product);
  static Result<void> multiply_elements(DeviceStream& stream, const IntegerProduct<Lines>& product);

  /// Fills `to` from `lines`, which is a side of the product.
  static Result<void> pack(DeviceStream& stream, const IntegerProduct<Lines>& product,
                           const Lines& lines, const PackedLines& to);
};

/// Makes y from `dot_products`, which is i32 of shape [batches, a.rows, b.rows], and may be y
/// itself. Every row of `a` must be a line.
Result<void> take_out_zero_points(DeviceStream& stream, const TensorView& dot_products,
                                  const PackedLines& a, const PackedLines& b,
                                  const IntegerOutput& output);

}  // namespace cuactor::detail
