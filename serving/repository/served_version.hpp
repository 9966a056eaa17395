#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/serving/repository/model_instance.hpp>
#include <cuactor/serving/repository/run_counters.hpp>

namespace cuactor::detail::serving {

/// The record of one version, which its callers and its actor share. Every run passes through it.
/// While the model can answer, a run goes straight there. Otherwise it is *held* here until the
/// actor has brought the model back. Thread-safe. No other lock is taken under its own, but a
/// gate's.
class ServedVersion : public std::enable_shared_from_this<ServedVersion> {
 public:
  /// The continuations of its runs are inside `continuations`.
  ServedVersion(const ModelSource& source, std::shared_ptr<Gate> continuations);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t number() const { return number_; }
  /// As in "minilm/3".
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] const ModelSettings& settings() const { return settings_; }
  ActorRef& actor() { return actor_; }

  /// Once it is closed, this gives nothing and leaves `inputs` as they are.
  std::optional<Future<ModelOutputs>> start_run(std::vector<ModelInput>& inputs,
                                                const SendOptions& options);
  Result<void> admits();
  [[nodiscard]] bool is_ready() const;
  /// Its state is `ready` or `restarting`, which the routing table overrules.
  [[nodiscard]] VersionReport report() const;

  // The rest is for the actors.

  /// Sends runs to the instance while its device is in that generation, the held ones first.
  void serve(const std::shared_ptr<ModelInstance>& instance, std::uint64_t generation);
  /// Holds runs from now on.
  void hold(Error reason);
  /// Nobody gets to the instance after this, so it can be released.
  void let_go();
  /// Fails the held runs, and further ones until `serve`.
  void refuse(const Error& reason);
  /// The runs that are under way may be the cause of a stall.
  void note_stall();
  /// Keeps the counters of a `Model` that is gone.
  void inherit(const ModelStatistics& statistics);
  /// Takes no more runs. Calls `drained` when all are answered, on any thread.
  void close(std::function<void()> drained);

 private:
  struct Run;
  class HeldRun;
  using RunRef = std::shared_ptr<Run>;
  using Lock = std::unique_lock<std::mutex>;

  // These need the lock, and those that take it release it.
  [[nodiscard]] bool can_answer() const;
  [[nodiscard]] Error refusal() const;
  /// Fails if the queue is full, and counts that.
  Result<void> admit();
  void route(Lock& lock, const RunRef& run);
  void send(Lock& lock, const RunRef& run);
  void keep(Lock& lock, const RunRef& run);

  void release_held();
  void take_answer(const RunRef& run, const ModelInstance& instance, Result<ModelOutputs> answer);
  void finish(Run& run, Result<ModelOutputs> answer);

  const std::string name_;
  const std::int64_t number_;
  const std::string label_;
  const std::filesystem::path file_;
  const ModelSettings settings_;
  const std::shared_ptr<Gate> continuations_;
  ActorRef actor_;

  mutable std::mutex mutex_;
  std::shared_ptr<ModelInstance> instance_;
  std::uint64_t generation_ = 0;
  /// Why it cannot answer.
  std::optional<Error> trouble_;
  bool is_refusing_ = false;
  bool is_closed_ = false;
  std::function<void()> drained_;
  std::uint64_t stalls_ = 0;
  /// The runs without an answer, and those of them that are held, by their order of arrival.
  std::size_t unanswered_ = 0;
  std::map<std::uint64_t, std::shared_ptr<HeldRun>> held_;
  std::uint64_t arrivals_ = 0;
  /// The runs that are counted as answered, but whose futures have yet to settle.
  std::size_t answering_ = 0;
  RunCounters counters_;
  /// The fields of a status that only a loaded model knows.
  std::shared_ptr<const ModelStatus> description_;
};

}  // namespace cuactor::detail::serving
