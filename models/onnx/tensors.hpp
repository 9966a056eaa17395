#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/models/onnx/reading.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>

namespace cuactor::detail::onnx {

// `place` is for messages, such as "the tensor w". Where cuactor lacks the tensor's type, these two
// note that and give nothing.

std::optional<StoredTensor> read_tensor(std::string_view message, const std::string& place,
                                        Reading& reading);
/// Gives it in dense form.
std::optional<StoredTensor> read_sparse_tensor(std::string_view message, const std::string& place,
                                               Reading& reading);

/// The size of such a tensor. Rejects a shape that is negative or overflows.
std::size_t bytes_needed(const Dims& shape, DType dtype, const std::string& place);

/// Stands in for a tensor that cuactor lacks the type for, so that the graph stays whole.
inline StoredTensor placeholder() {
  return {.shape = {0}};
}

}  // namespace cuactor::detail::onnx
