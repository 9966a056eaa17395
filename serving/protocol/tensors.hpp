#pragma once

// The protocol's tensors, as HTTP and gRPC have them in common.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::detail::serving {

/// The most inputs in a request, and the most outputs that it may ask for.
inline constexpr std::size_t most_tensors = 1024;
/// The longest name of a model or tensor, and the longest id of a request.
inline constexpr std::size_t most_name_bytes = 1024;

/// Such as "FP32".
std::string_view datatype_name(DType dtype);
/// Nothing if cuactor has no such dtype.
std::optional<DType> dtype_named(std::string_view datatype);

/// What a message says of a tensor before its elements, once that is checked.
struct TensorHeader {
  DType dtype = DType::f32;
  Dims shape{};
  std::size_t count = 0;
  std::size_t bytes = 0;
};

/// Fails with `invalid_argument`, and names the tensor, for an unknown datatype, a negative size,
/// too many axes, or more than `most_bytes`.
Result<TensorHeader> check_tensor(std::string_view name, std::string_view datatype,
                                  std::span<const std::int64_t> shape, std::size_t most_bytes);

/// Copies raw elements, which need not be aligned. Fails unless they are as many as the header
/// says, and for a boolean that is neither 0 nor 1.
Result<HostArray> from_raw(std::string_view name, const TensorHeader& header, std::string_view raw);

}  // namespace cuactor::detail::serving
