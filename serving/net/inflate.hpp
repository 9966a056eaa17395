#pragma once

#include <functional>
#include <string_view>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

/// Undoes gzip or deflate. A few bytes can stand for gigabytes, so `take` gets the result piece by
/// piece, and ends the work early by giving false. An error says what is wrong with the bytes.
Result<void> inflate_in_pieces(std::string_view compressed,
                               const std::function<bool(std::string_view piece)>& take);

}  // namespace cuactor::detail::serving
