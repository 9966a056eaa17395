#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include <cuactor/kernels/gemm/few_rows.hpp>
#include <cuactor/kernels/gemm/gemm.hpp>

namespace cuactor::detail {
namespace {

template <class Real, int order>
using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, order>;
template <class Plain>
using View = Eigen::Map<Plain, Eigen::Unaligned, Eigen::OuterStride<>>;

template <class Real, class Function>
void visit_input(const GemmInput<Real>& input, std::int64_t rows, std::int64_t columns,
                 const Function& function) {
  const Eigen::OuterStride<> leading(input.leading);
  if (input.transposed) {
    function(View<const Matrix<Real, Eigen::ColMajor>>(input.data, rows, columns, leading));
  } else {
    function(View<const Matrix<Real, Eigen::RowMajor>>(input.data, rows, columns, leading));
  }
}

template <class Real>
void multiply(const Gemm<Real>& product) {
  if (product.m == 0 || product.n == 0) {
    return;
  }
  View<Matrix<Real, Eigen::RowMajor>> c(product.c, product.m, product.n,
                                        Eigen::OuterStride<>(product.c_leading));
  if (!product.accumulate) {
    c.setZero();
  }
  if (product.k == 0) {
    return;
  }
  if (FewRowsProduct<Real>::suits(product)) {
    FewRowsProduct<Real>(product).add();
    return;
  }
  visit_input(product.a, product.m, product.k, [&](const auto& a) {
    visit_input(product.b, product.k, product.n, [&](const auto& b) { c.noalias() += a * b; });
  });
}

}  // namespace

void gemm(const Gemm<float>& product) {
  multiply(product);
}

void gemm(const Gemm<double>& product) {
  multiply(product);
}

}  // namespace cuactor::detail
