#pragma once

#include <atomic>

namespace cuactor::detail {

/// Some CUDA calls, such as loading a kernel, wait for all running kernels of the process and block
/// all its launches meanwhile. A thread that may be making one marks that with this, so that
/// threads which must not block leave their launches to a stream's actor.
class StallingCall {
 public:
  StallingCall() { ++under_way; }
  ~StallingCall() { --under_way; }
  StallingCall(const StallingCall&) = delete;
  StallingCall& operator=(const StallingCall&) = delete;

  static bool is_under_way() { return under_way > 0; }

 private:
  static inline constinit std::atomic<int> under_way{0};
};

}  // namespace cuactor::detail
