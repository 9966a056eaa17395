#include <algorithm>

#include <cuactor/messages/ops/vision/non_max_suppression.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/vision/rows.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_non_max_suppression(OperatorCall& call) {
  const auto is_given = [&](std::size_t index) {
    return call.has_input(index) && call.host_input(index).size() > 0;
  };
  NonMaxSuppression<Any> request{
      .boxes = call.input(0),
      .scores = call.input(1),
      .max_per_class = is_given(2) ? std::max<std::int64_t>(scalar_input(call, 2).integer(), 0) : 0,
      .iou_threshold = is_given(3) ? scalar_input(call, 3).real() : 0,
      .format =
          call.attributes().flag("center_point_box") ? BoxFormat::center : BoxFormat::corners};
  if (is_given(4)) {
    request.score_threshold = scalar_input(call, 4).real();
  }
  const SelectedBoxes found = call.compute(request);
  call.set_output(0, found.selected);
  call.set_output(1, found.count);
}

}  // namespace

std::vector<Operator> detection_rows() {
  return {
      {.type = "NonMaxSuppression",
       .since = 10,
       .lower = lower_non_max_suppression,
       .inputs = 5,
       .attributes = "center_point_box",
       .host_inputs = {2, 3, 4},
       .counted_axis = 0},
  };
}

}  // namespace cuactor::detail::ir
