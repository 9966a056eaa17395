#include <atomic>
#include <climits>
#include <utility>

#include <grpcpp/create_channel.h>
#include <nlohmann/json.hpp>
#include <openssl/crypto.h>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/channels.hpp>
#include <cuactor/serving/net/pem.hpp>

namespace cuactor::detail::serving {
namespace {

Result<void> check_remote_options(const RemoteOptions& options) {
  constexpr int day = 24 * 60 * 60 * 1000;
  const auto in_range = [](const char* name, auto value, int least, int most) -> Result<void> {
    if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
      return invalid("{} is {}, but must be from {} to {}", name, value, least, most);
    }
    return {};
  };
  if (options.most_running == 0 || options.most_bytes == 0) {
    return invalid("most_running and most_bytes must be at least 1");
  }
  CUACTOR_TRY(in_range("most_message_bytes", options.most_message_bytes, 1024, INT_MAX));
  CUACTOR_TRY(in_range("most_attempts", options.most_attempts, 1, 5));
  CUACTOR_TRY(in_range("patience, in ms,", options.patience.count(), 1, day));
  return in_range("silence_limit, in ms,", options.silence_limit.count(), 3000, day);
}

Result<std::shared_ptr<grpc::ChannelCredentials>> client_credentials(const RemoteOptions& options) {
  if (!options.tls) {
    return grpc::InsecureChannelCredentials();
  }
  // Calls may be in flight when the process exits, so OpenSSL must not take itself apart then.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  const Result<Pem> pem = read_pem(*options.tls);
  CUACTOR_TRY(pem);
  return grpc::SslCredentials({.pem_root_certs = pem->authorities,
                               .pem_private_key = pem->key,
                               .pem_cert_chain = pem->certificate});
}

std::string service_config(const ChannelPolicy& policy, int most_attempts) {
  using nlohmann::json;
  json config = json::parse(R"({"loadBalancingConfig": [{"round_robin": {}}]})");
  if (policy.health_service) {
    config["healthCheckConfig"]["serviceName"] = *policy.health_service;
  }
  if (policy.retries && most_attempts > 1) {
    // A gRPC server that is shutting down answers CANCELLED to calls that it has not yet taken.
    json& method = config["methodConfig"][0] = json::parse(R"({
      "name": [{"service": "inference.GRPCInferenceService", "method": "ModelInfer"}],
      "retryPolicy": {"retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
                      "initialBackoff": "0.05s", "maxBackoff": "0.5s", "backoffMultiplier": 2}})");
    method["retryPolicy"]["maxAttempts"] = most_attempts;
    // An overloaded node answers UNAVAILABLE too, and retries must not add to its load for long.
    // Each such answer takes a token, each success gives half of one back, and gRPC retries only
    // while more than half of the tokens are left. That half covers the runs of a lost node.
    config["retryThrottling"] = {{"maxTokens", 1000}, {"tokenRatio", 0.5}};
  }
  return config.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace

Result<ChannelFactory> ChannelFactory::make(const std::vector<std::string>& addresses,
                                            const RemoteOptions& options) {
  static constinit std::atomic<int> made{0};
  CUACTOR_TRY(check_remote_options(options));
  const Result<Target> target = find_target(addresses, options);
  CUACTOR_TRY(target);
  const auto credentials = client_credentials(options);
  CUACTOR_TRY(credentials);

  ChannelFactory factory;
  factory.target_ = *target;
  factory.options_ = options;
  factory.credentials_ = *credentials;
  factory.number_ = ++made;
  return factory;
}

std::shared_ptr<grpc::Channel> ChannelFactory::open(const ChannelPolicy& policy) const {
  grpc::ChannelArguments arguments;
  // Channels with equal arguments share connections, and with them the memory of failed ones.
  arguments.SetInt("cuactor.remote_model", number_);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, target_.authority);
  // gRPC would follow http_proxy and its like, even to loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);

  arguments.SetServiceConfigJSON(service_config(policy, options_.most_attempts));
  // A record in the DNS must not replace that, and lift the cap on attempts.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // gRPC does not retry a request that is larger than this. It holds references, and no copy.
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, INT_MAX);
  arguments.SetMaxReceiveMessageSize(static_cast<int>(options_.most_message_bytes));
  // gRPC would inflate a compressed answer before it looked at its size.
  arguments.SetInt(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE);

  // Only pings tell a frozen node from a slow one.
  const auto silence = static_cast<int>(options_.silence_limit.count());
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, silence / 3);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, silence - (silence / 3));
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, policy.pings_freely ? 0 : 2);

  // By default a node that is back would wait up to two minutes for its traffic.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // In spite of its name, this is how long an attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, silence);
  return grpc::CreateCustomChannel(target_.uri, credentials_, arguments);
}

}  // namespace cuactor::detail::serving
