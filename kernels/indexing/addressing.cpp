#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/kernels/indexing/addressing.hpp>

namespace cuactor::detail {
namespace {

/// The axes that advance together with one axis of the dense tensor.
struct CorrespondingAxes {
  std::optional<std::size_t> indexed{};
  /// None for an axis of a slice.
  std::optional<std::size_t> indices{};
};

/// `first` is the first axis that is indexed, and `count` how many are.
CorrespondingAxes corresponding_axes(std::size_t axis, IndexingForm form, std::size_t first,
                                     std::size_t count, std::size_t indices_rank) {
  if (form == IndexingForm::by_element) {
    return axis == first ? CorrespondingAxes{.indices = axis} : CorrespondingAxes{axis, axis};
  }
  const bool by_tuple = form == IndexingForm::by_tuple;
  const std::size_t lookups_end = by_tuple ? indices_rank - 1 : first + indices_rank;
  if (axis < first) {
    return by_tuple ? CorrespondingAxes{axis, axis} : CorrespondingAxes{.indexed = axis};
  }
  if (axis < lookups_end) {
    return {.indices = by_tuple ? axis : axis - first};
  }
  return {.indexed = axis - lookups_end + first + count};
}

Lookups lookups_of(const IndexingTensors& tensors, IndexingForm form, std::size_t first) {
  Lookups lookups{
      .indices = IndexReader(tensors.indices), .status = StatusWriter(tensors.status), .axes = 1};
  if (form == IndexingForm::by_tuple) {
    const std::size_t last = tensors.indices.rank() - 1;
    lookups.axes = static_cast<std::size_t>(tensors.indices.shape[last]);
    lookups.tuple_stride = tensors.indices.strides[last];
  }
  for (std::size_t axis = 0; axis < lookups.axes; ++axis) {
    lookups.sizes[axis] = tensors.indexed.shape[first + axis];
    lookups.strides[axis] = tensors.indexed.strides[first + axis];
  }
  return lookups;
}

/// A bundle takes one chunk from each quarter of a row. That needs quarters which are long enough
/// for neighbouring threads to read whole cache lines.
std::int64_t bundle_spacing(std::int64_t row_length, std::int64_t chunk, DType dtype) {
  constexpr std::int64_t least_chunks = 8;
  const std::int64_t quarter = row_length / Chunks::bundle_size;
  const bool is_widest = static_cast<std::size_t>(chunk) * size_of(dtype) == vector_bytes;
  const bool divides = row_length % (Chunks::bundle_size * chunk) == 0;
  return is_widest && divides && quarter >= least_chunks * chunk ? quarter : 0;
}

/// Makes the last axis of the slices take in those that run on from it in both tensors. A longer
/// row divides into wider chunks, and into bundles.
template <class Correspond>
void merge_slice_axes(TensorView& dense, TensorView& indexed, const Correspond& correspond) {
  std::optional<std::pair<std::size_t, std::size_t>> row;
  for (std::size_t axis = dense.rank(); dense.count() > 0 && axis-- > 0;) {
    const CorrespondingAxes other = correspond(axis);
    if (other.indices || !other.indexed) {
      continue;
    }
    if (!row) {
      row = {axis, *other.indexed};
      continue;
    }
    const auto [in_dense, in_indexed] = *row;
    const std::int64_t length = dense.shape[in_dense];
    if (length > 1 && dense.strides[axis] == length * dense.strides[in_dense] &&
        indexed.strides[*other.indexed] == length * indexed.strides[in_indexed]) {
      dense.shape[in_dense] = indexed.shape[in_indexed] = length * dense.shape[axis];
      dense.shape[axis] = indexed.shape[*other.indexed] = 1;
    }
  }
}

}  // namespace

Addressing Addressing::of(const IndexingTensors& given, const IndexingParameters& parameters,
                          bool in_chunks) {
  const auto first = static_cast<std::size_t>(
      parameters.axis + (parameters.axis < 0 ? std::ssize(given.indexed.shape) : 0));
  const Lookups lookups = lookups_of(given, parameters.form, first);
  const auto correspond = [&](std::size_t axis) {
    return corresponding_axes(axis, parameters.form, first, lookups.axes, given.indices.rank());
  };
  TensorView merged_dense = given.dense;
  TensorView merged_indexed = given.indexed;
  merge_slice_axes(merged_dense, merged_indexed, correspond);
  const IndexingTensors tensors{merged_dense, merged_indexed, given.indices, given.status};
  const Dims& shape = tensors.dense.shape;
  const Layout still{shape, Dims::filled(shape.size(), 0)};
  Addressing result{tensors.dense.layout(), still, still, still, still, lookups, shape};

  std::int64_t lookup_count = 1;
  std::size_t chunk_axis = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto [indexed, indices] = correspond(axis);
    result.indexed.strides[axis] = indexed ? tensors.indexed.strides[*indexed] : 0;
    if (indices) {
      result.indices.strides[axis] = tensors.indices.strides[*indices];
      result.lookup.strides[axis] = lookup_count;
      lookup_count *= shape[axis];
      result.group.strides[axis] = indexed ? result.groups : 0;
      result.groups *= indexed ? shape[axis] : 1;
      continue;
    }
    result.lookup_shape[axis] = 1;
    const std::int64_t length =
        std::min(chunk_length(tensors.dense, axis), chunk_length(tensors.indexed, *indexed));
    if (in_chunks && length > result.chunks.length) {
      result.chunks.length = static_cast<int>(length);
      chunk_axis = axis;
    }
  }

  if (tensors.dense.count() == 0) {
    result.chunks.length = 0;
  } else if (result.chunks.length > 1) {
    result.chunks.spacing =
        bundle_spacing(shape[chunk_axis], result.chunks.length, tensors.dense.dtype);
  }
  for (Layout* layout :
       {&result.dense, &result.indexed, &result.indices, &result.lookup, &result.group}) {
    if (result.chunks.length == 0) {
      layout->shape = result.lookup_shape;
    } else if (result.chunks.length > 1) {
      step_by_chunks(*layout, chunk_axis, result.chunks.length);
      layout->shape[chunk_axis] /= result.chunks.spacing == 0 ? 1 : Chunks::bundle_size;
    }
  }
  return result;
}

bool Addressing::can_split_rows(int parts) const {
  constexpr std::int64_t shortest_part = 32;
  const std::int64_t length = dense.rank() == 0 ? 0 : dense.shape[dense.rank() - 1];
  return chunks.length == 1 && length % parts == 0 && length / parts >= shortest_part;
}

RowParts Addressing::split_rows(int parts) {
  const std::size_t last = dense.rank() - 1;
  const std::int64_t length = dense.shape[last] / parts;
  for (Layout* layout : {&dense, &indexed, &indices, &lookup, &group}) {
    layout->shape[last] = length;
  }
  return {parts, length * dense.strides[last], length * indexed.strides[last],
          length * indices.strides[last]};
}

}  // namespace cuactor::detail
