#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/actors/state/generation.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// Opens one generation's context with its device and pinned pools, and starts and supervises one
/// `CudnnActor` per stream in use.
class ContextActor final : public DetachedActor {
 public:
  /// `opened` is set for the first generation alone.
  ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
               GenerationLease generation, std::shared_ptr<Promise<void>> opened);

  caf::behavior make_behavior() override;
  [[nodiscard]] const char* name() const override { return "ContextActor"; }

 private:
  void end() override;
  Result<void> open();
  void start_stream_actor(std::size_t stream);
  void retry_refused();
  void stream_actor_ended(std::size_t stream);
  void quit_if_done();
  /// A function that sends `mail` to this actor, from any thread and at any time.
  [[nodiscard]] std::function<void()> mailer(Mail mail) const;

  std::shared_ptr<DeviceRecord> device_;
  GenerationLease generation_;
  std::shared_ptr<Promise<void>> opened_;
  /// Each stream's job, and perhaps the one that follows it.
  std::map<std::size_t, std::list<std::shared_ptr<StreamJob>>> streams_;
  /// The streams for whose actors the system had no thread.
  std::vector<std::size_t> refused_;
  bool stopping_ = false;
};

}  // namespace cuactor::detail
