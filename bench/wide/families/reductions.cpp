#include "families.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

/// What the norms have in common. They differ in which of these fields they have.
template <class Forward, class Backward>
void time_norm(Workload& work, std::int64_t channels, Forward forward, Backward backward) {
  constexpr bool is_centred = requires { forward.mean; };
  forward.x = work.input("x");
  forward.scale = work.input("scale", {channels});
  forward.bias = is_centred ? work.input("bias", {channels}) : AnyTensor();
  if (work.is_forward()) {
    if constexpr (requires { forward.residual; }) {
      if (work.row.has("residual")) {
        forward.residual = work.input("residual", forward.x.shape());
        forward.sum = work.output_like(forward.x);
      }
    }
    work.time_y(forward);
    return;
  }
  const Dims statistics = forward.statistics_shape().value();
  backward.x = forward.x;
  backward.scale = forward.scale;
  backward.dy = work.input("dy", forward.x.shape());
  backward.dx = work.output_like(forward.x);
  backward.dscale = work.output_like(forward.scale);
  forward.inverse_deviation = work.gpu.uninitialized(work.statistic(), statistics);
  backward.inverse_deviation = forward.inverse_deviation;
  if constexpr (is_centred) {
    backward.dbias = work.output_like(forward.bias);
    backward.mean = forward.mean = work.gpu.uninitialized(work.statistic(), statistics);
  }
  static_cast<void>(work.gpu.compute(forward));
  work.time(backward);
}

std::int64_t last_size(const Workload& work) {
  const Dims shape = work.row.dims("x");
  return shape[shape.size() - 1];
}

void layer_norm(Workload& work) {
  time_norm(work, last_size(work), LayerNormForward<Any>{}, LayerNormBackward<Any>{});
}

void rms_norm(Workload& work) {
  time_norm(work, last_size(work), RmsNormForward<Any>{}, RmsNormBackward<Any>{});
}

void group_norm(Workload& work) {
  const std::int64_t groups = work.row.integer("groups");
  time_norm(work, work.row.dims("x")[1], GroupNormForward<Any>{.groups = groups},
            GroupNormBackward<Any>{.groups = groups});
}

void instance_norm(Workload& work) {
  time_norm(work, work.row.dims("x")[1], InstanceNormForward<Any>{}, InstanceNormBackward<Any>{});
}

void batch_norm(Workload& work) {
  const std::int64_t channels = work.row.dims("x")[1];
  const AnyTensor mean = work.input("mean", {channels}, {-1, 1, work.statistic()});
  const AnyTensor variance = work.input("variance", {channels}, {1, 2, work.statistic()});
  if (work.row.has("training")) {
    time_norm(work, channels,
              BatchNormTraining<Any>{.running_mean = mean, .running_variance = variance},
              BatchNormBackward<Any>{});
    return;
  }
  work.time_y(BatchNormInference<Any>{.x = work.input("x"),
                                      .running_mean = mean,
                                      .running_variance = variance,
                                      .scale = work.input("scale", {channels}),
                                      .bias = work.input("bias", {channels})});
}

/// With the usual coefficient, y would be too near x for the check to tell them apart.
void lrn(Workload& work) {
  const AnyTensor x = work.input("x");
  if (work.is_forward()) {
    work.time_y(LrnForward<Any>{.x = x, .coefficient = 1});
    return;
  }
  work.time(LrnBackward<Any>{
      .x = x, .dy = work.input("dy", x.shape()), .dx = work.output_like(x), .coefficient = 1});
}

void softmax(Workload& work) {
  const SoftmaxForward<Any> forward{
      .x = work.input("x"), .axis = work.row.integer("axis", "-1"), .log = work.row.has("log")};
  if (work.is_forward()) {
    work.time_y(forward);
    return;
  }
  work.time(SoftmaxBackward<Any>{.y = work.gpu.compute(forward),
                                 .dy = work.input("dy", forward.x.shape()),
                                 .dx = work.output_like(forward.x),
                                 .axis = forward.axis,
                                 .log = forward.log});
}

/// Without a window, it is a global pool.
void pool(Workload& work) {
  const Row& row = work.row;
  const AnyTensor x = work.input("x");
  const Dims whole(std::span(x.shape()).subspan(2));
  const PoolForward<Any> forward{
      .x = x,
      .mode =
          choose<PoolMode>(row.text("op"), {{"max", PoolMode::max}, {"mean", PoolMode::average}}),
      .window = row.has("window") ? row.spatial("window") : whole,
      .padding = row.spatial("pad", "0"),
      .stride = row.has("stride") ? row.spatial("stride") : Dims()};
  if (work.is_forward()) {
    work.time_y(forward);
    return;
  }
  work.time(PoolBackward<Any>{.x = x,
                              .dy = work.input("dy", forward.output_shape().value()),
                              .dx = work.output_like(x),
                              .mode = forward.mode,
                              .window = forward.window,
                              .padding = forward.padding,
                              .stride = forward.stride});
}

void reduce(Workload& work) {
  const auto op = choose<ReduceOp>(work.row.text("op"), {{"sum", ReduceOp::sum},
                                                         {"mean", ReduceOp::mean},
                                                         {"max", ReduceOp::max},
                                                         {"l2", ReduceOp::l2},
                                                         {"logsumexp", ReduceOp::log_sum_exp}});
  work.time_y(Reduce<Any>{.op = op, .x = work.input("x"), .axes = work.row.dims("axes")});
}

void argmax(Workload& work) {
  work.time_y(ArgMax<Any>{.x = work.input("x"), .axis = work.row.integer("axis", "-1")});
}

/// PyTorch orders equal elements as it likes, so the indices are compared by what they point at.
void top_k(Workload& work) {
  TopK<Any> request{.x = work.input("x"), .k = work.row.integer("k")};
  const auto [values, indices] = work.gpu.compute(request);
  request.values = values;
  request.indices = indices;
  work.outputs = {values, indices};
  work.time(request);
  work.compared = [gpu = work.gpu, request] {
    const GatherElements<Any> pointed_at{
        .x = request.x, .indices = request.indices, .status = index_status(gpu), .axis = -1};
    return std::vector{request.values, gpu.compute(pointed_at)};
  };
}

void cumsum(Workload& work) {
  work.time_y(CumulativeSum<Any>{.x = work.input("x"), .axis = work.row.integer("axis", "-1")});
}

}  // namespace

Families reduction_families() {
  return {{"layer_norm", layer_norm}, {"rms_norm", rms_norm},
          {"group_norm", group_norm}, {"instance_norm", instance_norm},
          {"batch_norm", batch_norm}, {"lrn", lrn},
          {"softmax", softmax},       {"pool", pool},
          {"reduce", reduce},         {"argmax", argmax},
          {"top_k", top_k},           {"cumsum", cumsum}};
}

}  // namespace cuactor::bench::wide
