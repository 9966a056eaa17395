#pragma once

#include <memory>

#include <cuactor/messages/tensor/contents.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>

namespace cuactor::detail {

/// The elements of `stored` as `dtype`, converted piece by piece as they are read. Fails if its
/// bytes do not fit its shape, or there is no such conversion.
Result<std::shared_ptr<const Contents>> contents_of(const StoredTensor& stored, DType dtype);

}  // namespace cuactor::detail
