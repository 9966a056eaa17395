#include <utility>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/indexing/parts.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_gather(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  const std::size_t axis = axis_in(call.attributes().integer("axis", 0), x.rank());
  if (const HostArray* known = call.known(1);
      known != nullptr && dtypes::index.contains(known->dtype())) {
    return call.set_output(0, gathered_at(call, x, axis, *known));
  }
  call.set_output(0, call.compute(Gather<Any>{.x = x,
                                              .indices = call.input(1),
                                              .status = call.index_status(),
                                              .axis = static_cast<std::int64_t>(axis)}));
}

void lower_gather_elements(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  const std::int64_t axis = call.attributes().integer("axis", 0);
  const std::int64_t size = x.shape()[axis_in(axis, x.rank())];
  call.set_output(0, call.compute(GatherElements<Any>{.x = x,
                                                      .indices = call.input(1),
                                                      .status = status_for_indices(call, {size}),
                                                      .axis = axis}));
}

/// Whether the coordinates name each position once, in row-major order. Exporters look up an
/// attention mask so.
bool lists_all_positions(const HostArray& coordinates, const Dims& sizes) {
  if (sizes.empty() || !dtypes::index.contains(coordinates.dtype()) ||
      count_of(coordinates.shape()) / std::ssize(sizes) != count_of(sizes)) {
    return false;
  }
  const std::vector<std::int64_t> all = checked_indices(coordinates.to_integers(), sizes);
  auto next = all.begin();
  for (std::int64_t expected = 0; next != all.end(); ++expected) {
    std::int64_t position = 0;
    for (const std::int64_t size : sizes) {
      position = (position * size) + *next++;
    }
    if (position != expected) {
      return false;
    }
  }
  return true;
}

void lower_gather_nd(OperatorCall& call) {
  const std::int64_t batch_axes = call.attributes().integer("batch_dims", 0);
  const Dims sizes = sizes_under_coordinates(call, batch_axes);
  GatherND<Any> request{.x = call.input(0), .indices = call.input(1), .batch_axes = batch_axes};
  if (const HostArray* known = call.known(1);
      known != nullptr && batch_axes == 0 && lists_all_positions(*known, sizes)) {
    return call.set_output(0, reshaped(call, request.x, request.output_shape().value()));
  }
  request.status = status_for_indices(call, sizes);
  call.set_output(0, call.compute(std::move(request)));
}

}  // namespace

std::vector<Operator> gather_operators() {
  return {
      {.type = "Gather", .lower = lower_gather, .inputs = 2, .attributes = "axis"},
      {.type = "GatherElements",
       .since = 11,
       .lower = lower_gather_elements,
       .inputs = 2,
       .attributes = "axis"},
      {.type = "GatherND", .since = 11, .lower = lower_gather_nd, .inputs = 2},
      {.type = "GatherND",
       .since = 12,
       .lower = lower_gather_nd,
       .inputs = 2,
       .attributes = "batch_dims"},
  };
}

}  // namespace cuactor::detail::ir
