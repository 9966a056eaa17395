#include <cuactor/kernels/general_pooling/general_pooling.hpp>

namespace cuactor::detail {
namespace {

/// The layout of `shape` in which each element's offset is its index.
Layout pool_numbering(const Dims& shape, PoolIndexing indexing) {
  Layout numbering = Layout::packed(shape);
  if (indexing == PoolIndexing::within_channel) {
    numbering.strides[0] = numbering.strides[1] = 0;
  } else if (indexing == PoolIndexing::within_tensor_column_major) {
    std::int64_t stride = 1;
    for (std::size_t axis = 2; axis < shape.size(); ++axis) {
      numbering.strides[axis] = stride;
      stride *= shape[axis];
    }
  }
  return numbering;
}

}  // namespace

GeneralPool::GeneralPool(const Arguments& arguments)
    : GeneralPool(arguments.tensors[0], arguments.tensors[1], arguments.tensors[2],
                  arguments.parameters<PoolParameters>()) {}

GeneralPool::GeneralPool(const TensorView& x, const TensorView& y, const TensorView& indices,
                         const PoolParameters& parameters)
    : geometry_(PoolGeometry::of(x, y, parameters)),
      numbering_(PoolGeometry::of(pool_numbering(x.shape, parameters.indexing), y, parameters)),
      index_places_({&y, indices.present ? &indices : &y}),
      x_(x),
      y_(y),
      indices_(indices.present ? static_cast<std::int64_t*>(indices.data) : nullptr),
      rounds_(!dtypes::floating.contains(y.dtype)) {}

}  // namespace cuactor::detail
