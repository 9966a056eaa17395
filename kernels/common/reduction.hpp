#pragma once

// What reductions share between the host and CUDA. Each is written once, for a thread group:
// `SingleThread` on the host, and `ThreadGroup` of cuda/thread_group.cuh on a GPU.

#include <cmath>
#include <cstdint>
#include <limits>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

struct Sum {
  template <class Real>
  CUACTOR_HOST_DEVICE static Real identity() {
    return 0;
  }
  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(Real left, Real right) const {
    return left + right;
  }
};

/// NaN wins.
struct Maximum {
  template <class Real>
  CUACTOR_HOST_DEVICE static Real identity() {
    return -std::numeric_limits<Real>::infinity();
  }
  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(Real left, Real right) const {
    return right > left || std::isnan(right) ? right : left;
  }
};

/// A thread group of one. Its sums are long, so they are best kept in `double`.
struct SingleThread {
  template <class Function>
  static void share(std::int64_t count, const Function& function) {
    for (std::int64_t index = 0; index < count; ++index) {
      function(index);
    }
  }
  template <int batch, class Load, class Use>
  static void share_loads(std::int64_t count, const Load& load, const Use& use) {
    share(count, [&](std::int64_t index) { use(index, load(index)); });
  }
  template <class Real, class Combine>
  static Real reduce(Real value, const Combine& /*combine*/) {
    return value;
  }
};

}  // namespace cuactor::detail
