#include <queue>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_graph.hpp>

namespace cuactor::detail {

Result<std::shared_ptr<DeviceGraph>> MockGraph::capture(const std::shared_ptr<MockFault>& fault,
                                                        std::span<const CaptureStep> steps) {
  auto graph = std::make_shared<MockGraph>();
  std::vector<std::vector<std::size_t>> followers(steps.size());
  std::vector<std::size_t> awaited(steps.size());
  std::priority_queue<std::size_t> free;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    auto kernels = std::make_shared<MockStream::Kernels>();
    MockStream stream(fault, *kernels);
    CUACTOR_TRY(steps[step].enqueue(stream));
    graph->steps_.push_back(std::move(kernels));
    graph->can_patch_.push_back(steps[step].to_be_patched && !stream.has_zeroed());
    for (const std::size_t earlier : steps[step].after) {
      followers[earlier].push_back(step);
    }
    awaited[step] = steps[step].after.size();
    if (awaited[step] == 0) {
      free.push(step);
    }
  }

  while (!free.empty()) {
    const std::size_t step = free.top();
    free.pop();
    graph->order_.push_back(step);
    for (const std::size_t follower : followers[step]) {
      if (--awaited[follower] == 0) {
        free.push(follower);
      }
    }
  }
  return graph;
}

Result<void> MockGraph::patch(DeviceStream& stream, std::size_t step,
                              const std::function<Result<void>(DeviceStream&)>& enqueue) {
  auto kernels = std::make_shared<MockStream::Kernels>();
  MockStream tapped(as_mock(stream).fault(), *kernels);
  CUACTOR_TRY(enqueue(tapped));
  if (tapped.has_zeroed() || kernels->size() != steps_[step]->size()) {
    return Error{ErrorCode::unsupported, "the request takes another route than in the graph"};
  }
  steps_[step] = std::move(kernels);
  return {};
}

std::function<void()> MockGraph::as_kernel() const {
  return [steps = steps_, order = order_] {
    for (const std::size_t step : order) {
      for (const auto& kernel : *steps[step]) {
        kernel();
      }
    }
  };
}

}  // namespace cuactor::detail
