#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/gemm/gemm.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {
namespace {

/// Gives an input's matrices to `gemm`: where they lie if it can, and otherwise as a widened copy.
template <class T>
class Factor {
 public:
  using Real = RealOf<T>;

  explicit Factor(const TensorView& view)
      : data_(static_cast<T*>(view.data)), matrix_(MatrixLayout::of(view)) {}

  GemmInput<Real> at(std::int64_t offset) {
    if constexpr (std::is_same_v<T, Real>) {
      if (const auto leading = matrix_.leading()) {
        return {.data = data_ + offset, .leading = *leading};
      }
      if (const auto leading = matrix_.transposed().leading()) {
        return {.data = data_ + offset, .leading = *leading, .transposed = true};
      }
    }
    const bool transposed = matrix_.row_stride < matrix_.column_stride;
    const MatrixLayout stored = transposed ? matrix_.transposed() : matrix_;
    if (std::exchange(copied_offset_, offset) != offset) {
      const Dims shape{stored.rows, stored.columns};
      copy_.resize(static_cast<std::size_t>(stored.rows * stored.columns));
      copy_on_host(
          {{shape, {stored.row_stride, stored.column_stride}}, data_ + offset, dtype_of<T>},
          {Layout::packed(shape), copy_.data(), dtype_of<Real>});
    }
    return {.data = copy_.data(), .leading = stored.columns, .transposed = transposed};
  }

 private:
  T* data_;
  MatrixLayout matrix_;
  std::vector<Real> copy_;
  std::int64_t copied_offset_ = -1;
};

template <class T, class Out>
void multiply(const Product& product) {
  using Real = RealOf<T>;
  const MatrixLayout out = MatrixLayout::of(product.y);
  const auto* bias = static_cast<const Bias<T>*>(product.bias.data);
  Factor<T> a(product.a);
  Factor<T> b(product.b);
  std::vector<Real> sums(static_cast<std::size_t>(out.rows * out.columns));
  product.batches().for_each([&](const OffsetCalculator<3>::Offsets& at) {
    gemm(Gemm<Real>{.m = out.rows,
                    .n = out.columns,
                    .k = MatrixLayout::of(product.a).columns,
                    .a = a.at(at[1]),
                    .b = b.at(at[2]),
                    .c = sums.data(),
                    .c_leading = out.columns});
    Out* y = static_cast<Out*>(product.y.data) + at[0];
    const Real* sum = sums.data();
    for (std::int64_t row = 0; row < out.rows; ++row) {
      for (std::int64_t column = 0; column < out.columns; ++column, ++sum) {
        const SumOf<T> shift =
            product.bias.present ? widen(bias[column * product.bias.strides[0]]) : 0;
        finish_sum(y + (row * out.row_stride) + (column * out.column_stride),
                   static_cast<SumOf<T>>(*sum) + shift, product.activation, product.blend);
      }
    }
  });
}

void matmul_on_host(const Arguments& arguments) {
  const Product product = Product::of(arguments);
  visit_floating_or_int8(product.a.dtype, [&]<class T>() {
    if constexpr (sizeof(T) == sizeof(Half)) {
      if (product.widens()) {
        multiply<T, float>(product);
        return;
      }
    }
    multiply<T, T>(product);
  });
}

}  // namespace

const Kernel matmul_kernel{.mock = {.build = build_on_host<matmul_on_host>},
                           .cuda = {.build = CUACTOR_IF_CUDA(build_matmul_on_cuda)},
                           .name = "matmul"};

}  // namespace cuactor::detail
