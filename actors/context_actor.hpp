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
  ContextActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device, Tenure generation,
               std::shared_ptr<Promise<void>> opened);

  caf::behavior make_behavior() override;
  void on_exit() override;
  [[nodiscard]] const char* name() const override { return "ContextActor"; }

 private:
  Result<void> open();
  void start_owner(const std::shared_ptr<StreamCharge>& charge);
  void owner_ended(std::size_t stream);
  void quit_if_done();

  std::shared_ptr<DeviceRecord> device_;
  Tenure generation_;
  std::shared_ptr<Promise<void>> opened_;
  std::map<std::size_t, std::shared_ptr<StreamCharge>> streams_;
  bool stopping_ = false;
};

}  // namespace cuactor::detail
