// A sparse tensor lists the elements that are not zero, in ascending order of their positions. A
// position is one row-major index, or an index for each axis.

#include <cstring>
#include <utility>
#include <vector>

#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/tensors.hpp>
#include <cuactor/models/onnx/types.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

/// The row-major position of the listed element `entry`, whose indices count along `axes`.
std::size_t sparse_position(const StoredTensor& indices, std::size_t entry, const Dims& axes,
                            const std::string& place) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    std::int64_t index = 0;
    std::memcpy(&index, &indices.bytes.view()[((entry * axes.size()) + axis) * sizeof(index)],
                sizeof(index));
    if (index < 0 || index >= axes[axis]) {
      reject("{}: it has the index {}, but must keep from 0 to {}", place, index, axes[axis] - 1);
    }
    position = (position * axes[axis]) + index;
  }
  return static_cast<std::size_t>(position);
}

void scatter_sparse(const StoredTensor& values, const StoredTensor& indices, const Dims& shape,
                    std::vector<std::byte>& dense, const std::string& place) {
  const std::size_t width = size_of(values.dtype);
  const std::int64_t count = values.shape[0];
  const bool is_flat = indices.shape == Dims{count};
  if (indices.dtype != DType::i64 ||
      (!is_flat && indices.shape != Dims{count, static_cast<std::int64_t>(shape.size())})) {
    reject("{}: its indices are {} {}, but must be i64 [{}] or [{}, {}]", place,
           to_string(indices.dtype), indices.shape, count, count, shape.size());
  }
  const Dims axes = is_flat ? Dims{static_cast<std::int64_t>(dense.size() / width)} : shape;
  std::size_t least = 0;
  for (std::size_t entry = 0; std::cmp_less(entry, count); ++entry) {
    const std::size_t position = sparse_position(indices, entry, axes, place);
    if (position < least) {
      reject("{}: its indices do not ascend", place);
    }
    least = position + 1;
    std::memcpy(&dense[position * width], &values.bytes.view()[entry * width], width);
  }
}

}  // namespace

std::optional<StoredTensor> read_sparse_tensor(std::string_view message, const std::string& place,
                                               Reading& reading) {
  std::vector<std::int64_t> dims;
  for (Fields field(message); field.next();) {
    if (field.name<SparseField>() == SparseField::dims) {
      field.append_integers(dims);
    }
  }
  const std::optional<StoredTensor> values =
      read_tensor(text_in(message, SparseField::values), place, reading);
  if (!values || !is_supported_rank(dims.size(), place, reading)) {
    return std::nullopt;
  }
  if (values->shape.size() != 1) {
    reject("{}: its values have the shape {}, but must have one axis", place, values->shape);
  }
  const Dims shape(dims);
  const std::size_t size = bytes_needed(shape, values->dtype, place);
  reading.sparse_bytes.take(size);
  std::vector<std::byte> dense(size);
  if (values->shape[0] > 0) {
    const std::optional<StoredTensor> indices =
        read_tensor(text_in(message, SparseField::indices), "the index list of " + place, reading);
    if (!indices) {
      return std::nullopt;
    }
    scatter_sparse(*values, *indices, shape, dense, place);
  }
  return StoredTensor{
      .dtype = values->dtype, .shape = shape, .bytes = SharedBytes(std::move(dense))};
}

}  // namespace cuactor::detail::onnx
