#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_graph.hpp>

namespace cuactor::detail {
namespace {

using Template = CudaGraph::Template;
using Taps = std::vector<KernelTap>;
using Nodes = std::vector<cudaGraphNode_t>;

/// A `cudaDeviceSynchronize` anywhere in the process spoils a capture that is under way.
constexpr int most_attempts = 5;
/// A step without work passes on all the nodes that it follows. So a stream that waits for
/// thousands of others in turn would drag along a list of them all, unless an empty node stands for
/// it.
constexpr std::size_t longest_frontier = 64;

Result<void> set_frontier(cudaStream_t stream, Nodes& nodes) {
#if CUDART_VERSION >= 13000
  const cudaError_t status = cudaStreamUpdateCaptureDependencies(
      stream, nodes.data(), nullptr, nodes.size(), cudaStreamSetCaptureDependencies);
#else
  const cudaError_t status = cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nodes.size(),
                                                                 cudaStreamSetCaptureDependencies);
#endif
  return check(status, "cudaStreamUpdateCaptureDependencies");
}

/// Adds an empty node that follows `nodes` to the graph that `stream` is capturing.
Result<cudaGraphNode_t> add_join_node(cudaStream_t stream, const Nodes& nodes) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  CUACTOR_TRY(check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph),
                    "cudaStreamGetCaptureInfo"));
  if (status != cudaStreamCaptureStatusActive) {
    return Error{ErrorCode::device_error, "a call that CUDA cannot capture ended the capture"};
  }
  cudaGraphNode_t join = nullptr;
  CUACTOR_TRY(check(cudaGraphAddEmptyNode(&join, graph, nodes.data(), nodes.size()),
                    "cudaGraphAddEmptyNode"));
  return join;
}

/// What `step` follows, given where each earlier step ends. The order is the same at every capture,
/// since an update pairs the edges by it.
Nodes nodes_before(const CaptureStep& step, const std::vector<Nodes>& ends) {
  if (step.after.size() == 1) {
    return ends[step.after.front()];
  }
  Nodes nodes;
  std::unordered_set<cudaGraphNode_t> seen;
  for (const std::size_t earlier : step.after) {
    for (cudaGraphNode_t node : ends[earlier]) {
      if (seen.insert(node).second) {
        nodes.push_back(node);
      }
    }
  }
  return nodes;
}

Result<void> enqueue_tapped(CudaStream& stream, KernelTap* tap,
                            const std::function<Result<void>(DeviceStream&)>& enqueue) {
  stream.set_tap(tap);
  Result<void> enqueued = guarded([&] { return enqueue(stream); });
  stream.set_tap(nullptr);
  return enqueued;
}

// One stream serves all branches, by being told before each step what that follows.
Result<void> enqueue_steps(CudaStream& stream, std::span<const CaptureStep> steps, Taps& taps) {
  taps.clear();
  std::vector<Nodes> ends;
  for (const CaptureStep& step : steps) {
    Nodes after = nodes_before(step, ends);
    if (after.size() > longest_frontier) {
      const Result<cudaGraphNode_t> join = add_join_node(stream.handle(), after);
      CUACTOR_TRY(join);
      after = {*join};
    }
    if (!ends.empty() && after != ends.back()) {
      CUACTOR_TRY(set_frontier(stream.handle(), after));
    }
    KernelTap& tap = taps.emplace_back(KernelTap{.lost = !step.to_be_patched});
    CUACTOR_TRY(enqueue_tapped(stream, step.to_be_patched ? &tap : nullptr, step.enqueue));
    Result<Nodes> end = stream.frontier();
    CUACTOR_TRY(end);
    ends.push_back(std::move(*end));
  }
  return {};
}

Result<Template> capture_template(CudaStream& stream, std::span<const CaptureStep> steps,
                                  Taps& taps) {
  for (int attempt = 1;; ++attempt) {
    // In this mode, neither this thread's calls nor those of others are forbidden.
    CUACTOR_TRY(check(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeRelaxed),
                      "cudaStreamBeginCapture"));
    const Result<void> enqueued = guarded([&] { return enqueue_steps(stream, steps, taps); });
    cudaGraph_t handle = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream.handle(), &handle);
    Template graph(handle);
    const Result<void> ended = check(status, "cudaStreamEndCapture");
    if (status != cudaErrorStreamCaptureInvalidated || attempt == most_attempts) {
      CUACTOR_TRY(enqueued);
      CUACTOR_TRY(ended);
      return graph;
    }
  }
}

}  // namespace

Result<std::shared_ptr<DeviceGraph>> CudaGraph::capture(const PrimaryContext& primary,
                                                        CudaStream& stream,
                                                        std::span<const CaptureStep> steps,
                                                        std::shared_ptr<DeviceGraph> spare) {
  Taps taps;
  Result<Template> graph = capture_template(stream, steps, taps);
  CUACTOR_TRY(graph);
  cudaGraphExecUpdateResultInfo refusal{};
  if (spare &&
      check(cudaGraphExecUpdate(static_cast<CudaGraph&>(*spare).handle(), graph->get(), &refusal),
            "cudaGraphExecUpdate")) {
    return spare;
  }
  cudaGraphExec_t handle = nullptr;
  CUACTOR_TRY(
      check(cudaGraphInstantiateWithFlags(&handle, graph->get(), 0), "cudaGraphInstantiate"));
  auto made = std::make_shared<CudaGraph>(primary, handle);
  if (!std::ranges::all_of(taps, &KernelTap::lost)) {
    made->template_ = std::move(*graph);
    made->taps_ = std::move(taps);
  }
  return made;
}

bool CudaGraph::can_patch(std::size_t step) const {
  return step < taps_.size() && !taps_[step].lost;
}

Result<void> CudaGraph::patch(DeviceStream& stream, std::size_t step,
                              const std::function<Result<void>(DeviceStream&)>& enqueue) {
  KernelTap tap{.patched = handle(), .expected = taps_[step].captured};
  CUACTOR_TRY(enqueue_tapped(as_cuda(stream), &tap, enqueue));
  if (!tap.expected.empty()) {
    return Error{ErrorCode::unsupported, "the request launches fewer kernels than in the graph"};
  }
  return {};
}

CudaGraph::~CudaGraph() {
  if (!process_is_exiting()) {
    const PrimaryContext::Scope scope(primary_);
    handle_.reset();
    template_.reset();
  }
}

}  // namespace cuactor::detail
