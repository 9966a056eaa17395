#include <map>
#include <memory>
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

bool HealthWatch::refresh_all(Service& service) {
  service.health().remember_models();
  // Many clients watch the same few names, so each is looked up once to see who needs news.
  std::map<std::string, ServingStatus> statuses;
  for (const std::shared_ptr<Call>& call : service.open_calls()) {
    auto* watch = dynamic_cast<HealthWatch*>(call.get());
    if (watch == nullptr) {
      continue;
    }
    const std::scoped_lock lock(watch->mutex_);
    if (!watch->watched_) {
      continue;
    }
    const auto [known, is_new] = statuses.try_emplace(*watch->watched_);
    if (is_new) {
      known->second = service.health().status_of(known->first);
    }
    if (known->second != watch->sent_) {
      watch->advance();
    }
  }
  return !statuses.empty();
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
