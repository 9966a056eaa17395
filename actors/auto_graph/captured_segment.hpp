#pragma once

#include <memory>
#include <span>
#include <vector>

#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

/// A segment as a graph. It keeps no tensor, plan or module alive, and is launched only for
/// requests that do. Its stream's actor alone uses it.
class CapturedSegment {
 public:
  using Boxes = std::span<Box* const>;
  using Plans = std::vector<std::shared_ptr<Plan>>;

  /// The boxes have their addresses. `plans` has one entry each, which is null for most.
  static Result<std::shared_ptr<CapturedSegment>> capture(Context& context, DeviceStream& own,
                                                          Boxes boxes, const Plans& plans,
                                                          void* workspace);

  /// Whether the boxes differ from those of its last launch only in what it can replace.
  [[nodiscard]] bool suits(Boxes boxes, void* workspace) const;
  /// False if one of them is gone.
  bool hold_plans(Plans& plans) const;
  /// Gives it the boxes' arguments. After a failure it is of no use.
  Result<void> update(DeviceStream& stream, Boxes boxes, const Plans& plans, void* workspace);
  [[nodiscard]] DeviceGraph& graph() const { return *graph_; }

 private:
  struct Step {
    const RequestKind* kind = nullptr;
    std::uint64_t custom_plan = 0;
    /// Without the custom plan.
    Arguments arguments{};
    bool has_plan = false;
    bool uses_workspace = false;
    bool can_patch = false;
    std::weak_ptr<Plan> plan{};
  };

  [[nodiscard]] bool is_unchanged(const Step& step, const Box& box, void* workspace) const;

  std::vector<Step> steps_;
  void* workspace_ = nullptr;
  std::shared_ptr<DeviceGraph> graph_;
};

}  // namespace cuactor::detail
