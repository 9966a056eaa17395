#include <algorithm>
#include <functional>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/pooling.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/vision/rows.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>

namespace cuactor::detail::ir {
namespace {

Window pool_window(const OperatorCall& call) {
  return window_over(call.shape(0), call.attributes(), call.attributes().integers("kernel_shape"));
}

PoolForward<Any> pool_request(const OperatorCall& call, const AnyTensor& x, PoolMode mode) {
  const Window window = pool_window(call);
  // With `auto_pad`, ONNX's formulas give the same sizes in both modes.
  const bool ceiling =
      call.attributes().flag("ceil_mode") && auto_pad_of(call.attributes()) == AutoPad::not_set;
  return {.x = x,
          .mode = mode,
          .window = window.size,
          .padding = padding_of(window),
          .stride = window.stride,
          .ceiling = ceiling,
          .dilation = window.dilation};
}

void lower_max_pool(OperatorCall& call) {
  PoolForward<Any> pool = pool_request(call, call.input(0), PoolMode::max);
  if (call.wants_output(1)) {
    pool.indices = call.sender().uninitialized<std::int64_t>(pool.output_shape().value());
    pool.indexing = call.attributes().flag("storage_order")
                        ? PoolIndexing::within_tensor_column_major
                        : PoolIndexing::within_tensor;
  }
  call.set_output(0, call.compute(pool));
  call.set_output(1, pool.indices);
}

/// An average that always divides by the window's size. `PoolMode::average` does not count the taps
/// that `ceil_mode` lets reach past the padding, so the padding is extended to hold them.
PoolForward<Any> average_of_all_taps(const OperatorCall& call, const AnyTensor& x) {
  PoolForward<Any> pool = pool_request(call, x, PoolMode::average);
  const Dims y = pool.output_shape().value();
  Window window = pool_window(call);
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t end = ((y[axis + 2] - 1) * window.stride[axis]) + extent_of(window, axis);
    window.after[axis] = std::max<std::int64_t>(end - window.before[axis] - x.shape()[axis + 2], 0);
  }
  pool.padding = padding_of(window);
  pool.ceiling = false;
  return pool;
}

/// Do taps past the padding count with `count_include_pad`? The specification does not say. They do
/// in ONNX's test of a dilated pool, and do not in PyTorch, whose average pools have no dilation.
void lower_average_pool(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  PoolForward<Any> pool = pool_request(call, x, PoolMode::average);
  if (!call.attributes().flag("count_include_pad")) {
    pool.mode = PoolMode::average_without_padding;
  } else if (pool.ceiling && std::ranges::max(pool.dilation) > 1) {
    pool = average_of_all_taps(call, x);
  }
  call.set_output(0, call.compute(pool));
}

AnyTensor window_sums(OperatorCall& call, const AnyTensor& x) {
  PoolForward<Any> pool = average_of_all_taps(call, x);
  for (const std::int64_t size : pool.window) {
    pool.alpha *= static_cast<double>(size);
  }
  return call.compute(pool);
}

std::int64_t pool_exponent(const Attributes& attributes) {
  const std::int64_t p = attributes.integer("p", 2);
  if (p < 1) {
    reject("p is {}, but must be at least 1", p);
  }
  return p;
}

/// sum(|x|^p)^(1 / p) of input 0, in at least f32.
AnyTensor pooled_norm(OperatorCall& call, const std::function<AnyTensor(const AnyTensor&)>& sum) {
  const auto p = static_cast<double>(pool_exponent(call.attributes()));
  const DType dtype = call.dtype(0);
  const AnyTensor x = as_dtype(call, call.input(0), math::working_dtype(dtype));
  const AnyTensor magnitudes = call.compute(Unary<Any>{UnaryOp::abs, x});
  const AnyTensor sums = sum(call.compute(Binary<Any>{BinaryOp::power, magnitudes, p}));
  return as_dtype(call, call.compute(Binary<Any>{BinaryOp::power, sums, 1 / p}), dtype);
}

void lower_lp_pool(OperatorCall& call) {
  call.set_output(0, pooled_norm(call, [&](const AnyTensor& x) { return window_sums(call, x); }));
}

AnyTensor pooled_globally(OperatorCall& call, const AnyTensor& x, ReduceOp op) {
  const std::size_t rank = shape_with_rank(call, 0, 3, max_rank).size();
  Dims axes;
  for (std::size_t axis = 2; axis < rank; ++axis) {
    axes.push_back(static_cast<std::int64_t>(axis));
  }
  return call.compute(Reduce<Any>{.op = op, .x = x, .axes = axes, .keep_axes = true});
}

Operator global_pool_row(std::string_view type, ReduceOp op) {
  return {.type = type, .lower = [op](OperatorCall& call) {
            call.set_output(0, pooled_globally(call, call.input(0), op));
          }};
}

void lower_global_lp_pool(OperatorCall& call) {
  const auto sum = [&](const AnyTensor& x) { return pooled_globally(call, x, ReduceOp::sum); };
  const std::int64_t p = pool_exponent(call.attributes());
  call.set_output(
      0, p > 2 ? pooled_norm(call, sum)
               : pooled_globally(call, call.input(0), p == 1 ? ReduceOp::l1 : ReduceOp::l2));
}

Operator pool_row(std::string_view type, std::int64_t since, void (*lower)(OperatorCall&),
                  std::string_view attributes) {
  return {.type = type,
          .since = since,
          .lower = lower,
          .attributes = attributes,
          .check = check_window_attributes,
          .limits = "At most 3 spatial axes. No window may lie wholly in the padding."};
}

}  // namespace

std::vector<Operator> pooling_rows() {
  return {
      pool_row("AveragePool", 7, lower_average_pool,
               "auto_pad count_include_pad kernel_shape pads strides"),
      pool_row("AveragePool", 10, lower_average_pool,
               "auto_pad ceil_mode count_include_pad kernel_shape pads strides"),
      pool_row("AveragePool", 19, lower_average_pool,
               "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"),
      global_pool_row("GlobalAveragePool", ReduceOp::mean),
      {.type = "GlobalLpPool", .since = 2, .lower = lower_global_lp_pool, .attributes = "p"},
      global_pool_row("GlobalMaxPool", ReduceOp::max),
      pool_row("LpPool", 2, lower_lp_pool, "auto_pad kernel_shape p pads strides"),
      pool_row("LpPool", 18, lower_lp_pool,
               "auto_pad ceil_mode dilations kernel_shape p pads strides"),
      pool_row("MaxPool", 8, lower_max_pool, "auto_pad kernel_shape pads storage_order strides"),
      pool_row("MaxPool", 10, lower_max_pool,
               "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"),
  };
}

}  // namespace cuactor::detail::ir
