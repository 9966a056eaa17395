#pragma once

#include <memory>

#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/base/async/future.hpp>

namespace cuactor {
class Message;
}

namespace cuactor::detail {

class DeviceRecord;

/// A device's stable address, from `open` until it is lost or shut down. It starts a `ContextActor`
/// for each generation, once the one before has wound down. Requests do not pass through its
/// mailbox: what it holds during a start is in the `Supervision`.
class DeviceActor final : public DetachedActor {
 public:
  DeviceActor(caf::actor_config& config, std::shared_ptr<DeviceRecord> device,
              std::shared_ptr<Promise<void>> opened);

  caf::behavior make_behavior() override;
  [[nodiscard]] const char* name() const override { return "DeviceActor"; }

#if CAF_MAJOR_VERSION >= 1
  bool enqueue(caf::mailbox_element_ptr mail, caf::scheduler* scheduler) override {
    return intercept(*mail) || caf::event_based_actor::enqueue(std::move(mail), scheduler);
  }
#else
  using caf::event_based_actor::enqueue;
  void enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* scheduler) override {
    if (!intercept(*mail)) {
      caf::event_based_actor::enqueue(std::move(mail), scheduler);
    }
  }
#endif

 private:
  void end() override;
  /// Deals with the application's mail, on the sender's thread, and says whether this was some.
  [[nodiscard]] bool intercept(const caf::mailbox_element& mail) const;
  [[nodiscard]] Future<caf::message> submit(const Message& message) const;

  void start_generation();
  void clear_generation();
  void quit_if_done();

  /// For senders' threads, also after the end.
  const std::weak_ptr<DeviceRecord> record_;
  std::shared_ptr<DeviceRecord> device_;
  std::shared_ptr<Promise<void>> opened_;
  bool has_generation_ = false;
  bool stopping_ = false;
};

}  // namespace cuactor::detail
