// Chooses, builds and runs a graph's engine.

#include <algorithm>
#include <string_view>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/kernels/common/cuda/timing.hpp>
#include <cuactor/kernels/cudnn/cuda/frontend.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>

namespace cuactor::detail {
namespace {

constexpr int most_engines_timed = 32;
/// An engine that cuDNN compiles takes about a second, so it is timed only as one of the first few.
constexpr int most_compiled_engines_timed = 3;

std::vector<fe::NumericalNote_t> barred_notes(DType dtype, const PlanOptions& options) {
  using enum fe::NumericalNote_t;
  // Transforms also spread one NaN or infinity over outputs that never read it.
  std::vector notes{DOWN_CONVERT_INPUTS, REDUCED_PRECISION_REDUCTION, FFT, WINOGRAD};
  if (dtype == DType::f32 && !options.allow_tf32) {
    // Engines that round to TF32 carry this note alone, not DOWN_CONVERT_INPUTS.
    notes.push_back(TENSOR_CORE);
  }
  if (options.deterministic) {
    notes.push_back(NONDETERMINISTIC);
  }
  return notes;
}

Result<void> check_step(const fe::error_t& status, const char* step,
                        ErrorCode code = ErrorCode::unsupported) {
  if (status.is_good()) {
    return {};
  }
  // The frontend appends cuDNN's whole traceback.
  const std::string_view message = status.err_msg;
  return failure(code, "cuDNN could not {}: {}", step, message.substr(0, message.find('\n')));
}

/// Room for an engine that transposes or pads its tensors.
std::int64_t engine_room(const std::vector<TensorView>& tensors, const PlanOptions& options) {
  std::size_t bytes = std::size_t{32} << 20U;
  for (const TensorView& tensor : tensors) {
    bytes += 4 * tensor.bytes();
  }
  return static_cast<std::int64_t>(std::min(bytes, options.workspace_limit));
}

/// Runs the engine that was built last.
Result<float> time_engine(CudnnGraph& graph, Context& context) {
  std::int64_t workspace_bytes = 0;
  CUACTOR_TRY(
      check_step(graph.frontend().graph.get_workspace_size(workspace_bytes), "size the workspace"));
  return time_on_scratch(context, graph.frontend().bound, static_cast<std::size_t>(workspace_bytes),
                         [&](CudaStream& stream, auto& tensors, void* workspace) {
                           std::vector<void*> addresses(tensors.size());
                           std::ranges::transform(tensors, addresses.begin(), &TensorView::data);
                           return graph.run(stream, addresses, workspace);
                         });
}

bool is_compiled_when_built(const fe::graph::Graph& graph, std::int64_t index) {
  std::vector<fe::BehaviorNote_t> notes;
  return graph.get_behavior_notes_for_plan_at_index(index, notes).is_good() &&
         std::ranges::count(notes, fe::BehaviorNote_t::RUNTIME_COMPILATION) > 0;
}

}  // namespace

Result<void> CudnnGraph::build_fastest(Context& context) {
  fe::graph::Graph& graph = frontend_->graph;
  std::vector<std::string> names(static_cast<std::size_t>(graph.get_execution_plan_count()));
  for (std::size_t index = 0; index < names.size(); ++index) {
    CUACTOR_TRY(
        check_step(graph.get_plan_name_at_index(static_cast<std::int64_t>(index), names[index]),
                   "name an engine"));
  }
  int built = 0;
  const auto time = [&](std::size_t candidate) -> Result<float> {
    const auto index = static_cast<std::int64_t>(candidate);
    if (built >=
        (is_compiled_when_built(graph, index) ? most_compiled_engines_timed : most_engines_timed)) {
      return Error{ErrorCode::unsupported, "it is not timed"};
    }
    CUACTOR_TRY(check_step(graph.build_plan_at_index(index), "build an engine"));
    ++built;
    return time_engine(*this, context);
  };
  const Result<Timings::Choice> choice = context.timings().choose(
      fmt::format("cuDNN {} {} {}", frontend_->operations, describe_for_timing(frontend_->bound),
                  fmt::join(names, " ")),
      names, time);
  CUACTOR_TRY(choice);
  timing_notes_ = {"other engines, " + choice->report};
  // Building an engine again only selects it. Where none was timed, cuDNN's order stands.
  if (const auto fastest = choice->fastest;
      fastest && graph.build_plan_at_index(static_cast<std::int64_t>(*fastest)).is_good()) {
    return {};
  }
  for (std::int64_t index = 0; index < std::ssize(names); ++index) {
    if (graph.build_plan_at_index(index).is_good()) {
      return {};
    }
  }
  return failure(ErrorCode::unsupported, "cuDNN could not build an engine");
}

Result<void> CudnnGraph::build(Context& context, const EngineChoice& choice) {
  const Result<std::shared_ptr<CudaStream>> stream = as_cuda(context).borrow_build_stream();
  CUACTOR_TRY(stream);
  const Result<cudnnHandle_t> handle = (*stream)->libraries().cudnn();
  CUACTOR_TRY(handle);
  const PlanOptions& options = context.plan_options();
  std::vector<std::string> barred = options.barred;
  barred.insert(barred.end(), choice.barred.begin(), choice.barred.end());
  const bool timed = options.time_engines && choice.takes_zeros;
  std::vector modes{fe::HeurMode_t::A};
  if (choice.last_resorts) {
    modes.push_back(fe::HeurMode_t::FALLBACK);
  }

  frontend_->operations += fmt::format("without {}", fmt::join(choice.barred, " "));

  fe::graph::Graph& graph = frontend_->graph;
  std::int64_t bytes = 0;
  try {
    const WideScales scales(dtype_ == DType::f64);
    CUACTOR_TRY(check_step(graph.validate(), "validate the graph"));
    CUACTOR_TRY(check_step(graph.build_operation_graph(*handle), "describe the graph"));
    CUACTOR_TRY(check_step(graph.create_execution_plans(modes), "find an engine"));
    graph.deselect_numeric_notes(barred_notes(dtype_, options))
        .deselect_engines(barred)
        .deselect_workspace_greater_than(engine_room(frontend_->bound, options));
    CUACTOR_TRY(timed ? build_fastest(context)
                      : check_step(graph.build_plans(), "build an engine"));
    CUACTOR_TRY(check_step(graph.get_workspace_size(bytes), "size the workspace"));
    CUACTOR_TRY(check_step(graph.get_plan_name(engine_), "name the engine"));
  } catch (const fe::cudnnException& thrown) {
    return failure(ErrorCode::unsupported, "cuDNN refused the graph: {}", thrown.what());
  }
  workspace_bytes_ = static_cast<std::size_t>(bytes);
  return {};
}

Result<void> CudnnGraph::run(CudaStream& stream, std::span<void*> addresses, void* workspace) {
  const Result<cudnnHandle_t> handle = stream.libraries().cudnn();
  CUACTOR_TRY(handle);
  return check_step(frontend_->graph.execute(*handle, addresses.data(),
                                             static_cast<int>(addresses.size()), workspace),
                    "run the graph", ErrorCode::device_error);
}

}  // namespace cuactor::detail
