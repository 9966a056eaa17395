#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/onnx/reading.hpp>

namespace cuactor::detail::onnx {

// Where cuactor lacks the type, these three note that under `place`, such as "the input x".

std::optional<DType> supported_dtype(std::int64_t number, std::string_view place, Reading& reading);
bool is_supported_rank(std::size_t rank, std::string_view place, Reading& reading);

/// A graph's input or output. Nothing if the file gives no dtype, and only the name if cuactor
/// lacks the type. `role` is "input" or "output".
std::optional<TensorInfo> read_value_info(std::string_view message, const char* role,
                                          Reading& reading);

}  // namespace cuactor::detail::onnx
