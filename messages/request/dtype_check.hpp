#pragma once

#include <span>

#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

/// Applies each operand's `DTypeRule`. The request's own dtype must be one of `accepted`.
Result<void> check_dtypes(std::span<const Operand> operands, const Arguments& arguments,
                          DTypeSet accepted);

}  // namespace cuactor::detail
