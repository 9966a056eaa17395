#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/net/tls.hpp>
#include <cuactor/serving/repository/repository.hpp>

namespace cuactor {

struct RemoteOptions {
  std::optional<TlsFiles> tls{};
};

/// A model on other machines, with the `run` of a `Model`. Thread-safe and cheap to copy.
class RemoteModel {
 public:
  /// Each address is "host:port".
  static Future<RemoteModel> connect(std::vector<std::string> addresses, ModelId model,
                                     RemoteOptions options = {});

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const;
  [[nodiscard]] const std::vector<TensorInfo>& outputs() const;
  [[nodiscard]] Future<ModelOutputs> run(std::vector<ModelInput> inputs,
                                         const SendOptions& options = {}) const;

 private:
  class State;
  explicit RemoteModel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace cuactor
