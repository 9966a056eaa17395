#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/methods.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

/// An open call takes about 15 KB, even if it is silent.
constexpr std::size_t most_open_calls = 32768;

}  // namespace

grpc::ServerGenericBidiReactor* Service::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  const std::shared_ptr<Call> call = make_call(*this, *context);
  gate_.enter();
  std::unique_lock lock(mutex_);
  calls_.insert(call);
  const bool is_too_many = calls_.size() > most_open_calls;
  const bool is_late = is_draining_;
  lock.unlock();

  if (is_too_many) {
    call->fail(failure(ErrorCode::overloaded, "the server has {} calls open", most_open_calls));
  } else {
    call->start();
    if (is_late) {
      call->drain();
    }
  }
  return call.get();
}

std::vector<std::shared_ptr<Call>> Service::open_calls() const {
  const std::scoped_lock lock(mutex_);
  return {calls_.begin(), calls_.end()};
}

void Service::remove(const std::shared_ptr<Call>& call) {
  {
    const std::scoped_lock lock(mutex_);
    calls_.erase(call);
  }
  gate_.leave();
}

void Service::drain(Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    is_draining_ = true;
  }
  for (const std::shared_ptr<Call>& call : open_calls()) {
    call->drain();
  }
  gate_.wait_until_empty(deadline);
}

}  // namespace cuactor::detail::serving::grpc_service
