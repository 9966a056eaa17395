#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <grpc/support/log.h>
#include <grpcpp/resource_quota.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/grpc_settings.hpp>
#include <cuactor/serving/net/pem.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

using std::chrono::milliseconds;

/// A client holds further calls back, so a low limit would hide a full queue from it.
constexpr int most_calls_of_connection = 4096;
constexpr int most_metadata_bytes = 16 << 10;
constexpr milliseconds longest_handshake = std::chrono::seconds(10);
constexpr milliseconds longest_wait_for_ping = std::chrono::seconds(20);
/// What gRPC needs for connections and calls, beside their messages.
constexpr std::size_t least_receive_quota = std::size_t{128} << 20U;

/// To gRPC, the largest number means never.
int as_argument(milliseconds time) {
  return static_cast<int>(std::clamp<milliseconds::rep>(time.count(), 1, INT_MAX));
}

void write_limited_log(gpr_log_func_args* line) {
  constexpr int most_lines_a_minute = 10;
  static std::mutex mutex;
  static Clock::time_point minute_ends;
  static int lines = 0;
  std::unique_lock lock(mutex);
  if (Clock::now() >= minute_ends) {
    minute_ends = Clock::now() + std::chrono::minutes(1);
    lines = 0;
  }
  if (lines == most_lines_a_minute) {
    return;
  }
  const bool is_last = ++lines == most_lines_a_minute;
  lock.unlock();
  const std::string text = fmt::format("gRPC: {}{}\n", printable_message(line->message),
                                       is_last ? " (no more of its lines in this minute)" : "");
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace

Result<std::shared_ptr<grpc::ServerCredentials>> server_credentials(const ServerOptions& options) {
  if (!options.tls) {
    return grpc::InsecureServerCredentials();
  }
  const Result<Pem> pem = read_pem(*options.tls);
  CUACTOR_TRY(pem);
  if (pem->certificate.empty()) {
    return invalid("a server with TLS needs a certificate and its key");
  }
  grpc::SslServerCredentialsOptions tls(
      pem->authorities.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                               : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = pem->authorities;
  tls.pem_key_cert_pairs.push_back({pem->key, pem->certificate});
  return grpc::SslServerCredentials(tls);
}

void apply_limits(const ServerLimits& limits, grpc::ServerBuilder& builder) {
  // gRPC 1.51 looks at a message's size only when it has all of it, so its limit would save no
  // memory, and `unpack` gives the better error. What bounds messages on their way in is the quota:
  // past that, gRPC resets calls.
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  const std::size_t largest = std::min(limits.request_bytes, largest_protobuf_message);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(
      std::max(limits.buffered_bytes / 2, 2 * largest + least_receive_quota)));

  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, most_calls_of_connection);
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, most_metadata_bytes);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             as_argument(std::min(limits.idle, longest_handshake)));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, as_argument(limits.idle));

  // A stream may be silent for hours, so only a ping shows that its client is frozen or gone.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             as_argument(std::max(limits.idle / 2, milliseconds(1000))));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, as_argument(longest_wait_for_ping));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default, gRPC hangs up on a client that pings more often than every five minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);

  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

void limit_grpc_log() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (std::getenv("GRPC_VERBOSITY") == nullptr && std::getenv("GRPC_TRACE") == nullptr) {
      gpr_set_log_function(write_limited_log);
    }
  });
}

}  // namespace cuactor::detail::serving::grpc_service
