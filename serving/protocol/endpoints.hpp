#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include <cuactor/serving/protocol/infer.hpp>
#include <cuactor/serving/protocol/inference.pb.h>
#include <cuactor/serving/protocol/server_options.hpp>

namespace cuactor::detail::serving {

/// What each call of the protocol does, whichever transport it came by. Thread-safe, and no call
/// waits. Those that give a future may look at the disk, which they do in the background.
class Endpoints {
 public:
  Endpoints(const Repository& repository, ServerOptions options);

  [[nodiscard]] const Repository& repository() const { return repository_; }
  [[nodiscard]] const ServerOptions& options() const { return options_; }

  /// From now on, nothing counts as ready. Requests are still answered.
  void begin_draining() { is_draining_ = true; }
  /// Whether each model is ready in the version that its requests go to. One that was added after
  /// the start counts only once it has loaded, so that adding it takes no server out of its fleet.
  /// Without any model, it is ready only if callers may load one.
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] bool is_ready(const std::string& model, const std::string& version) const;

  [[nodiscard]] static inference::ServerMetadataResponse server_metadata();
  [[nodiscard]] Result<inference::ModelMetadataResponse> model_metadata(
      const std::string& model, const std::string& version) const;
  [[nodiscard]] Result<inference::ModelConfigResponse> model_config(
      const std::string& model, const std::string& version) const;
  /// Of all models, without a name, and of all versions, without a version.
  [[nodiscard]] Result<inference::ModelStatisticsResponse> statistics(
      const std::string& model, const std::string& version) const;

  [[nodiscard]] Future<inference::RepositoryIndexResponse> index(bool only_ready) const;
  [[nodiscard]] Future<void> load(const inference::RepositoryModelLoadRequest& request) const;
  [[nodiscard]] Future<void> unload(const inference::RepositoryModelUnloadRequest& request) const;

  /// As `Repository::admits`.
  [[nodiscard]] Result<void> admits(const std::string& model, const std::string& version) const;
  /// The deadline is the earlier of that in `options` and the request's own timeout.
  [[nodiscard]] Future<InferResponse> infer(InferRequest request, SendOptions options) const;

 private:
  Repository repository_;
  ServerOptions options_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::atomic<bool> is_draining_{false};
};

}  // namespace cuactor::detail::serving
