#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include <grpc/grpc.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/grpc_server.hpp>
#include <cuactor/serving/grpc/grpc_settings.hpp>
#include <cuactor/serving/grpc/health_watch.hpp>
#include <cuactor/serving/grpc/listener.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving {
namespace grpc_service {
namespace {

constexpr std::chrono::milliseconds tick{500};
/// How long a shutdown gives clients to hear NOT_SERVING, and in the end to hang up.
constexpr std::chrono::milliseconds time_for_clients{200};

class RunningServer final : public GrpcServer {
 public:
  explicit RunningServer(std::shared_ptr<const Endpoints> endpoints)
      : service_(std::move(endpoints)),
        listener_(service_.endpoints().options().limits.connections) {}
  ~RunningServer() override { RunningServer::shutdown({}); }

  Result<void> open();
  [[nodiscard]] int port() const override { return port_; }
  void shutdown(std::chrono::milliseconds timeout) override;

 private:
  void keep_house(const std::stop_token& stop);

  Service service_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  Listener listener_;
  int port_ = 0;
  Subscription subscription_;
  std::jthread housekeeper_;
  std::mutex shutdown_mutex_;
};

Result<void> RunningServer::open() {
  limit_grpc_log();
  const ServerOptions& options = service_.endpoints().options();
  grpc::ServerBuilder builder;
  const auto credentials = server_credentials(options);
  CUACTOR_TRY(credentials);
  const Result<int> bound = listener_.bind(options.host, options.grpc_port.value_or(0));
  CUACTOR_TRY(bound);
  port_ = *bound;

  apply_limits(options.limits, builder);
  builder.RegisterCallbackGenericService(&service_);
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, *credentials);
  server_ = builder.BuildAndStart();
  if (!server_) {
    return invalid("gRPC does not start{}", options.tls ? " with this certificate and key" : "");
  }
  subscription_ =
      service_.endpoints().repository().watch([this] { HealthWatch::refresh_all(service_); });
  CUACTOR_TRY(catch_refused_thread([&] {
    housekeeper_ = std::jthread([this](const std::stop_token& stop) { keep_house(stop); });
  }));
  return listener_.start([this](int socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket;
    acceptor_->HandleNewConnection(&connection);
  });
}

/// In gRPC 1.51, a callback thread that has had no work for a second sleeps for 100 ms, and a
/// request to a quiet server can find them all asleep. A call from within keeps one awake.
void keep_awake(grpc::GenericStub& stub) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + tick);
  const grpc::ByteBuffer request = pack({.pieces = {std::string()}});
  grpc::ByteBuffer response;
  const auto answered = std::make_shared<std::promise<void>>();
  const std::future<void> answer = answered->get_future();
  stub.UnaryCall(&context, "/inference.GRPCInferenceService/ServerLive", {}, &request, &response,
                 [answered](const grpc::Status& /*status*/) { answered->set_value(); });
  answer.wait();
}

void RunningServer::keep_house(const std::stop_token& stop) {
  const Endpoints& endpoints = service_.endpoints();
  grpc::GenericStub stub(server_->InProcessChannel({}));
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  while (!pause.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
    keep_awake(stub);
    // Readiness can change while no model does, as when it begins to drain.
    HealthWatch::refresh_all(service_);
    for (const std::shared_ptr<Call>& call : service_.open_calls()) {
      call->cancel_if_stalled_for(endpoints.options().limits.idle);
    }
  }
}

void RunningServer::shutdown(std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = deadline_after(timeout);
  const auto time_left_for_clients = [&] {
    return std::clamp<Clock::duration>(deadline - Clock::now(), {}, time_for_clients);
  };
  const std::scoped_lock lock(shutdown_mutex_);
  if (!server_) {
    return;
  }
  service_.health().stop_serving();
  const bool is_watched = HealthWatch::refresh_all(service_);
  listener_.stop();
  housekeeper_ = {};
  subscription_.cancel();
  // gRPC answers CANCELLED to a call that crosses its GOAWAY, and clients do not try that again. So
  // those that watch the health first get time to turn elsewhere.
  if (is_watched) {
    std::this_thread::sleep_for(time_left_for_clients());
  }

  // `Shutdown` alone would also wait for every connection, and a silent one takes 20 s to close.
  // So this sends the GOAWAY, and we wait for the calls ourselves.
  grpc_completion_queue* queue = grpc_completion_queue_create_for_pluck(nullptr);
  grpc_server_shutdown_and_notify(server_->c_server(), queue, this);
  service_.drain(deadline);
  server_->Shutdown(std::chrono::system_clock::now() + time_left_for_clients());
  grpc_completion_queue_pluck(queue, this, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  grpc_completion_queue_destroy(queue);
  server_.reset();
}

}  // namespace
}  // namespace grpc_service

Result<std::unique_ptr<GrpcServer>> GrpcServer::start(std::shared_ptr<const Endpoints> endpoints) {
  auto server = std::make_unique<grpc_service::RunningServer>(std::move(endpoints));
  CUACTOR_TRY(server->open());
  return std::unique_ptr<GrpcServer>(std::move(server));
}

}  // namespace cuactor::detail::serving
