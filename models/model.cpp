#include <functional>

#include <cuactor/messages/queue/background.hpp>
#include <cuactor/models/batching/model_batcher.hpp>
#include <cuactor/models/batching/warm_up.hpp>
#include <cuactor/models/model.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/run/inputs.hpp>

namespace cuactor {
namespace detail::ir {
namespace {

/// Starts a run on the inputs that `check` gives, and answers with what `pick` takes of its result.
template <class T>
Future<T> start_run(ModelBatcher& batcher, Goal goal, const SendOptions& options,
                    const std::function<RunValues()>& check, Result<T> (*pick)(RunResult&)) {
  const std::shared_ptr<Session>& session = batcher.session();
  Result<RunValues> inputs = guarded([&]() -> Result<RunValues> {
    CUACTOR_TRY(batcher.check_caller());
    return check();
  });
  if (!inputs) {
    return Futures::settled<T>(within(session->file().name, inputs.error()));
  }
  // Not the stream's strand, so that one caller's slow continuation delays no other caller.
  auto promise = std::make_shared<Promise<T>>(session->make_strand());
  Future<T> future = Futures::of(*promise);
  batcher.submit(
      goal, std::move(*inputs), options,
      [promise = std::move(promise), pick, name = session->file().name](Result<RunResult> result) {
        promise->settle(result ? pick(*result) : within(name, result.error()));
      });
  return future;
}

RunValues checked_for(const ModelBatcher& batcher, const std::vector<ModelInput>& inputs) {
  return checked_inputs(batcher.session()->file(), batcher.session()->stream(), inputs);
}

}  // namespace
}  // namespace detail::ir

// NOLINTBEGIN(performance-unnecessary-value-param): callers can hand their arguments over
Future<Model> Model::load(const Device& device, std::filesystem::path file, ModelOptions options) {
  return load(device.dedicated_stream(), std::move(file), std::move(options));
}

Future<Model> Model::load(const Device& device, SharedBytes bytes, ModelOptions options) {
  return load(device.dedicated_stream(), bytes, std::move(options));
}

Future<Model> Model::load(const Stream& stream, std::filesystem::path file, ModelOptions options) {
  const std::string name = file.string();
  auto read = [name, file = std::move(file)] {
    return detail::ir::read_onnx(SharedBytes::map(file).value(), name, file.parent_path());
  };
  return detail::ir::Session::load(stream, name, std::move(read), std::move(options));
}

Future<Model> Model::load(const Stream& stream, SharedBytes bytes, ModelOptions options) {
  const std::string name = bytes.file().empty() ? "the model" : bytes.file();
  auto read = [name, bytes] { return detail::ir::read_onnx(bytes, name, std::nullopt); };
  return detail::ir::Session::load(stream, name, std::move(read), std::move(options));
}

const std::vector<TensorInfo>& Model::inputs() const {
  return batcher_->session()->file().inputs;
}

const std::vector<TensorInfo>& Model::outputs() const {
  return batcher_->session()->file().outputs;
}

std::optional<std::string> Model::why_not_batched() const {
  return batcher_->why_not_batched();
}

ModelStatistics Model::statistics() const {
  return batcher_->statistics();
}

Future<void> Model::warm_up(std::vector<InputShape> shapes) const {
  // On the mock a real model takes seconds for each batch, and a graph saves little.
  const bool is_thorough = batcher_->session()->device().options().backend != Backend::mock;
  return detail::ir::warm_up(batcher_, std::move(shapes), is_thorough);
}

Future<ModelOutputs> Model::run(std::vector<ModelInput> inputs, const SendOptions& options) const {
  return detail::ir::start_run<ModelOutputs>(
      *batcher_, detail::ir::Goal::host_outputs, options,
      [&] { return detail::ir::checked_for(*batcher_, inputs); },
      [](detail::ir::RunResult& result) {
        return Result<ModelOutputs>(std::move(result.on_host));
      });
}

Future<DeviceOutputs> Model::run_on_device(std::vector<ModelInput> inputs,
                                           const SendOptions& options) const {
  return detail::ir::start_run<DeviceOutputs>(
      *batcher_, detail::ir::Goal::device_outputs, options,
      [&] { return detail::ir::checked_for(*batcher_, inputs); },
      [](detail::ir::RunResult& result) {
        return Result<DeviceOutputs>(std::move(result.on_device));
      });
}

Future<void> Model::prepare(std::vector<InputShape> shapes) const {
  return detail::ir::start_run<void>(
      *batcher_, detail::ir::Goal::preparation, {},
      [&] { return checked_shapes(batcher_->session()->file(), shapes); },
      [](detail::ir::RunResult& /*result*/) { return Result<void>{}; });
}

Future<std::vector<ModelStep>> Model::profile(std::vector<ModelInput> inputs) const {
  return detail::ir::start_run<std::vector<ModelStep>>(
      *batcher_, detail::ir::Goal::warm_up, {},
      [&] { return detail::ir::checked_for(*batcher_, inputs); },
      [](detail::ir::RunResult& result) {
        return Result<std::vector<ModelStep>>(std::move(result.steps));
      });
}

// NOLINTEND(performance-unnecessary-value-param)

Future<std::vector<ModelStep>> Model::explain(std::vector<InputShape> shapes) const {
  using Steps = Result<std::vector<ModelStep>>;
  if (const Result<void> open = batcher_->session()->status(); !open) {
    return detail::Futures::settled(
        Steps(detail::within(batcher_->session()->file().name, open.error())));
  }
  return detail::in_background<std::vector<ModelStep>>(
      detail::Senders::queue(batcher_->session()->stream()),
      [session = batcher_->session(),
       shapes = std::move(shapes)](const detail::BoundContext& /*bound*/) {
        const detail::ir::ModelFile& file = session->file();
        const Steps steps = detail::guarded([&]() -> Steps {
          const detail::ir::SegmentRef first =
              session->program().segment(file.graph, 0, checked_shapes(file, shapes));
          return describe_steps(*session, first->segment);
        });
        return steps ? steps : detail::within(file.name, steps.error());
      });
}

}  // namespace cuactor
