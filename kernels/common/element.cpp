#include <stdexcept>

#include <fmt/format.h>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

void throw_unexpected(DType dtype) {
  throw std::logic_error(fmt::format("the kernel has no version for {}", to_string(dtype)));
}

}  // namespace cuactor::detail
