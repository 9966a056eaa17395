#include <cuactor/kernels/catalogue.hpp>

namespace cuactor::detail {

// cmake/catalogue.cmake writes the list.
#define CUACTOR_KERNEL(name) extern const Kernel name;  // NOLINT(readability-redundant-declaration)
#include "kernel_list.inc"
#undef CUACTOR_KERNEL

std::vector<const Kernel*> built_in_kernels() {
  return {
#define CUACTOR_KERNEL(name) &(name),
#include "kernel_list.inc"
#undef CUACTOR_KERNEL
  };
}

}  // namespace cuactor::detail
