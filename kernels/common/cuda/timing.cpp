#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/timing.hpp>
#include <cuactor/kernels/core/workspace.hpp>

namespace cuactor::detail {
namespace {

using Enqueue = std::function<Result<void>()>;

/// Shorter work is timed in a graph, or the host's time to launch it is what would be measured.
constexpr float least_plain_microseconds = 150;
constexpr int runs_per_graph = 8;

Result<float> least_time(CudaStream& stream, const Enqueue& enqueue) {
  // The runs are queued back to back, so that a launch's cost hides behind the run before.
  std::array<Owned<cudaEvent_t, cudaEventDestroy>, 5> ends;
  for (auto& end : ends) {
    cudaEvent_t event = nullptr;
    CUACTOR_TRY(check(cudaEventCreate(&event), "cudaEventCreate"));
    end.reset(event);
  }
  for (const auto& end : ends) {
    CUACTOR_TRY(enqueue());
    CUACTOR_TRY(check(cudaEventRecord(end.get(), stream.handle()), "cudaEventRecord"));
  }
  CUACTOR_TRY(stream.synchronize());
  float least = std::numeric_limits<float>::infinity();
  for (std::size_t run = 1; run < ends.size(); ++run) {
    float milliseconds = 0;
    CUACTOR_TRY(check(cudaEventElapsedTime(&milliseconds, ends[run - 1].get(), ends[run].get()),
                      "cudaEventElapsedTime"));
    least = std::min(least, milliseconds * 1000);
  }
  return least;
}

Result<float> least_time_in_graph(CudaStream& stream, const Enqueue& enqueue) {
  CUACTOR_TRY(check(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeRelaxed),
                    "cudaStreamBeginCapture"));
  Result<void> enqueued;
  for (int run = 0; enqueued && run < runs_per_graph; ++run) {
    enqueued = guarded(enqueue);
  }
  cudaGraph_t captured = nullptr;
  const Result<void> ended =
      check(cudaStreamEndCapture(stream.handle(), &captured), "cudaStreamEndCapture");
  const Owned<cudaGraph_t, cudaGraphDestroy> captured_owner(captured);
  CUACTOR_TRY(enqueued);
  CUACTOR_TRY(ended);
  cudaGraphExec_t graph = nullptr;
  CUACTOR_TRY(check(cudaGraphInstantiateWithFlags(&graph, captured, 0), "cudaGraphInstantiate"));
  const Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_owner(graph);
  const Result<float> time = least_time(
      stream, [&] { return check(cudaGraphLaunch(graph, stream.handle()), "cudaGraphLaunch"); });
  CUACTOR_TRY(time);
  return *time / runs_per_graph;
}

Result<float> time_work(Timings& timings, CudaStream& stream, const Enqueue& enqueue) {
  // The first run may load kernels, which no other timing should wait for.
  CUACTOR_TRY(enqueue());
  const auto turn = timings.take_turn();
  Result<float> plain = least_time(stream, enqueue);
  if (!plain || *plain >= least_plain_microseconds) {
    return plain;
  }
  Result<float> in_graph = least_time_in_graph(stream, enqueue);
  return in_graph ? in_graph : plain;
}

std::size_t misalignment(const TensorView& tensor) {
  return tensor.alignment() % vector_bytes;
}

std::size_t room_for(const TensorView& tensor) {
  const std::size_t bytes = static_cast<std::size_t>(tensor.extent()) * size_of(tensor.dtype);
  return tensor.present ? aligned_size(misalignment(tensor) + bytes) : 0;
}

}  // namespace

Result<float> time_on_scratch(Context& context, std::vector<TensorView> tensors,
                              std::size_t workspace_bytes, const Trial& trial) {
  const Result<std::shared_ptr<CudaStream>> borrowed = as_cuda(context).borrow_build_stream();
  CUACTOR_TRY(borrowed);
  CudaStream& stream = **borrowed;
  std::size_t bytes = 0;
  for (const TensorView& tensor : tensors) {
    bytes = std::min(bytes + room_for(tensor), beyond_any_device);
  }
  const Result<Memory> scratch =
      context.memory().allocate_for_trial(bytes + workspace_bytes, stream);
  CUACTOR_TRY(scratch);
  void* rest = scratch->get();
  for (TensorView& tensor : tensors) {
    tensor.data = tensor.present ? after(rest, misalignment(tensor)) : nullptr;
    rest = after(rest, room_for(tensor));
  }
  CUACTOR_TRY(stream.zero(scratch->get(), bytes));
  Result<float> time =
      time_work(context.timings(), stream, [&] { return trial(stream, tensors, rest); });
  // The scratch memory may go only when the device is done with it.
  CUACTOR_TRY(stream.synchronize());
  return time;
}

std::string describe_for_timing(const std::vector<TensorView>& tensors) {
  std::string text;
  for (const TensorView& tensor : tensors) {
    text += tensor.present ? fmt::format("{} {} {} {};", to_string(tensor.dtype), tensor.shape,
                                         tensor.strides, tensor.alignment())
                           : ";";
  }
  return text;
}

Result<std::unique_ptr<Plan>> fastest_route(Context& context, const Kernel& kernel,
                                            const Arguments& arguments,
                                            const std::vector<Route>& routes) {
  std::vector<std::string> names(routes.size());
  std::ranges::transform(routes, names.begin(), &Route::name);
  std::vector<std::unique_ptr<Plan>> plans(routes.size());
  std::vector<std::string> notes;
  const auto build = [&](std::size_t index) -> Result<void> {
    Result<std::unique_ptr<Plan>> plan = try_route(routes[index], context.plan_options());
    if (!plan) {
      notes.push_back(fmt::format("{}: {}", names[index], plan.error().message));
      return plan.error();
    }
    plans[index] = std::move(*plan);
    return {};
  };
  const auto time = [&](std::size_t index) -> Result<float> {
    CUACTOR_TRY(build(index));
    return time_on_scratch(context, arguments.tensors, plans[index]->workspace_bytes(),
                           [&](CudaStream& stream, auto& tensors, void* workspace) {
                             return plans[index]->run(stream, {tensors, arguments.parameter_bytes},
                                                      workspace);
                           });
  };
  const Result<Timings::Choice> choice = context.timings().choose(
      fmt::format("{} {} {}", kernel.name, describe_for_timing(arguments.tensors),
                  fmt::join(arguments.parameter_bytes, " ")),
      names, time);
  CUACTOR_TRY(choice);
  const std::optional<std::size_t> fastest = choice->fastest;
  if (!fastest) {
    return Error{ErrorCode::unsupported, choice->report};
  }
  if (!plans[*fastest]) {
    CUACTOR_TRY(build(*fastest));
  }
  notes.push_back("other routes, " + choice->report);
  std::vector<std::string>& passed_over = plans[*fastest]->passed_over;
  passed_over.insert(passed_over.end(), notes.begin(), notes.end());
  return std::move(plans[*fastest]);
}

}  // namespace cuactor::detail
