#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/handles/device.hpp>
#include <cuactor/models/batching.hpp>
#include <cuactor/models/files/shared_bytes.hpp>
#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/lowering/operator_call.hpp>
#include <cuactor/models/model_function.hpp>
#include <cuactor/models/model_io.hpp>

namespace cuactor {

namespace detail::ir {
class ModelBatcher;
class Session;
}  // namespace detail::ir

struct ModelOptions {
  /// f16 or bf16 computes the file's f32 in that, but for what would overflow or lose its meaning.
  /// Inputs and outputs keep the file's dtypes. By default, so does all else.
  std::optional<DType> dtype{};
  /// Several threads may call one of them at once.
  std::vector<CustomOperator> operators{};
  /// Rewrites to leave out, by name, as a way to find a fault. "all" stands for every one.
  std::vector<std::string> disabled_rewrites{};

  /// The most batches that are under way at once, where a run that goes alone is one. At most two
  /// of them are of runs that could share one. Further runs wait.
  std::size_t most_running = 4;
  /// The bound of its queue. A run fails with `overloaded` if `most_running` + `most_waiting`
  /// others have no answer yet.
  std::size_t most_waiting = 1024;
  /// The most segments that it keeps, in host memory. A segment is the model, specialized to one
  /// set of shapes. A model has several for each set if a shape or a branch depends on data.
  std::size_t segment_cache_size = 256;
  /// The most segments that it keeps as graphs. Each holds its inputs and outputs on the device.
  /// With zero, every run sends plain requests.
  std::size_t graph_cache_size = 64;

  BatchingOptions batching{};
};

/// What a run does for one node of the file, or for several that were fused.
struct ModelStep {
  /// The operator, such as "Conv" or "Attention".
  std::string type{};
  /// The names that the nodes have in the file.
  std::vector<std::string> nodes{};
  /// Such as "ConvForward". A step that only makes a view has none.
  std::vector<std::string> requests{};
  /// Those of its first output.
  DType dtype = DType::f32;
  Dims shape{};
  /// How long the device took. Only `Model::profile` measures it.
  std::optional<std::chrono::nanoseconds> time{};
};

/// An ONNX model on a device. It is thread-safe and cheap to copy, and no call waits. Its memory is
/// given back when the last copy is dropped and its runs have ended.
class Model {
 public:
  /// Reads the file and puts its weights on the device, in the background. The model gets a stream
  /// of its own. Fails with `unsupported`, and names all that is missing, if it cannot run.
  static Future<Model> load(const Device& device, std::filesystem::path file,
                            ModelOptions options = {});
  /// The same on a stream of your choice. On a `Client`, that client's limits hold.
  static Future<Model> load(const Stream& stream, std::filesystem::path file,
                            ModelOptions options = {});
  /// The same two from memory. Such a model cannot have weights in other files.
  static Future<Model> load(const Device& device, SharedBytes bytes, ModelOptions options = {});
  static Future<Model> load(const Stream& stream, SharedBytes bytes, ModelOptions options = {});
  /// The same two for a model that is written in C++.
  static Future<Model> load(const Device& device, ModelFunction function,
                            ModelOptions options = {});
  static Future<Model> load(const Stream& stream, ModelFunction function,
                            ModelOptions options = {});

  // Declared so that a move copies, and no handle is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;

  /// Why its callers run singly. Nothing if they can share a batch.
  [[nodiscard]] std::optional<std::string> why_not_batched() const;
  [[nodiscard]] ModelStatistics statistics() const;

  /// Runs the model on one value for each input, in any order. A tensor is read as it is after
  /// the requests sent so far. A deadline or stop token fails a run that has not started at once,
  /// and one that goes alone before its next segment or iteration. A shared batch runs to its end.
  [[nodiscard]] Future<ModelOutputs> run(std::vector<ModelInput> inputs,
                                         const SendOptions& options = {}) const;
  /// The same, but the outputs stay on the device.
  [[nodiscard]] Future<DeviceOutputs> run_on_device(std::vector<ModelInput> inputs,
                                                    const SendOptions& options = {}) const;

  /// Does ahead what the first runs with these shapes would do. An input whose shape the file fixes
  /// can be left out. It ends where a shape or a branch depends on data, or a loop begins.
  [[nodiscard]] Future<void> prepare(std::vector<InputShape> shapes) const;

  /// Runs the model on made-up inputs, in the shapes and batch sizes that its runs are likely to
  /// have, so that those find their graphs. Fails if it cannot answer. Axes that vary and are not
  /// padded take their sizes from `shapes`; with none given, it guesses, and a wrong guess is no
  /// failure. Nor is it one if the model refuses the made-up values. On the mock it runs only once.
  [[nodiscard]] Future<void> warm_up(std::vector<InputShape> shapes = {}) const;

  /// What a run with these shapes does, without running it. The list ends early where a shape or a
  /// branch depends on data.
  [[nodiscard]] Future<std::vector<ModelStep>> explain(std::vector<InputShape> shapes) const;
  /// Runs the model twice, and gives all steps of the second run with their times. A step in a loop
  /// is listed once, with the sum of its times.
  [[nodiscard]] Future<std::vector<ModelStep>> profile(std::vector<ModelInput> inputs) const;

 private:
  friend detail::ir::Session;
  explicit Model(std::shared_ptr<detail::ir::ModelBatcher> batcher)
      : batcher_(std::move(batcher)) {}

  std::shared_ptr<detail::ir::ModelBatcher> batcher_;
};

}  // namespace cuactor
