#pragma once

#include <cstdint>

namespace cuactor {

/// What the four numbers of a box are. Either axis of the image may come first. New forms are
/// appended.
enum class BoxFormat : std::int64_t {
  corners,  ///< (x1, y1, x2, y2): the two ends of either diagonal, in either order.
  center,   ///< (x, y, width, height), where x and y are the centre.
};

namespace detail {

struct NmsParameters {
  std::int64_t max_per_class = 0;
  double iou_threshold = 0;
  std::int64_t has_score_threshold = 0;
  double score_threshold = 0;
  BoxFormat format = BoxFormat::corners;
};

}  // namespace detail
}  // namespace cuactor
