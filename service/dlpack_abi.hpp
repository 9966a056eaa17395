#pragma once

// DLPack's versioned struct came with version 1.0 of its header, and Debian 12 has 0.6. The layout
// is fixed for all of major version 1, so this declares it where the header does not.

#include <cstdint>

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
struct DLPackVersion {
  std::uint32_t major;
  std::uint32_t minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace cuactor::detail {

/// What exports say. Imports may have any minor version, since those only add enumerators.
inline constexpr DLPackVersion dlpack_version{.major = 1, .minor = 0};
/// A bit of `DLManagedTensorVersioned::flags`.
inline constexpr std::uint64_t dlpack_read_only = 1;

}  // namespace cuactor::detail
