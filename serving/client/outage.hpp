#pragma once

#include <memory>
#include <optional>

#include <cuactor/base/spin.hpp>
#include <cuactor/serving/client/discovery.hpp>

namespace cuactor::detail::serving {

/// gRPC holds a run back while no node is ready, but without a deadline it would do so for ever,
/// and it never says why. This finds out since when no node is ready, and why. Only for the
/// `CallLoop`'s thread.
class Outage {
 public:
  /// To be called now and then. Gives nothing while a node is ready.
  std::optional<Clock::time_point> look(const Remote& remote);
  /// For when the looks pause.
  void forget() { found_.reset(); }
  /// Only after a look that has found one.
  [[nodiscard]] const Error& cause() const { return found_->cause; }

 private:
  struct Found {
    Clock::time_point since = Clock::now();
    Error cause{ErrorCode::unavailable, "no node answers"};
    bool is_asking = false;
  };

  std::shared_ptr<Found> found_;
};

}  // namespace cuactor::detail::serving
