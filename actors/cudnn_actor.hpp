#pragma once

#include <memory>

#include <cuactor/actors/mail/caf.hpp>

namespace cuactor::detail {

/// Owns one stream, with its cuDNN and cuBLASLt handles, plans and workspace, and runs the work on
/// it. It mails itself a `Turn` while it is busy. Otherwise it sleeps in its mailbox, and lets
/// callers take its turn (see `SharedTurn`).
class CudnnActor final : public DetachedActor {
 public:
  using DetachedActor::DetachedActor;

  caf::behavior make_behavior() override;
  [[nodiscard]] const char* name() const override { return "CudnnActor"; }

 private:
  void drive();
  void end() override;

  std::shared_ptr<StreamJob> job_;
};

}  // namespace cuactor::detail
