#include <algorithm>
#include <numeric>

#include <cuactor/actors/auto_graph/captured_segment.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {
namespace {

std::uint64_t custom_plan_of(const Box& box) {
  return box.arguments().custom_plan ? box.arguments().custom_plan->identity() : 0;
}

/// As the plan key sees them.
bool is_alike(const TensorView& left, const TensorView& right) {
  return left.present == right.present && left.dtype == right.dtype && left.shape == right.shape &&
         left.strides == right.strides && left.alignment() == right.alignment();
}

bool is_alike(const Arguments& left, const Arguments& right) {
  return left.parameter_bytes == right.parameter_bytes &&
         std::ranges::equal(left.tensors, right.tensors, [](const auto& one, const auto& other) {
           return is_alike(one, other);
         });
}

}  // namespace

Result<std::shared_ptr<CapturedSegment>> CapturedSegment::capture(Context& context,
                                                                  DeviceStream& own, Boxes boxes,
                                                                  const Plans& plans,
                                                                  void* workspace) {
  std::vector<std::size_t> numbers(boxes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<CaptureStep> steps;
  steps.reserve(boxes.size());
  for (const std::size_t index : numbers) {
    steps.push_back({.after = std::span(numbers).first(index).last(std::min<std::size_t>(index, 1)),
                     .enqueue =
                         [&, index](DeviceStream& stream) {
                           return boxes[index]->enqueue_work(stream, plans[index].get(), workspace);
                         },
                     .to_be_patched = true});
  }
  Result<std::shared_ptr<DeviceGraph>> graph = context.capture_on(own, steps);
  CUACTOR_TRY(graph);

  auto segment = std::make_shared<CapturedSegment>();
  segment->graph_ = std::move(*graph);
  segment->workspace_ = workspace;
  for (const std::size_t index : numbers) {
    const Box& box = *boxes[index];
    const std::shared_ptr<Plan>& plan = plans[index];
    segment->steps_.push_back(
        {.kind = box.kind(),
         .custom_plan = custom_plan_of(box),
         .arguments = {box.arguments().tensors, box.arguments().parameter_bytes},
         .has_plan = plan != nullptr,
         .uses_workspace = plan && plan->workspace_bytes() > 0,
         .can_patch = segment->graph_->can_patch(index),
         .plan = plan});
  }
  return segment;
}

bool CapturedSegment::is_unchanged(const Step& step, const Box& box, void* workspace) const {
  return std::ranges::equal(step.arguments.tensors, box.arguments().tensors, {}, &TensorView::data,
                            &TensorView::data) &&
         (!step.uses_workspace || workspace == workspace_) &&
         is_alike(step.arguments, box.arguments());
}

bool CapturedSegment::suits(Boxes boxes, void* workspace) const {
  return std::ranges::equal(steps_, boxes, [&](const Step& step, const Box* box) {
    if (step.kind != box->kind() || step.custom_plan != custom_plan_of(*box)) {
      return false;
    }
    return step.can_patch ? !step.has_plan || is_alike(step.arguments, box->arguments())
                          : is_unchanged(step, *box, workspace);
  });
}

bool CapturedSegment::hold_plans(Plans& plans) const {
  plans.resize(steps_.size());
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    plans[index] = steps_[index].plan.lock();
    if (steps_[index].has_plan && !plans[index]) {
      return false;
    }
  }
  return true;
}

Result<void> CapturedSegment::update(DeviceStream& stream, Boxes boxes, const Plans& plans,
                                     void* workspace) {
  std::size_t index = 0;
  const std::function<Result<void>(DeviceStream&)> enqueue = [&](DeviceStream& tapped) {
    return boxes[index]->enqueue_work(tapped, plans[index].get(), workspace);
  };
  for (; index < steps_.size(); ++index) {
    if (Step& step = steps_[index];
        step.can_patch && !is_unchanged(step, *boxes[index], workspace)) {
      CUACTOR_TRY(graph_->patch(stream, index, enqueue));
      step.arguments.tensors = boxes[index]->arguments().tensors;
      step.arguments.parameter_bytes = boxes[index]->arguments().parameter_bytes;
    }
  }
  workspace_ = workspace;
  return {};
}

}  // namespace cuactor::detail
