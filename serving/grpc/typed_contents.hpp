#pragma once

#include <string_view>

#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {

/// The elements in the `contents` of `tensor`, an encoded input or output that `header` describes.
/// Fails unless they are in the field for its datatype, in range, and as many as the header says.
/// Throws `onnx::WireError` for bytes that are no such message.
Result<HostArray> from_typed_contents(std::string_view name, const TensorHeader& header,
                                      std::string_view tensor);

}  // namespace cuactor::detail::serving
