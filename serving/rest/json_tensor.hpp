#pragma once

// A tensor's `data`, from and to its JSON text.

#include <string>
#include <string_view>

#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {

/// Reads a flat or nested array. Whatever the header claims, it allocates only for as many elements
/// as `text` has room for. Its errors leave it to the caller to name the tensor.
Result<HostArray> read_json_tensor(const TensorHeader& header, std::string_view text);

/// Appends the elements as a flat array.
void append_json_tensor(std::string& text, const HostArray& array);

}  // namespace cuactor::detail::serving
