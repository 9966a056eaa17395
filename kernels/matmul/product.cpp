#include <utility>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/matmul/parameters.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {
namespace {

/// `input` with y's batch axes.
TensorView broadcast(const TensorView& input, const Layout& y) {
  TensorView result = input;
  result.shape = y.shape;
  result.strides = Dims::filled(y.rank(), 0);
  const std::size_t missing = y.rank() - input.rank();
  for (std::size_t axis = 0; axis < input.rank(); ++axis) {
    if (axis + 2 >= input.rank()) {
      result.shape[missing + axis] = input.shape[axis];
    }
    // Strides that never lead to an element may hold anything.
    if (input.shape[axis] > 1 && input.count() > 0) {
      result.strides[missing + axis] = input.strides[axis];
    }
  }
  return result;
}

/// Whether `axis` and the next can be one axis.
bool runs_on(const Layout& layout, std::size_t axis) {
  return layout.shape[axis] == 1 || layout.shape[axis + 1] == 1 ||
         layout.strides[axis] == layout.shape[axis + 1] * layout.strides[axis + 1];
}

void drop(Layout& layout, std::size_t dropped) {
  const Layout old = std::exchange(layout, {});
  for (std::size_t axis = 0; axis < old.rank(); ++axis) {
    if (axis != dropped) {
      layout.shape.push_back(old.shape[axis]);
      layout.strides.push_back(old.strides[axis]);
    }
  }
}

void merge_with_next(Layout& layout, std::size_t axis) {
  if (layout.shape[axis + 1] == 1) {
    layout.strides[axis + 1] = layout.strides[axis];
  }
  layout.shape[axis + 1] *= layout.shape[axis];
  drop(layout, axis);
}

}  // namespace

void transpose(Layout& layout) {
  const std::size_t last = layout.rank() - 1;
  std::swap(layout.shape[last - 1], layout.shape[last]);
  std::swap(layout.strides[last - 1], layout.strides[last]);
}

MatrixLayout MatrixLayout::of(const Layout& layout) {
  const std::size_t last = layout.rank() - 1;
  return {layout.shape[last - 1], layout.shape[last], layout.strides[last - 1],
          layout.strides[last]};
}

std::optional<std::int64_t> MatrixLayout::leading() const {
  if ((columns > 1 && column_stride != 1) || (rows > 1 && row_stride < columns)) {
    return std::nullopt;
  }
  return rows > 1 ? row_stride : columns;
}

Product Product::of(const Arguments& arguments) {
  const TensorView& y = arguments.tensors[2];
  const auto parameters = arguments.parameters<MatmulParameters>();
  Product product{.a = broadcast(arguments.tensors[0], y),
                  .b = broadcast(arguments.tensors[1], y),
                  .y = broadcast(y, y),
                  .bias = arguments.tensors[3],
                  .activation = parameters.activation,
                  .blend = parameters.blend};
  const MatrixLayout matrix = MatrixLayout::of(y);
  if (!product.bias.present && !matrix.leading() && matrix.suits_blas()) {
    std::swap(product.a, product.b);
    transpose(product.a);
    transpose(product.b);
    transpose(product.y);
  }
  return product.simplified();
}

Product Product::simplified() const {
  Product result = *this;
  for (std::size_t axis = batch_rank(); axis-- > 0;) {
    const bool into_rows = axis + 1 == result.batch_rank();
    const bool b_allows = into_rows ? result.b.strides[axis] == 0 || result.b.shape[axis] == 1
                                    : runs_on(result.b, axis);
    if (b_allows && runs_on(result.a, axis) && runs_on(result.y, axis)) {
      merge_with_next(result.a, axis);
      merge_with_next(result.y, axis);
      (into_rows ? drop : merge_with_next)(result.b, axis);
    }
  }
  return result;
}

bool Product::has_vectors_along_depth() const {
  const auto has_rows_of_vectors = [](const TensorView& view, const MatrixLayout& matrix) {
    constexpr int width = full_width<Half>;
    return view.alignment() == vector_bytes && matrix.column_stride == 1 &&
           matrix.columns % width == 0 && matrix.row_stride % width == 0;
  };
  return (a.dtype == DType::f16 || a.dtype == DType::bf16) && batch_rank() == 0 &&
         has_rows_of_vectors(a, MatrixLayout::of(a)) &&
         has_rows_of_vectors(b, MatrixLayout::of(b).transposed());
}

OffsetCalculator<3> Product::batches() const {
  Layout starts{y.shape, y.strides};
  starts.shape[batch_rank()] = 1;
  starts.shape[batch_rank() + 1] = 1;
  // An offset calculator takes its shape from the first layout alone.
  return OffsetCalculator<3>({&starts, &a, &b});
}

}  // namespace cuactor::detail
