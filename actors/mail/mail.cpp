#include <cuactor/actors/mail/caf.hpp>
#include <cuactor/actors/mail/mail.hpp>

namespace cuactor::detail {

void ActorRef::set(caf::abstract_actor* actor) {
  auto handle = std::make_shared<caf::actor>(caf::actor_cast<caf::actor>(actor));
  const std::scoped_lock lock(mutex_);
  actor_.swap(handle);
}

void ActorRef::revoke() {
  std::shared_ptr<caf::actor> revoked;
  const std::scoped_lock lock(mutex_);
  actor_.swap(revoked);
}

std::shared_ptr<caf::actor> ActorRef::handle() const {
  const std::scoped_lock lock(mutex_);
  return actor_;
}

void ActorRef::send(Mail mail) const {
  if (const auto actor = handle()) {
    std::visit([&](auto& message) { post(*actor, std::move(message)); }, mail);
  }
}

void ActorRef::kill() const {
  if (const auto actor = handle()) {
    caf::anon_send_exit(*actor, caf::exit_reason::kill);
  }
}

}  // namespace cuactor::detail
