#include <algorithm>
#include <iterator>
#include <optional>

#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/indexing/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// A step that takes the run's status is sent in every run. So where the host has checked the
/// indices and the result is a constant, the request gets a status that nobody reads.
Tensor<std::int64_t> status_for_checked_indices(OperatorCall& call) {
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    if (!call.is_constant(index)) {
      return call.index_status();
    }
  }
  return index_status(call.sender());
}

/// The distance from each index to the next, if it is always the same and not negative.
std::optional<std::int64_t> even_spacing(const std::vector<std::int64_t>& indices) {
  const std::int64_t step = indices.size() < 2 ? 1 : indices[1] - indices[0];
  const auto other = std::ranges::adjacent_find(
      indices, [&](std::int64_t index, std::int64_t next) { return next - index != step; });
  return step >= 0 && other == indices.end() ? std::optional(step) : std::nullopt;
}

}  // namespace

std::vector<std::int64_t> checked_indices(std::vector<std::int64_t> indices, const Dims& sizes) {
  for (std::size_t place = 0; place < indices.size(); ++place) {
    const std::int64_t size = sizes[place % sizes.size()];
    std::int64_t& index = indices[place];
    if (index < -size || index >= size) {
      reject("{}", to_string(BadIndex{index, size}));
    }
    index += index < 0 ? size : 0;
  }
  return indices;
}

Tensor<std::int64_t> status_for_indices(OperatorCall& call, const Dims& sizes) {
  const HostArray* known = call.known(1);
  if (known == nullptr) {
    return call.index_status();
  }
  checked_indices(known->to_integers(), sizes);
  return status_for_checked_indices(call);
}

Dims sizes_under_coordinates(const OperatorCall& call, std::int64_t batch_axes) {
  const Dims& shape = call.shape(0);
  const Dims& indices = shape_with_rank(call, 1, 1, max_rank);
  const std::int64_t coordinates = indices[indices.size() - 1];
  if (batch_axes < 0 || batch_axes > std::ssize(shape) - coordinates) {
    reject("the data has shape {}, which cannot have {} batch axes and {} more to index", shape,
           batch_axes, coordinates);
  }
  return Dims(std::span(shape.begin() + batch_axes, static_cast<std::size_t>(coordinates)));
}

AnyTensor gathered_at(OperatorCall& call, const AnyTensor& x, std::size_t axis,
                      const HostArray& indices) {
  const Dims& from = x.shape();
  const auto along = static_cast<std::int64_t>(axis);
  const std::vector<std::int64_t> places = checked_indices(indices.to_integers(), {from[axis]});
  const std::optional<std::int64_t> step = even_spacing(places);
  if (!step) {
    return call.compute(Gather<Any>{.x = x,
                                    .indices = uploaded(call, indices),
                                    .status = status_for_checked_indices(call),
                                    .axis = along});
  }

  Dims listed = from;
  listed[axis] = std::ssize(places);
  const AnyTensor run = places.empty() ? x.slice(along, 0, 0)
                                       : x.slice(along, places.front(), places.back() + 1,
                                                 std::max<std::int64_t>(*step, 1));
  std::vector<std::int64_t> shape(from.begin(), from.begin() + along);
  shape.insert(shape.end(), indices.shape().begin(), indices.shape().end());
  shape.insert(shape.end(), from.begin() + along + 1, from.end());
  return run.expand(listed).reshape(to_dims(shape));
}

std::vector<Operator> indexing_operators() {
  std::vector<Operator> rows;
  for (const auto part :
       {gather_operators, position_operators, scatter_operators, selection_operators}) {
    std::ranges::move(part(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace cuactor::detail::ir
