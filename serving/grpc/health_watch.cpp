#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/health_watch.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving::grpc_service {

void HealthWatch::drain() {
  const std::scoped_lock lock(mutex_);
  is_draining_ = true;
  advance();
}

void HealthWatch::refresh() {
  const std::scoped_lock lock(mutex_);
  advance();
}

void HealthWatch::OnReadDone(bool ok) {
  Result<std::string> name = ok ? decode_health_request(incoming_) : missing_request();
  const std::scoped_lock lock(mutex_);
  waiting_for_client_since_.reset();
  if (!name) {
    finish(name.error());
    return;
  }
  watched_ = std::move(*name);
  advance();
}

void HealthWatch::OnWriteDone(bool ok) {
  const std::scoped_lock lock(mutex_);
  is_writing_ = false;
  waiting_for_client_since_.reset();
  if (!ok) {
    finish(caller_has_gone());
  }
  advance();
}

void HealthWatch::advance() {
  if (is_finished_ || is_writing_) {
    return;
  }
  const auto status = watched_ ? std::optional(service_.health().status_of(*watched_)) : sent_;
  if (status != sent_) {
    sent_ = status;
    is_writing_ = true;
    write({.message = encode_health_response(*status)});
  } else if (is_draining_) {
    finish(failure(ErrorCode::shut_down, "the server is shutting down"));
  }
}

}  // namespace cuactor::detail::serving::grpc_service
