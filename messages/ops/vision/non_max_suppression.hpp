#pragma once

#include <cstdint>
#include <optional>

#include <cuactor/kernels/nms/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> most_selected_shape(const TensorRef& boxes, const TensorRef& scores,
                                 std::int64_t max_per_class);
}

/// Selects boxes that do not overlap better ones, for each class of each sample, as ONNX's
/// NonMaxSuppression does. Boxes are taken by falling score, and among equals by rising index. One
/// is selected unless its intersection over union with a selected one is above `iou_threshold`.
///
/// The number of selected boxes depends on the data, so the caller gives room and gets a count.
/// Everything is compared in f32, or in f64 for f64. The tensors may have any strides.
template <FloatingOrAny T>
struct NonMaxSuppression {
  /// [batch, boxes, 4].
  Tensor<T> boxes{};
  /// [batch, classes, boxes].
  Tensor<T> scores{};
  /// [capacity, 3], for any capacity. It gets a row (sample, class, box) for each selected box, by
  /// sample, then by class, and then in the order of selection. The rows that are left get -1.
  Tensor<std::int64_t> selected{};
  /// One element: how many boxes were selected. If that is above the capacity, the last rows are
  /// missing.
  Tensor<std::int64_t> count{};
  /// The most boxes to select for one class of one sample.
  std::int64_t max_per_class = INT64_MAX;
  /// From 0 to 1.
  double iou_threshold = 0.5;
  /// If it is set, only boxes with a higher score are selected.
  std::optional<double> score_threshold{};
  BoxFormat format = BoxFormat::corners;

  /// The shape of a `selected` that has room for any result, or what is wrong with the inputs.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::most_selected_shape(detail::Tensors::ref(boxes), detail::Tensors::ref(scores),
                                       max_per_class);
  }
};

/// What `compute` gives for a `NonMaxSuppression`.
struct SelectedBoxes {
  Tensor<std::int64_t> selected;
  Tensor<std::int64_t> count;
};

namespace detail {

extern const RequestKind non_max_suppression_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, NonMaxSuppression<T>& request) {
  return submit_call(queue, non_max_suppression_kind,
                     {reads("boxes", request.boxes), reads("scores", request.scores),
                      writes("selected", request.selected), writes("count", request.count)},
                     NmsParameters{request.max_per_class, request.iou_threshold,
                                   request.score_threshold.has_value(),
                                   request.score_threshold.value_or(0), request.format});
}

template <FloatingOrAny T>
SelectedBoxes make_outputs(OutputMaker& maker, NonMaxSuppression<T>& request) {
  const Result<Dims> shape = request.output_shape();
  return {maker.make(request.selected, shape, DType::i64),
          maker.make(request.count, shape ? Dims{} : shape, DType::i64)};
}

}  // namespace detail
}  // namespace cuactor
