#include <array>
#include <cstddef>

#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/quantization/matrix_lines.hpp>

namespace cuactor::detail {
namespace {

std::size_t depth_axis(const Layout& matrix, bool is_a) {
  return matrix.rank() - (is_a ? 1 : 2);
}

/// For each element of y, where its line starts in one matrix, and where that line's zero point is.
struct LineLayouts {
  LineLayouts(const Arguments& arguments, bool is_a) {
    const Dims& y = arguments.tensors[2].shape;
    Layout matrix = arguments.tensors[is_a ? 0 : 1].layout();
    matrix.shape[depth_axis(matrix, is_a)] = 1;
    starts = broadcast_layout(matrix, y);

    const TensorView& given = arguments.tensors[is_a ? 3 : 4];
    Layout points = given.present && given.count() != 1 ? given.layout() : Layout{};
    if (is_a && points.rank() == 1) {
      points.shape.push_back(1);
      points.strides.push_back(0);
    }
    zero_points = broadcast_layout(points, y);
  }

  [[nodiscard]] bool changes_along(std::size_t axis) const {
    return starts.strides[axis] != 0 || zero_points.strides[axis] != 0;
  }
  /// `axes` is y with all other axes cut to size one.
  [[nodiscard]] OffsetCalculator<3> along(const Layout& axes) const {
    return OffsetCalculator<3>({&axes, &starts, &zero_points});
  }

  Layout starts;
  Layout zero_points;
};

/// A tensor with these three axes, if each is a single one.
std::optional<TensorView> matrices_along(const std::array<Layout, 3>& axes, void* data,
                                         DType dtype) {
  TensorView view{{}, data, dtype};
  for (const Layout& axis : axes) {
    if (axis.rank() != 1) {
      return std::nullopt;
    }
    view.shape.push_back(axis.shape[0]);
    view.strides.push_back(axis.shape[0] > 1 ? axis.strides[0] : 0);
  }
  return view;
}

}  // namespace

MatrixLines::MatrixLines(const Arguments& arguments, bool is_a, const Offsets& batches,
                         const Offsets& lines)
    : batches_(batches),
      lines_(lines),
      bytes_(arguments.tensors[is_a ? 0 : 1], arguments.tensors[is_a ? 3 : 4]),
      is_a_(is_a) {
  const TensorView& matrix = arguments.tensors[is_a ? 0 : 1];
  data_ = static_cast<const std::uint8_t*>(matrix.data);
  depth_ = matrix.shape[depth_axis(matrix, is_a)];
  step_ = matrix.strides[depth_axis(matrix, is_a)];
}

IntegerProduct<MatrixLines> MatrixLines::product_of(const Arguments& arguments) {
  const TensorView& y = arguments.tensors[2];
  const LineLayouts in_a(arguments, true);
  const LineLayouts in_b(arguments, false);
  Layout rows{Dims::filled(y.rank(), 1), y.strides};
  Layout columns = rows;
  Layout batches = rows;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) {
    const bool is_last = axis + 1 == y.rank();
    if (!is_last && !in_b.changes_along(axis)) {
      rows.shape[axis] = y.shape[axis];
    } else {
      (in_a.changes_along(axis) ? batches : columns).shape[axis] = y.shape[axis];
    }
  }
  const MatrixLines a(arguments, true, in_a.along(batches), in_a.along(rows));
  const MatrixLines b(arguments, false, in_b.along(batches), in_b.along(columns));
  const bool swaps =
      a.count() > 1 && (b.count() == 1 || a.lines_.row_strides()[0] < b.lines_.row_strides()[0]);
  return {.a = swaps ? b : a,
          .b = swaps ? a : b,
          .batches = batches.count(),
          .batches_adjoin = false,
          .output = {static_cast<std::int32_t*>(y.data), a.depth_}};
}

std::optional<TensorView> MatrixLines::stored() const {
  if (!bytes_.are_stored()) {
    return std::nullopt;
  }
  return matrices_along({batches_.merged(1), lines_.merged(1), Layout{{depth_}, {step_}}},
                        const_cast<std::uint8_t*>(data_), DType::i8);
}

std::optional<TensorView> MatrixLines::stored_output(const IntegerProduct<MatrixLines>& product) {
  return matrices_along(
      {product.a.batches_.merged(0), product.a.lines_.merged(0), product.b.lines_.merged(0)},
      product.output.y, DType::i32);
}

}  // namespace cuactor::detail
