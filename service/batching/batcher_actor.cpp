#include <utility>

#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/service/batching/batcher_actor.hpp>

namespace cuactor::detail {
namespace {

/// It mails itself a `Turn` while it is busy, and sleeps in its mailbox otherwise.
class BatcherActor final : public DetachedActor {
 public:
  BatcherActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
               std::shared_ptr<BatcherWork> work)
      : DetachedActor(config, &work->actor()), device_(std::move(device)), work_(std::move(work)) {}

  caf::behavior make_behavior() override {
    name_this_thread("cuactor-batcher");
    work_->actor().send(Turn{});
    return {[this](Turn) { take_turn(*this, *work_); }};
  }

  [[nodiscard]] const char* name() const override { return "BatcherActor"; }

 private:
  void end() override {
    std::exchange(work_, nullptr)->end();
    device_.reset();
  }

  std::shared_ptr<DeviceRecord> device_;
  std::shared_ptr<BatcherWork> work_;
};

}  // namespace

Result<void> spawn_batcher(DeviceRecord& device, const std::shared_ptr<BatcherWork>& work) {
  return on_passing_thread([&] {
    return device.hosted_actors().start(work, [&](caf::actor_system& system) {
      return spawn_on_own_thread<BatcherActor>(system, device.hold(), work);
    });
  });
}

}  // namespace cuactor::detail
