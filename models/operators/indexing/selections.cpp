// Operators whose number of results depends on data.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/ops/indexing/non_zero.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/indexing/parts.hpp>

namespace cuactor::detail::ir {
namespace {

HostArray as_index_list(const std::vector<std::int64_t>& indices) {
  return {{std::ssize(indices)}, indices};
}

/// Input 0 and the node's axis. Without one, the input is flattened.
std::pair<AnyTensor, std::size_t> input_and_axis_or_flat(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  if (call.attributes().has("axis")) {
    return {x, axis_in(call.attributes().integer("axis"), x.rank())};
  }
  return {reshaped(call, x, {x.size()}), 0};
}

void lower_non_zero(OperatorCall& call) {
  const NonZeroOutputs found = call.compute(NonZero<Any>{.x = call.input(0)});
  call.set_output(0, found.coordinates);
  call.set_output(1, found.count);
}

void lower_compress(OperatorCall& call) {
  shape_with_rank(call, 1, 1, 1);
  const std::vector<std::int64_t> condition = call.host_input(1).to_integers();
  std::vector<std::int64_t> kept;
  for (std::size_t index = 0; index < condition.size(); ++index) {
    if (condition[index] != 0) {
      kept.push_back(static_cast<std::int64_t>(index));
    }
  }
  const auto [x, axis] = input_and_axis_or_flat(call);
  call.set_output(0, gathered_at(call, x, axis, as_index_list(kept)));
}

/// Integers that are ordered as the values are. The two zeros are equal, and NaN comes last.
std::vector<std::int64_t> sort_keys_of(const HostArray& values) {
  if (!dtypes::floating.contains(values.dtype())) {
    return values.to_integers();
  }
  std::vector<std::int64_t> keys;
  for (const double value : values.to_reals()) {
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

/// The indices along `axis`, in groups whose slices are equal. Each group rises, and the groups are
/// in the order of their slices.
std::vector<std::vector<std::int64_t>> groups_of_equal_slices(const HostArray& values,
                                                              const Dims& shape, std::size_t axis) {
  if (values.size() == 0 && shape[axis] > 0) {
    decline("the slices along axis {} of shape {} are empty", axis, shape);
  }
  const auto count = static_cast<std::size_t>(shape[axis]);
  const auto inner = static_cast<std::size_t>(count_of(shape, axis + 1));
  const std::vector<std::int64_t> keys = sort_keys_of(values);
  std::vector<std::vector<std::int64_t>> slices(count);
  for (std::size_t element = 0; element < keys.size(); ++element) {
    slices[element / inner % count].push_back(keys[element]);
  }
  std::map<std::vector<std::int64_t>, std::vector<std::int64_t>> by_slice;
  for (std::size_t index = 0; index < count; ++index) {
    by_slice[std::move(slices[index])].push_back(static_cast<std::int64_t>(index));
  }
  std::vector<std::vector<std::int64_t>> groups;
  groups.reserve(by_slice.size());
  for (auto& [slice, group] : by_slice) {
    groups.push_back(std::move(group));
  }
  return groups;
}

void lower_unique(OperatorCall& call) {
  const auto [x, axis] = input_and_axis_or_flat(call);
  std::vector<std::vector<std::int64_t>> groups =
      groups_of_equal_slices(call.host_input(0), x.shape(), axis);
  if (!call.attributes().flag("sorted", true)) {
    std::ranges::sort(groups);  // By their first indices.
  }
  std::vector<std::int64_t> firsts;
  std::vector<std::int64_t> inverse(static_cast<std::size_t>(x.shape()[axis]));
  std::vector<std::int64_t> counts;
  for (const std::vector<std::int64_t>& group : groups) {
    for (const std::int64_t index : group) {
      inverse[static_cast<std::size_t>(index)] = std::ssize(firsts);
    }
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  call.set_output(0, gathered_at(call, x, axis, as_index_list(firsts)));
  std::size_t output = 1;
  for (const std::vector<std::int64_t>* list : {&firsts, &inverse, &counts}) {
    if (call.wants_output(output)) {
      call.set_output(output, uploaded(call, as_index_list(*list)));
    }
    ++output;
  }
}

}  // namespace

std::vector<Operator> selection_operators() {
  return {
      {.type = "Compress",
       .since = 9,
       .lower = lower_compress,
       .inputs = 2,
       .attributes = "axis",
       .host_inputs = {1},
       .limits = "The condition is downloaded."},
      {.type = "NonZero", .since = 9, .lower = lower_non_zero, .counted_axis = 1},
      {.type = "Unique",
       .since = 11,
       .lower = lower_unique,
       .attributes = "axis sorted",
       .host_inputs = {0},
       .limits = "The input is downloaded, and sorted on the host."},
  };
}

}  // namespace cuactor::detail::ir
