#include <utility>

#include <cuactor/serving/client/call_errors.hpp>
#include <cuactor/serving/client/outage.hpp>
#include <cuactor/serving/client/requests.hpp>

namespace cuactor::detail::serving {

std::optional<Clock::time_point> Outage::look(const Remote& remote) {
  if (remote.retrying->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY) {
    forget();
    return std::nullopt;
  }
  if (!found_) {
    found_ = std::make_shared<Found>();
  }
  if (!std::exchange(found_->is_asking, true)) {
    const OutgoingCall question{.channel = remote.unchecked,
                                .method = "ModelMetadata",
                                .request = model_metadata_request(remote.model),
                                .deadline = Clock::now() + remote.options.silence_limit};
    const auto take = [found = found_, options = remote.options](const CallOutcome& outcome) {
      found->is_asking = false;
      if (outcome.status.ok()) {
        found->cause = {ErrorCode::unavailable,
                        "a node answers, but its health service says that it does not serve"};
      } else if (outcome.status.error_code() != grpc::StatusCode::DEADLINE_EXCEEDED) {
        found->cause = error_of_call(outcome, options);
      }
    };
    CallLoop::of_process().call(question, take);
  }
  return found_->since;
}

}  // namespace cuactor::detail::serving
