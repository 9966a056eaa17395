#include <algorithm>
#include <span>

#include <cuactor/messages/ops/layer_norm.hpp>
#include <cuactor/models/operators/norms/norms.hpp>

namespace cuactor::detail::ir::layers {
namespace {

/// What a layer norm and an RMS norm share. Their scale and bias broadcast to all of x, but the
/// requests take only those that are the same for each set of normalized elements.
class TrailingNorm {
 public:
  TrailingNorm(OperatorCall& call, DType result)
      : call_(&call),
        shape_(call.shape(0)),
        first_(axis_in(call.attributes().integer("axis", -1), shape_.size())),
        result_(result),
        is_fused_(is_same_for_all_sets(1) && is_same_for_all_sets(2)),
        dtype_(norm_dtype(
            call, dtype_for_both(call.dtype(0), is_fused_ ? result : working_dtype(result)))) {}

  [[nodiscard]] std::int64_t axes() const {
    return static_cast<std::int64_t>(shape_.size() - first_);
  }
  [[nodiscard]] AnyTensor x() const { return as_dtype(*call_, call_->input(0), dtype_); }

  /// The scale or the bias, if the request is to apply it.
  [[nodiscard]] AnyTensor fused(std::size_t index) const {
    if (!is_fused_ || !call_->has_input(index)) {
      return {};
    }
    Dims one_set = shape_;
    std::fill_n(&one_set[0], first_, 1);
    return parameter(*call_, index, dtype_)
        .expand(one_set)
        .reshape(Dims(std::span(shape_.begin() + first_, shape_.end())));
  }

  /// Makes the node's output of the request's.
  [[nodiscard]] AnyTensor finish(AnyTensor y) const {
    for (const std::size_t index : {1U, 2U}) {
      if (!is_fused_ && call_->has_input(index)) {
        y = binary(*call_, index == 1 ? BinaryOp::multiply : BinaryOp::add, y,
                   parameter(*call_, index, dtype_).expand(shape_));
      }
    }
    return as_dtype(*call_, y, result_);
  }

  /// A statistic of each set, in a shape that broadcasts against x.
  [[nodiscard]] AnyTensor with_kept_axes(const AnyTensor& statistic) const {
    Dims shape = shape_;
    std::fill_n(&shape[first_], axes(), 1);
    return statistic.reshape(shape);
  }

 private:
  [[nodiscard]] bool is_same_for_all_sets(std::size_t index) const {
    const Dims shape = call_->has_input(index) ? call_->shape(index) : Dims();
    const std::size_t normalized = std::min(shape.size(), shape_.size() - first_);
    return count_of(shape, 0, shape.size() - normalized) == 1;
  }

  OperatorCall* call_;
  Dims shape_;
  /// The first axis that is normalized.
  std::size_t first_;
  DType result_;
  bool is_fused_;
  DType dtype_;
};

}  // namespace

void lower_layer_norm(OperatorCall& call) {
  const TrailingNorm norm(call, call.dtype(0));
  LayerNormForward<Any> request{.x = norm.x(),
                                .scale = norm.fused(1),
                                .bias = norm.fused(2),
                                .axes = norm.axes(),
                                .epsilon = norm_epsilon(call)};
  const bool wants_statistics = call.wants_output(1) || call.wants_output(2);
  if (wants_statistics) {
    const Dims shape = request.statistics_shape().value();
    request.mean = call.sender().uninitialized(working_dtype(request.x.dtype()), shape);
    request.inverse_deviation = call.sender().uninitialized(request.mean.dtype(), shape);
  }
  call.set_output(0, norm.finish(call.compute(request, {.format = Format::row_major})));
  if (wants_statistics) {
    const DType stash = precision_in(call.attributes(), "stash_type", DType::f32);
    call.set_output(1, as_dtype(call, norm.with_kept_axes(request.mean), stash));
    call.set_output(2, as_dtype(call, norm.with_kept_axes(request.inverse_deviation), stash));
  }
}

void lower_rms_norm(OperatorCall& call) {
  const TrailingNorm norm(call, call.dtype(call.has_input(1) ? 1 : 0));
  const RmsNormForward<Any> request{
      .x = norm.x(), .scale = norm.fused(1), .axes = norm.axes(), .epsilon = norm_epsilon(call)};
  call.set_output(0, norm.finish(call.compute(request, {.format = Format::row_major})));
}

}  // namespace cuactor::detail::ir::layers
