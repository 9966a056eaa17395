#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <cuactor/base/shortage.hpp>
#include <cuactor/serving/repository/repository_mail.hpp>
#include <cuactor/serving/repository/version_work.hpp>

namespace cuactor::detail::serving {

/// Looks after one version from its load to its unload, and brings it back after each fault.
class ModelActor final : public TypedActor<ModelHandle> {
 public:
  ModelActor(caf::actor_config& config, std::shared_ptr<RepositoryRecord> repository,
             VersionWork work);

  ModelHandle::behavior_type make_behavior() override;

 private:
  enum class Stage : std::uint8_t { attempting, pausing, serving, releasing };
  static constexpr Backoff first_pause{std::chrono::milliseconds(20), std::chrono::seconds(5)};

  void end() override;

  void attempt();
  void attempt_ended(const AttemptEnded& ended);
  void serve(std::uint64_t generation);
  void check_device();
  void pause_and_attempt();
  void release();

  std::shared_ptr<RepositoryRecord> repository_;
  VersionWork work_;
  Stage stage_ = Stage::attempting;
  /// Null while the background has it.
  std::shared_ptr<ModelInstance> instance_;
  Subscription health_;
  /// The generation in which the instance is warm. Zero until the first load has ended.
  std::uint64_t generation_ = 0;
  bool is_stalled_ = false;
  bool is_drained_ = false;
  std::size_t failed_loads_ = 0;

  Backoff backoff_ = first_pause;
  Clock::time_point paused_until_;
  /// When it last stopped answering.
  Clock::time_point down_since_;
};

}  // namespace cuactor::detail::serving
