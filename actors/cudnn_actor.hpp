#pragma once

#include <memory>

#include <cuactor/actors/mail/caf.hpp>

namespace cuactor::detail {

/// Owns one stream, with its cuDNN and cuBLASLt handles, plans and workspace, and runs all work on
/// it. It mails itself a `Turn` while it is busy, and sleeps in its mailbox otherwise.
class CudnnActor final : public DetachedActor {
 public:
  using DetachedActor::DetachedActor;

  caf::behavior make_behavior() override;
  [[nodiscard]] const char* name() const override { return "CudnnActor"; }

 private:
  void end() override;
  std::shared_ptr<StreamJob> job_;
};

}  // namespace cuactor::detail
