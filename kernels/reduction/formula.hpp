#pragma once

// Every reduction as one or two sweeps and a last step, for the host and CUDA alike.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/reduction/sweep.hpp>

namespace cuactor::detail {

struct ReduceFormula {
  /// What becomes of the total.
  enum class Finish : std::uint8_t {
    none,
    mean,
    log,
    /// The root of an integer.
    integer_root,
    /// The root. If the squares have overflowed or vanished, a second sweep scales them.
    scaled_root,
    /// The first sweep finds the maximum, and the second sums exp(x - maximum).
    log_sum_exp,
    /// The first sweep finds the minimum or maximum, and the second where it is.
    index,
  };

  static ReduceFormula of(const Arguments& arguments, std::int64_t terms);

  /// A long reduction can be cut into pieces. These make a piece's partial result, and the output
  /// from the partial results.
  [[nodiscard]] ReduceFormula for_pieces() const;
  [[nodiscard]] ReduceFormula for_partials() const;

  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE bool needs_second_sweep(Real first_total) const {
    return finish == Finish::scaled_root ? pivot(first_total) != 1
                                         : finish == Finish::log_sum_exp || finish == Finish::index;
  }

  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real pivot(Real first_total) const {
    if constexpr (std::is_floating_point_v<Real>) {
      if (finish == Finish::log_sum_exp) {
        return std::isfinite(first_total) ? first_total : 0;
      }
      if (finish == Finish::scaled_root) {
        // These bring the squares of the largest and of the smallest numbers into the normal range.
        constexpr auto tiny = static_cast<Real>(sizeof(Real) == 4 ? 0x1p-80 : 0x1p-640);
        constexpr auto scale = static_cast<Real>(sizeof(Real) == 4 ? 0x1p90 : 0x1p720);
        return std::isinf(first_total) ? 1 / scale : (first_total < tiny ? scale : 1);
      }
    }
    return first_total;
  }

  /// `total` is that of the last sweep. For an index, this is the minimum or maximum itself.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real value(Real first_total, Real total) const {
    if constexpr (std::is_floating_point_v<Real>) {
      switch (finish) {
        case Finish::mean:
          return terms > 0 ? total / static_cast<Real>(terms)
                           : std::numeric_limits<Real>::quiet_NaN();
        case Finish::log:
          return std::log(total);
        case Finish::scaled_root:
          return std::sqrt(total) / pivot(first_total);
        case Finish::log_sum_exp:
          return std::log(total) + pivot(first_total);
        default:
          return first_total;
      }
    } else if (terms == 0) {
      return integer_if_empty;
    } else if (finish == Finish::integer_root) {
      return total > 0 ? static_cast<Real>(std::sqrt(static_cast<double>(total))) : 0;
    } else {
      return finish == Finish::mean ? total / terms : first_total;
    }
  }

  ReduceSweep first{};
  ReduceSweep second{};
  Finish finish = Finish::none;
  /// Of each output.
  std::int64_t terms = 0;
  std::int64_t integer_if_empty = 0;
};

/// Where results go.
struct ReduceOutput {
  template <class Real>
  CUACTOR_HOST_DEVICE void store(std::int64_t offset, Real value) const {
    visit_stored<Real>(dtype, data, [&](auto* elements) {
      if constexpr (std::is_integral_v<Real>) {
        store_wrapped(elements + offset, value);
      } else {
        blend_into<1>(elements + offset, blend, [&](int) { return value; });
      }
    });
  }

  void* data;
  DType dtype;
  Blend blend{};
};

}  // namespace cuactor::detail
