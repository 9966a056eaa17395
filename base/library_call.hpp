#pragma once

#include <chrono>

#include <cuactor/base/process.hpp>
#include <cuactor/base/stalling_call.hpp>

namespace cuactor::detail {

/// Marks a background thread as being inside NVRTC, cuDNN or the driver, which can outlast a
/// shutdown. `exit` waits for it, or would destroy the library's static objects under it.
class LibraryCall {
 public:
  /// Gives what `work` gives, or `shut_down` without calling it once the process is exiting.
  template <class Work>
  static auto run(const Work& work) -> decltype(work()) {
    const LibraryCall call;
    if (!call.is_admitted_) {
      return refused_at_exit();
    }
    return work();
  }

  /// Returns when none is under way, or after `limit`.
  static void wait_for_all(std::chrono::seconds limit);

  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;

 private:
  LibraryCall();
  ~LibraryCall();

  StallingCall stalling_;
  bool is_admitted_ = false;
};

}  // namespace cuactor::detail
