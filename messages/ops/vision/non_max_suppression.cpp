#include <algorithm>
#include <cmath>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/nms/nms.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/ops/vision/modes.hpp>
#include <cuactor/messages/ops/vision/non_max_suppression.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_nms_inputs(const Dims& boxes, const Dims& scores, std::int64_t max_per_class) {
  if (boxes.size() != 3 || boxes[2] != 4) {
    return invalid("boxes has shape {}, but must be [batch, boxes, 4]", boxes);
  }
  if (scores.size() != 3 || scores[0] != boxes[0] || scores[2] != boxes[1]) {
    return invalid("scores has shape {}, but boxes has {}, so it must be [{}, classes, {}]", scores,
                   boxes, boxes[0], boxes[1]);
  }
  if (boxes[1] > max_nms_boxes) {
    return invalid("boxes has shape {}, but a sample can have at most {} boxes", boxes,
                   max_nms_boxes);
  }
  if (max_per_class < 0) {
    return invalid("max_per_class is {}, but must not be negative", max_per_class);
  }
  return {};
}

Result<void> check_non_max_suppression(const Arguments& arguments) {
  const auto given = arguments.parameters<NmsParameters>();
  CUACTOR_TRY(check_nms_inputs(arguments.tensors[0].shape, arguments.tensors[1].shape,
                               given.max_per_class));
  CUACTOR_TRY(check_fraction("iou_threshold", given.iou_threshold));
  if (std::isnan(given.score_threshold)) {
    return invalid("score_threshold is nan, but must be a number");
  }
  CUACTOR_TRY(check_mode_up_to(BoxFormat::center, "BoxFormat", "format", given.format));
  if (const Dims& selected = arguments.tensors[2].shape; selected.size() != 2 || selected[1] != 3) {
    return invalid("selected has shape {}, but must be [capacity, 3]", selected);
  }
  if (const TensorView& count = arguments.tensors[3]; count.count() != 1) {
    return invalid("count has shape {}, but must have one element", count.shape);
  }
  return {};
}

}  // namespace

const RequestKind non_max_suppression_kind{
    .name = "NonMaxSuppression", .check = check_non_max_suppression, .kernel = &nms_kernel};

Result<Dims> most_selected_shape(const TensorRef& boxes, const TensorRef& scores,
                                 std::int64_t max_per_class) {
  return output_shape_of(non_max_suppression_kind, {{"boxes", boxes}, {"scores", scores}},
                         [&]() -> Result<Dims> {
                           const Dims& shape = scores.layout.shape;
                           CUACTOR_TRY(check_nms_inputs(boxes.layout.shape, shape, max_per_class));
                           return Dims{std::min(max_per_class, shape[2]) * shape[0] * shape[1], 3};
                         });
}

}  // namespace cuactor::detail
