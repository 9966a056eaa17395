#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/serving/repository/model_source.hpp>

namespace cuactor {

namespace detail::serving {
class RepositoryState;
struct Repositories;
}  // namespace detail::serving

/// A model's name, and one of its versions.
struct ModelId {
  std::string name{};
  /// Without one, a run goes to the newest that is serving, and `unload` takes them all.
  std::optional<std::int64_t> version{};
};

enum class ModelState : std::uint8_t {
  loading,     ///< It is being read and warmed up.
  ready,       ///< It can answer.
  restarting,  ///< Its device has failed, and it is on its way back.
  unloading,   ///< It takes no more runs, and finishes those that it has.
  failed,      ///< It did not load. It stays listed until it is loaded again or unloaded.
};

/// The enumerator's own spelling.
std::string_view to_string(ModelState state);

/// A number of runs, and the sum of their times from call to answer.
struct RunCount {
  std::uint64_t count = 0;
  std::chrono::nanoseconds time{};
};

/// How one version of a model is, at one moment.
struct ModelStatus {
  std::string name{};
  std::int64_t version = 1;
  ModelState state = ModelState::loading;
  /// Why it failed or is restarting.
  std::optional<Error> error{};
  ModelSettings settings{};

  /// The rest is empty until it has loaded.
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  std::optional<std::string> why_not_batched{};
  ModelStatistics statistics{};
  RunCount succeeded{};
  RunCount failed{};
  std::optional<std::chrono::system_clock::time_point> last_run{};
  std::size_t memory_bytes = 0;
  /// The process ID of its device's worker, or zero while there is none.
  int worker_process = 0;
};

/// As much of a version's status as a health check needs.
struct VersionState {
  std::string name{};
  std::int64_t version = 1;
  ModelState state = ModelState::loading;
  /// Since when the repository has had some version of that name, without a break.
  std::chrono::steady_clock::time_point listed_since{};
};

/// A run that a repository has taken.
struct ServedRun {
  /// The version that it went to, or zero if there was none.
  std::int64_t version = 0;
  Future<ModelOutputs> outputs{};
};

struct RepositoryOptions {
  /// The device that its models share. A model with its own worker gets an isolated one like it.
  DeviceOptions device{};
  /// For each device's runtime. Its logger also gets the changes of the models' states.
  RuntimeOptions runtime{};
  /// Closes the shared device while every model has a worker of its own. On a GPU that saves a
  /// CUDA context's memory, if the device is isolated. The next model that needs it opens it again.
  bool close_unused_device = false;
};

/// Serves many models by name and version, and changes them while they run. It opens its devices
/// itself, so that it can replace one that is lost. It is thread-safe and cheap to copy, no call
/// but `start` and `shutdown` waits, and it shuts down when the last copy is dropped.
class Repository {
 public:
  /// Fails as `Runtime::open` does.
  static Result<Repository> start(const RepositoryOptions& options = {});

  // Declared so that a move copies, and no handle is ever empty.
  Repository(const Repository&) = default;
  Repository& operator=(const Repository&) = default;

  /// Loads and warms up one version beside the model's others. If that version is there already,
  /// the new one takes its place as in `swap`. A failure changes nothing that is serving.
  [[nodiscard]] Future<void> load(ModelSource source) const;
  /// The same, but then it switches all runs to the new version, and unloads the others. It settles
  /// when they have answered their runs and their memory is free.
  [[nodiscard]] Future<void> swap(ModelSource source) const;
  /// Loads several versions of one model in turn, and unloads the others if all have loaded. No
  /// other operation on the model comes in between.
  [[nodiscard]] Future<void> swap_all(std::vector<ModelSource> sources) const;
  /// Takes no more runs, and settles when those that it has are answered and the memory is free.
  [[nodiscard]] Future<void> unload(ModelId model) const;

  /// As `Model::run`. Fails with `not_found` for a name or version that was not loaded, and with
  /// `unavailable` for one that is not ready yet or has failed to load.
  [[nodiscard]] Future<ModelOutputs> run(const ModelId& model, std::vector<ModelInput> inputs,
                                         const SendOptions& options = {}) const {
    return start_run(model, std::move(inputs), options).outputs;
  }
  /// The same, and says which version answers.
  [[nodiscard]] ServedRun start_run(const ModelId& model, std::vector<ModelInput> inputs,
                                    const SendOptions& options = {}) const;
  /// The error that a run would get at once, whatever its inputs: one of those two, or
  /// `overloaded`. A server asks before it reads a request's body. A refusal for overload is
  /// counted.
  [[nodiscard]] Result<void> admits(const ModelId& model) const;

  /// By name, and then by version.
  [[nodiscard]] std::vector<ModelStatus> list() const;
  /// The versions of one model.
  [[nodiscard]] std::vector<ModelStatus> list(const std::string& name) const;
  /// As `list`, but much cheaper. Fails with `shut_down`.
  [[nodiscard]] Result<std::vector<VersionState>> states() const;
  /// That of the version that a run would go to, or else of the newest. Fails with `not_found`.
  [[nodiscard]] Result<ModelStatus> status(const ModelId& model) const;
  /// Calls `watcher` now, and after each change of a model's state, on a continuation thread. Calls
  /// never overlap, and the changes that come during one share the next.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Subscription watch(std::function<void()> watcher) const;
  /// The devices that are open now, the shared one first.
  [[nodiscard]] std::vector<Device> devices() const;

  /// Unloads every model and closes the devices. Later calls fail with `shut_down`.
  void shutdown(const ShutdownOptions& options = {}) const;

 private:
  friend detail::serving::Repositories;
  explicit Repository(std::shared_ptr<detail::serving::RepositoryState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<detail::serving::RepositoryState> state_;
};

/// The metrics of the repository's models and devices, as the answer to a Prometheus scrape.
[[nodiscard]] std::string prometheus_text(const Repository& repository);

}  // namespace cuactor
