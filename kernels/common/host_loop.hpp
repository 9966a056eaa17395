#pragma once

#include <cstdint>

namespace cuactor::detail {

/// The mock's `for_each_on_cuda`. It is an object, so that code which chooses among several jobs
/// can be given either this or a call of that.
struct HostLoop {
  template <class Job>
  void operator()(std::int64_t count, const Job& job) const {
    for (std::int64_t index = 0; index < count; ++index) {
      job(index);
    }
  }
};

}  // namespace cuactor::detail
