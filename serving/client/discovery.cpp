#include <chrono>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/call_errors.hpp>
#include <cuactor/serving/client/channels.hpp>
#include <cuactor/serving/client/discovery.hpp>
#include <cuactor/serving/client/requests.hpp>

namespace cuactor::detail::serving {
namespace {

/// It lives on the `CallLoop`, for as long as it has a question open.
class Discovery : public std::enable_shared_from_this<Discovery> {
 public:
  Discovery(ChannelFactory channels, Remote remote, std::function<void(Result<Remote>)> done)
      : channels_(std::move(channels)),
        remote_(std::move(remote)),
        done_(std::move(done)),
        channel_(channels_.open({})),
        deadline_(Clock::now() + remote_.options.patience) {}

  void ask_for_model() {
    ask("ModelMetadata", model_metadata_request(remote_.model), &Discovery::take_model);
  }

 private:
  static constexpr std::chrono::milliseconds pause{50};

  void ask(std::string_view method, const grpc::ByteBuffer& request,
           void (Discovery::*take)(const CallOutcome&)) {
    CallLoop::of_process().call(
        {.channel = channel_, .method = method, .request = request, .deadline = deadline_},
        [self = shared_from_this(), take](const CallOutcome& outcome) { (*self.*take)(outcome); });
  }

  void take_model(const CallOutcome& outcome) {
    if (!outcome.status.ok()) {
      ask_again_or_fail(outcome);
      return;
    }
    Result<RemoteSignature> signature = read_signature(outcome.response);
    if (!signature) {
      done_(signature.error());
      return;
    }
    remote_.signature = std::move(*signature);
    ask("ServerMetadata", server_metadata_request(), &Discovery::take_server);
  }

  void take_server(const CallOutcome& outcome) {
    if (outcome.status.error_code() == grpc::StatusCode::UNAVAILABLE) {
      ask_again_or_fail(outcome);
      return;
    }
    // cuactor reports the health of each model. Other servers know only their own, as "", and would
    // call any other service unknown for ever.
    const Result<std::string> name = read_server_name(outcome.response);
    ChannelPolicy policy{.pings_freely = name && *name == "cuactor"};
    remote_.unchecked = channels_.open(policy);
    if (remote_.options.check_health) {
      policy.health_service = policy.pings_freely ? remote_.model.name : "";
    }
    remote_.single_attempt = channels_.open(policy);
    policy.retries = true;
    remote_.retrying = channels_.open(policy);
    remote_.retrying->GetState(/*try_to_connect=*/true);
    done_(std::move(remote_));
  }

  /// A model that is loading is worth the wait. And the next node may have what this one lacks.
  void ask_again_or_fail(const CallOutcome& outcome) {
    const grpc::StatusCode status = outcome.status.error_code();
    if (status != grpc::StatusCode::DEADLINE_EXCEEDED) {
      error_ = error_of_call(outcome, remote_.options);
    }
    const bool may_differ =
        status == grpc::StatusCode::NOT_FOUND || status == grpc::StatusCode::UNAVAILABLE;
    if ((is_passing_refusal(outcome) || (may_differ && --tries_left_ > 0)) &&
        Clock::now() + pause < deadline_) {
      CallLoop::of_process().post_after(pause,
                                        [self = shared_from_this()] { self->ask_for_model(); });
    } else {
      done_(error_);
    }
  }

  ChannelFactory channels_;
  Remote remote_;
  std::function<void(Result<Remote>)> done_;
  std::shared_ptr<grpc::Channel> channel_;
  Clock::time_point deadline_;
  int tries_left_ = 6;
  Error error_ = failure(ErrorCode::unavailable, "no node has answered in {} ms",
                         remote_.options.patience.count());
};

}  // namespace

Result<void> discover(const std::vector<std::string>& addresses, const ModelId& model,
                      const RemoteOptions& options, std::function<void(Result<Remote>)> done) {
  if (model.name.empty()) {
    return invalid("the model's name is empty");
  }
  Result<ChannelFactory> channels = ChannelFactory::make(addresses, options);
  CUACTOR_TRY(channels);
  CUACTOR_TRY(CallLoop::of_process().start());
  auto discovery = std::make_shared<Discovery>(
      std::move(*channels), Remote{.model = model, .options = options}, std::move(done));
  CallLoop::of_process().post([discovery = std::move(discovery)] { discovery->ask_for_model(); });
  return {};
}

}  // namespace cuactor::detail::serving
