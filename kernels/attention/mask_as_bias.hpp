#pragma once

// cuDNN takes no boolean mask. So it gets a bias in the workspace, which is minus infinity where
// the mask hides a key, and elsewhere the request's bias or 0.

#include <cstdint>

#include <cuactor/kernels/attention/cudnn_settings.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/divisor.hpp>

namespace cuactor::detail::attention {

/// Writes that bias, row-major in `cudnn_bias_shape` but with its rows padded by zeros. It serves a
/// request that `cudnn_settings` accepts, so the dtype has 16 bits, and indices fit in 31.
class MaskAsBias {
 public:
  MaskAsBias(const Problem& problem, void* to)
      : p_(problem),
        to_(static_cast<std::uint16_t*>(to)),
        hiding_(problem.q.dtype == DType::f16 ? Half(hidden<float>).bits()
                                              : BFloat16(hidden<float>).bits()),
        heads_(cudnn_bias_shape(problem)[1]),
        queries_(problem.queries),
        row_items_(padded(problem.keys) / width) {}

  /// An item is 16 bytes of a row.
  [[nodiscard]] std::int64_t count() const {
    return cudnn_bias_shape(p_)[0] * heads_.value() * queries_.value() * row_items_.value();
  }

  CUACTOR_HOST_DEVICE void operator()(std::int64_t item) const {
    const Divisor::Division in_row = row_items_.divide(static_cast<std::uint32_t>(item));
    const Divisor::Division in_head = queries_.divide(in_row.quotient);
    const Divisor::Division in_batch = heads_.divide(in_head.quotient);
    const Query query{in_batch.quotient, in_batch.remainder, in_head.remainder};
    p_.bias_piece(query, std::int64_t{in_row.remainder} * width, hiding_)
        .store(to_ + (item * width));
  }

 private:
  static constexpr int width = cudnn_multiple;

  Problem p_;
  std::uint16_t* to_;
  std::uint16_t hiding_;
  Divisor heads_;
  Divisor queries_;
  Divisor row_items_;
};

}  // namespace cuactor::detail::attention
