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
#include <cuactor/models/files/shared_bytes.hpp>
#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/lowering/operator_call.hpp>
#include <cuactor/models/model_io.hpp>

namespace cuactor {

namespace detail::ir {
class Session;
}

struct ModelOptions {
  /// f16 or bf16 computes the file's f32 in that, but for what would overflow or lose its meaning.
  /// Inputs and outputs keep the file's dtypes. By default, so does all else.
  std::optional<DType> dtype{};
  std::vector<CustomOperator> operators{};
  /// Rewrites to leave out, by name, as a way to find a fault. "all" stands for every one.
  std::vector<std::string> disabled_rewrites{};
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

  // Declared so that a move copies, and no handle is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;

  /// Runs the model on one value for each input, in any order.
  [[nodiscard]] Future<ModelOutputs> run(std::vector<ModelInput> inputs,
                                         const SendOptions& options = {}) const;
  /// The same, but the outputs stay on the device.
  [[nodiscard]] Future<DeviceOutputs> run_on_device(std::vector<ModelInput> inputs,
                                                    const SendOptions& options = {}) const;

  /// Does ahead what the first runs with these shapes would do. An input whose shape the file fixes
  /// can be left out.
  [[nodiscard]] Future<void> prepare(std::vector<InputShape> shapes) const;

  /// What a run with these shapes does, without running it. The list ends early where a shape or a
  /// branch depends on data.
  [[nodiscard]] Future<std::vector<ModelStep>> explain(std::vector<InputShape> shapes) const;
  /// Runs the model, and gives all its steps with their times.
  [[nodiscard]] Future<std::vector<ModelStep>> profile(std::vector<ModelInput> inputs) const;

 private:
  friend detail::ir::Session;
  explicit Model(std::shared_ptr<detail::ir::Session> session) : session_(std::move(session)) {}

  std::shared_ptr<detail::ir::Session> session_;
};

}  // namespace cuactor
