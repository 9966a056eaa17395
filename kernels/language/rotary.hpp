#pragma once

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/indices.hpp>
#include <cuactor/kernels/language/rotation.hpp>

namespace cuactor::detail {

/// A rotary embedding without its element type. The tensors are x, cos, sin, positions, y and
/// status.
struct RotaryProblem {
  static RotaryProblem of(const Arguments& arguments);

  struct Rows {
    void* data;
    /// Between neighbours along the last axis.
    std::int64_t step;
  };

  /// Reports the position of a token, which is numbered through the whole batch, if it is bad.
  CUACTOR_HOST_DEVICE void check(std::int64_t token) const {
    const std::int64_t position = positions[tokens.at(token)[0]];
    if (!rotation.has_position(position)) {
      status.report(position, rotation.positions);
    }
  }

  /// The offsets of a head in y and x and of its token in cos, sin and positions, and the group.
  OffsetCalculator<6> groups;
  /// The offsets in positions. It is empty without them.
  OffsetCalculator<1> tokens;
  Rows x;
  Rows y;
  Rotation rotation;
  IndexReader positions;
  StatusWriter status;
  /// Whether `width` can be `full_width`. Otherwise it is one.
  bool vectorized;
};

/// Writes one group.
template <Floating T, int width>
struct RotaryJob : RotaryProblem {
  /// The first indices also check one position each, even if x has no elements.
  [[nodiscard]] std::int64_t count() const { return std::max(groups.count(), tokens.count()); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    if (index < groups.count()) {
      const auto at = groups.at(index);
      RotaryGroup<T, width> group(rotation, at[5], static_cast<const T*>(x.data) + at[1], x.step);
      group.rotate(positions.present() ? positions[at[4]] : 0, at[2], at[3]);
      group.store(static_cast<T*>(y.data) + at[0], y.step);
    }
    if (index < tokens.count()) {
      check(index);
    }
  }
};

extern const Kernel rotary_embedding_kernel;
Result<void> rotary_embedding_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
