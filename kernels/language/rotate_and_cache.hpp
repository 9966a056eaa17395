#pragma once

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/indexing/indices.hpp>
#include <cuactor/kernels/language/rotation.hpp>

namespace cuactor::detail {

/// A `RotateAndCache` without its element type. The tensors are q, k, v, y, keys, values, cos, sin,
/// positions and status. It treats the heads of q, k and v as one list, in that order.
struct RotateAndCacheProblem {
  static RotateAndCacheProblem of(const Arguments& arguments);

  /// [batch, heads, tokens, head size]
  struct Heads {
    template <class T>
    [[nodiscard]] CUACTOR_HOST_DEVICE T* at(std::int64_t row, std::int64_t head,
                                            std::int64_t token) const {
      return static_cast<T*>(data) + (row * strides[0]) + (head * strides[1]) +
             (token * strides[2]);
    }

    void* data;
    std::array<std::int64_t, 4> strides;
  };

  /// One of q, k and v, and where it goes.
  struct Part {
    Heads from;
    Heads to;
    /// Its place in the list of heads.
    std::uint32_t first_head;
  };
  enum PartName : std::uint8_t { queries, keys, values };

  [[nodiscard]] std::int64_t count() const { return total_groups; }

  std::int64_t total_groups;
  /// An index runs through a head's groups, then the heads, the tokens and the rows.
  Divisor groups;
  Divisor heads;
  Divisor tokens;
  std::array<Part, 3> parts;
  Rotation rotation;
  IndexReader positions;
  std::int64_t position_stride;
  /// A good position is below this: both the caches and the tables have it.
  std::int64_t limit;
  StatusWriter status;
  /// Whether `width` can be `full_width`. Otherwise it is one.
  bool vectorized;
};

/// Writes one group.
template <Floating T, int width>
struct RotateAndCacheJob : RotateAndCacheProblem {
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [in_heads, number] = groups.divide(static_cast<std::uint32_t>(index));
    const auto [in_tokens, listed_head] = heads.divide(in_heads);
    const auto [row, token] = tokens.divide(in_tokens);
    const std::int64_t start = positions[row * position_stride];

    const PartName name = listed_head < parts[keys].first_head     ? queries
                          : listed_head < parts[values].first_head ? keys
                                                                   : values;
    const Part& part = parts[name];
    const std::int64_t head = listed_head - part.first_head;
    RotaryGroup<T, width> group(rotation, number, part.from.template at<T>(row, head, token),
                                part.from.strides[3]);

    const bool starts_well = start >= 0 && start < limit;
    const std::int64_t position = starts_well ? start + token : start;
    const bool is_good = starts_well && position < limit;
    if (name != values) {
      group.rotate(is_good ? position : -1);
    }
    if (name == queries || is_good) {
      group.store(part.to.template at<T>(row, head, name == queries ? token : position),
                  part.to.strides[3]);
    }
    if (!is_good && listed_head == 0 && number == 0) {
      status.report(position, limit);
    }
  }
};

extern const Kernel rotate_and_cache_kernel;
Result<void> rotate_and_cache_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
