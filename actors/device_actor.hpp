#pragma once

#include <memory>

#include <cuactor/actors/caf.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// A device's stable address, from `open` until shutdown. It starts a `ContextActor` for each
/// generation, once the one before has wound down. Requests do not pass through its mailbox: what
/// it holds during a start is in the `Supervision`.
class DeviceActor final : public caf::event_based_actor {
 public:
  DeviceActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
              std::shared_ptr<Promise<void>> opened);

  caf::behavior make_behavior() override;
  void on_exit() override;
  [[nodiscard]] const char* name() const override { return "DeviceActor"; }

 private:
  void start_generation();
  void clear_generation();
  void quit_if_done();

  std::shared_ptr<DeviceRecord> device_;
  std::shared_ptr<Promise<void>> opened_;
  bool has_generation_ = false;
  bool stopping_ = false;
};

}  // namespace cuactor::detail
