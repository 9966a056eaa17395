#pragma once

// A few rows times weights that are stored as [N, K], which is nearly all the work of a language
// model that generates text. A general product first packs the weights into panels, and with so
// few rows that costs more than the arithmetic. Here each result is a dot product of two rows,
// read where they lie.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <cuactor/kernels/gemm/gemm.hpp>

namespace cuactor::detail {

/// Adds a b to c. Every sum is taken in the same order, so a row's result does not depend on the
/// rows beside it.
template <class Real>
class FewRowsProduct {
 public:
  static constexpr std::int64_t most_rows = 16;
  /// In a shorter dot product, adding up the vector's lanes would take too large a share.
  static constexpr std::int64_t least_depth = 32;

  static bool suits(const Gemm<Real>& product) {
    return product.m <= most_rows && product.k >= least_depth && !product.a.transposed &&
           product.b.transposed && product.b.leading >= product.k;
  }

  explicit FewRowsProduct(const Gemm<Real>& product) : product_(product) {}

  void add() const {
    std::int64_t column = 0;
    for (; column + 4 <= product_.n; column += 4) {
      add_columns<4>(column);
    }
    for (; column < product_.n; ++column) {
      add_columns<1>(column);
    }
  }

 private:
  /// As wide as every x86-64 and ARM64 processor has.
  using Vector [[gnu::vector_size(16)]] = Real;
  static constexpr std::int64_t lanes = sizeof(Vector) / sizeof(Real);

  static Vector load(const Real* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }

  /// The columns' weights come from memory for the first rows, and from the cache for the others.
  template <int columns>
  void add_columns(std::int64_t column) const {
    std::int64_t row = 0;
    for (; row + 2 <= product_.m; row += 2) {
      add_block<2, columns>(row, column);
    }
    if (row < product_.m) {
      add_block<1, columns>(row, column);
    }
  }

  /// The sums of a block stay in registers, once the loops over it are unrolled.
  template <int rows, int columns>
  void add_block(std::int64_t top, std::int64_t left) const {
    const std::int64_t a_leading = product_.a.leading;
    const std::int64_t b_leading = product_.b.leading;
    const Real* a = product_.a.data + (top * a_leading);
    const Real* b = product_.b.data + (left * b_leading);
    const std::int64_t whole = product_.k / lanes * lanes;
    Vector sums[rows * columns] = {};
    // The processor does not foresee reads that take turns among several short rows.
    const Real* next = left + (2 * columns) <= product_.n ? b + (columns * b_leading) : b;
    for (std::int64_t at = 0; at < whole; at += lanes) {
      __builtin_prefetch(next + (columns * at));
#pragma GCC unroll 8
      for (int place = 0; place < rows * columns; ++place) {
        sums[place] +=
            load(a + (place % rows * a_leading) + at) * load(b + (place / rows * b_leading) + at);
      }
    }
#pragma GCC unroll 8
    for (int place = 0; place < rows * columns; ++place) {
      const int row = place % rows;
      const int column = place / rows;
      product_.c[((top + row) * product_.c_leading) + left + column] +=
          finish(sums[place], a + (row * a_leading), b + (column * b_leading), whole);
    }
  }

  /// Adds up the lanes, and the products from `rest` on, which fill no vector.
  Real finish(Vector sums, const Real* a, const Real* b, std::int64_t rest) const {
    Real sum = 0;
    for (int lane = 0; lane < lanes; ++lane) {
      sum += sums[lane];
    }
    for (std::int64_t at = rest; at < product_.k; ++at) {
      sum += a[at] * b[at];
    }
    return sum;
  }

  Gemm<Real> product_;
};

}  // namespace cuactor::detail
