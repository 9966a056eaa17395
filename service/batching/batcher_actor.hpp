#pragma once

#include <memory>

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/actors/state/hosted_actors.hpp>
#include <cuactor/base/async/poller.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// What a `BatcherActor` runs. These calls are the actor's alone.
class BatcherWork : public HostedActor, public Poller {
 public:
  virtual ActorRef& actor() = 0;
  /// However the actor ends.
  virtual void end() = 0;
};

/// Gives the work an actor, which the runtime's shutdown waits for.
Result<void> spawn_batcher(DeviceRecord& device, const std::shared_ptr<BatcherWork>& work);

}  // namespace cuactor::detail
