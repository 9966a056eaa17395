#include <chrono>
#include <cstddef>

#include <cuactor/actors/stream/quick_launches.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

constexpr std::chrono::microseconds longest_quick_launch{200};
/// Plans and modules come and go. Starting afresh costs each of those in use one wake of the actor.
constexpr std::size_t most_quick_launches = 4096;

}  // namespace

void QuickLaunches::note(const Box& box, const std::shared_ptr<Plan>& plan, Clock::duration took) {
  if (took > longest_quick_launch || !box.has_work()) {
    return;
  }
  if (plans_.size() + user_kernels_.size() > most_quick_launches) {
    *this = {};
  }
  if (const std::shared_ptr<CustomPlan>& custom = box.arguments().custom_plan) {
    user_kernels_.insert(custom->identity());
  } else if (plan) {
    plans_.insert(plan);
  } else {
    kernels_.insert(box.kind()->kernel);
  }
}

bool QuickLaunches::has_kernel_of(const Box& box) const {
  const std::shared_ptr<CustomPlan>& custom = box.arguments().custom_plan;
  return custom ? user_kernels_.contains(custom->identity())
                : kernels_.contains(box.kind()->kernel);
}

}  // namespace cuactor::detail
