#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/actors/state/generation.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// Opens one generation's context with its device and pinned pools, and starts and supervises one
/// `CudnnActor` per stream in use.
class ContextActor final : public caf::event_based_actor {
 public:
  /// `opened` is set for the first generation alone.
  ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
               GenerationLease generation, std::shared_ptr<Promise<void>> opened);

  caf::behavior make_behavior() override;
  void on_exit() override;
  [[nodiscard]] const char* name() const override { return "ContextActor"; }

 private:
  Result<void> open();
  void start_stream_actor(const std::shared_ptr<StreamJob>& job);
  void stream_actor_ended(std::size_t stream);
  void quit_if_done();

  std::shared_ptr<DeviceRecord> device_;
  GenerationLease generation_;
  std::shared_ptr<Promise<void>> opened_;
  std::map<std::size_t, std::shared_ptr<StreamJob>> streams_;
  bool stopping_ = false;
};

}  // namespace cuactor::detail
