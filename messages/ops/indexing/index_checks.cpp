#include <algorithm>
#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

/// `indexed`, with its axes from `first` up to `end` replaced by `lookups`.
Result<Dims> with_lookup_axes(const char* name, const Dims& indexed, std::size_t first,
                              std::size_t end, std::span<const std::int64_t> lookups) {
  const std::size_t rank = indexed.size() - (end - first) + lookups.size();
  if (rank > max_rank) {
    return invalid(
        "{} has shape {}, so what indices selects would have {} axes, but {} is the most", name,
        indexed, rank, max_rank);
  }
  Dims selected(std::span(indexed.begin(), first));
  for (const std::int64_t size : lookups) {
    selected.push_back(size);
  }
  for (std::size_t axis = end; axis < indexed.size(); ++axis) {
    selected.push_back(indexed[axis]);
  }
  return selected;
}

Result<Dims> selected_elements(const char* name, const Dims& indexed, const Dims& indices,
                               std::size_t axis) {
  if (indices.size() != indexed.size()) {
    return invalid("indices has shape {}, but must have as many axes as {}, which has shape {}",
                   indices, name, indexed);
  }
  for (std::size_t other = 0; other < indices.size(); ++other) {
    if (other != axis && indices[other] > indexed[other]) {
      return invalid("indices has shape {}, but {} has {}, and only axis {} may be longer", indices,
                     name, indexed, axis);
    }
  }
  return indices;
}

Result<Dims> selected_by_tuples(const char* name, const Dims& indexed, const Dims& indices,
                                std::int64_t batch_axes) {
  if (indices.empty()) {
    return invalid("indices has no axes, but needs a last one that holds the coordinates");
  }
  const std::int64_t most = std::min(std::ssize(indices) - 1, std::ssize(indexed));
  if (batch_axes < 0 || batch_axes > most) {
    return invalid(
        "batch_axes is {}, but {} has shape {} and indices {}, so it must be from 0 to {}",
        batch_axes, name, indexed, indices, most);
  }
  if (!std::equal(indices.begin(), indices.begin() + batch_axes, indexed.begin())) {
    return invalid(
        "{} has shape {} and indices has {}, which differ in a batch axis "
        "(batch_axes = {})",
        name, indexed, indices, batch_axes);
  }
  const std::int64_t coordinates = indices[indices.size() - 1];
  if (coordinates > std::ssize(indexed) - batch_axes) {
    return invalid(
        "indices has shape {}, and so {} coordinates each, but {} has shape {}, with only "
        "{} axes to index",
        indices, coordinates, name, indexed, std::ssize(indexed) - batch_axes);
  }
  return with_lookup_axes(name, indexed, static_cast<std::size_t>(batch_axes),
                          static_cast<std::size_t>(batch_axes + coordinates),
                          {indices.begin() + batch_axes, indices.end() - 1});
}

}  // namespace

Result<Dims> selected_shape(const char* name, const Dims& indexed, const Dims& indices,
                            const IndexingParameters& parameters) {
  if (parameters.form == IndexingForm::by_tuple) {
    return selected_by_tuples(name, indexed, indices, parameters.axis);
  }
  const Result<std::size_t> axis = checked_axis(parameters.axis, name, indexed);
  CUACTOR_TRY(axis);
  return parameters.form == IndexingForm::by_element
             ? selected_elements(name, indexed, indices, *axis)
             : with_lookup_axes(name, indexed, *axis, *axis + 1, {indices.begin(), indices.end()});
}

}  // namespace cuactor::detail
