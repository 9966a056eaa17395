#include <bit>
#include <cstring>

#include <cuactor/kernels/indexing/chunks.hpp>

namespace cuactor::detail {

std::int64_t chunk_length(const TensorView& tensor, std::size_t axis) {
  if (tensor.strides[axis] != 1) {
    return 1;
  }
  // The length must divide each of these numbers, so it is the lowest bit that any of them has.
  auto bits =
      static_cast<std::int64_t>(tensor.alignment() / size_of(tensor.dtype)) | tensor.shape[axis];
  for (std::size_t other = 0; other < tensor.rank(); ++other) {
    bits |= other != axis && tensor.shape[other] > 1 ? tensor.strides[other] : 0;
  }
  return bits & -bits;
}

void step_by_chunks(Layout& layout, std::size_t axis, std::int64_t length) {
  layout.shape[axis] /= length;
  layout.strides[axis] *= length;
}

Layout coordinate_along(const Dims& shape, std::size_t axis) {
  Layout layout{shape, Dims::filled(shape.size(), 0)};
  layout.strides[axis] = 1;
  return layout;
}

ChunkMover::ChunkMover(const TensorView& to, const TensorView& from, const Scalar& fill_value)
    : to_(to.data), from_(from.data), element_shift_(std::countr_zero(size_of(to.dtype))) {
  visit_element(to.dtype, [&]<class T>() {
    const T value = convert_scalar<T>(fill_value);
    std::memcpy(&pattern_, &value, sizeof value);
  });
  for (std::size_t bits = 8 * size_of(to.dtype); bits < 64; bits *= 2) {
    pattern_ |= pattern_ << bits;
  }
}

}  // namespace cuactor::detail
