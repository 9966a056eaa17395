#pragma once

#include <cstdint>
#include <memory>
#include <set>

#include <cuactor/base/spin.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

/// The kernels and plans that a stream has launched in little time, which guests may launch too.
///
/// A first launch can be slow: it may make a library handle, load code, or wait for a worker's
/// answer. And some plans always are, since they launch hundreds of kernels.
class QuickLaunches {
 public:
  /// After a successful launch. `plan` is null if the request has none from the cache.
  void note(const Box& box, const std::shared_ptr<Plan>& plan, Clock::duration took);
  /// For a request that runs without a plan from the cache.
  [[nodiscard]] bool has_kernel_of(const Box& box) const;
  [[nodiscard]] bool has(const std::shared_ptr<Plan>& plan) const { return plans_.contains(plan); }

 private:
  std::set<const Kernel*> kernels_;
  /// By `CustomPlan::identity`.
  std::set<std::uint64_t> user_kernels_;
  std::set<std::weak_ptr<Plan>, std::owner_less<>> plans_;
};

}  // namespace cuactor::detail
