#pragma once

// A gRPC server of the protocol that does what a test tells it, and counts the runs that it gets.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <grpcpp/grpcpp.h>

#include <cuactor/serving/client/remote_model.hpp>
#include <cuactor/serving/protocol/inference.grpc.pb.h>
#include <cuactor/serving/protocol/status.hpp>

#include "support/catch.hpp"

namespace cuactor::test::remote {

struct FakeCall {
  grpc::ServerContext& context;
  const inference::ModelInferRequest& request;
  inference::ModelInferResponse& response;

  /// Answers with y = x.
  [[nodiscard]] grpc::Status echo() const {
    auto& output = *response.add_outputs();
    output.set_name("y");
    output.set_datatype(request.inputs(0).datatype());
    *output.mutable_shape() = request.inputs(0).shape();
    response.add_raw_output_contents(request.raw_input_contents(0));
    return grpc::Status::OK;
  }

  /// Fails as cuactor's server does.
  [[nodiscard]] grpc::Status fail(ErrorCode code) const {
    context.AddTrailingMetadata(detail::serving::error_code_key, std::string(to_string(code)));
    return {static_cast<grpc::StatusCode>(detail::serving::grpc_status(code)), "as it was told"};
  }

  /// Waits until `is_released`, or until the call is cancelled.
  [[nodiscard]] grpc::Status echo_once(const std::atomic<bool>& is_released) const {
    while (!is_released && !context.IsCancelled()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return echo();
  }
};

using FakeAnswer = std::function<grpc::Status(const FakeCall&)>;

struct FakeOptions {
  /// Under any other name, it does not report the health of its model.
  std::string name = "cuactor";
  bool has_health_service = true;
  std::string address = "127.0.0.1:0";
  int most_request_bytes = -1;
};

/// It has the model "echo", with the input x and the outputs y and z.
class FakeNode final : private inference::GRPCInferenceService::Service {
 public:
  explicit FakeNode(FakeAnswer answer = &FakeCall::echo, FakeOptions options = {})
      : answer_(std::move(answer)), options_(std::move(options)) {
    grpc::EnableDefaultHealthCheckService(options_.has_health_service);
    grpc::ServerBuilder builder;
    builder.AddListeningPort(options_.address, grpc::InsecureServerCredentials(), &port_);
    builder.SetMaxReceiveMessageSize(options_.most_request_bytes);
    server_ = builder.RegisterService(this).BuildAndStart();
    grpc::EnableDefaultHealthCheckService(false);
    if (server_ && options_.name == "cuactor") {
      set_serving(true);
    }
  }
  FakeNode(const FakeNode&) = delete;
  FakeNode& operator=(const FakeNode&) = delete;
  ~FakeNode() override { kill(); }

  [[nodiscard]] bool is_listening() const { return server_ != nullptr; }
  [[nodiscard]] std::string port() const { return std::to_string(port_); }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + port(); }
  [[nodiscard]] int runs() const { return runs_; }
  void set_serving(bool serves) {
    server_->GetHealthCheckService()->SetServingStatus("echo", serves);
  }
  /// Closes its connections, and answers none of its calls.
  void kill() {
    if (const auto server = std::move(server_)) {
      server->Shutdown(std::chrono::system_clock::now());
    }
  }

 private:
  grpc::Status ServerMetadata(grpc::ServerContext* /*context*/,
                              const inference::ServerMetadataRequest* /*request*/,
                              inference::ServerMetadataResponse* response) override {
    response->set_name(options_.name);
    return grpc::Status::OK;
  }

  grpc::Status ModelMetadata(grpc::ServerContext* /*context*/,
                             const inference::ModelMetadataRequest* request,
                             inference::ModelMetadataResponse* response) override {
    if (request->name() != "echo") {
      return {grpc::StatusCode::NOT_FOUND, "there is no such model"};
    }
    for (const std::string name : {"x", "y", "z"}) {
      auto& tensor = name == "x" ? *response->add_inputs() : *response->add_outputs();
      tensor.set_name(name);
      tensor.set_datatype("FP32");
      tensor.add_shape(-1);
    }
    return grpc::Status::OK;
  }

  grpc::Status ModelInfer(grpc::ServerContext* context, const inference::ModelInferRequest* request,
                          inference::ModelInferResponse* response) override {
    ++runs_;
    return answer_({*context, *request, *response});
  }

  FakeAnswer answer_;
  FakeOptions options_;
  int port_ = 0;
  std::atomic<int> runs_{0};
  std::unique_ptr<grpc::Server> server_;
};

inline RemoteModel connect_to(std::vector<std::string> addresses, RemoteOptions options = {}) {
  return RemoteModel::connect(std::move(addresses), {"echo"}, std::move(options)).get().value();
}

inline std::vector<ModelInput> input_of(float value, std::int64_t count = 1) {
  return {{"x", HostArray({count}, std::vector<float>(static_cast<std::size_t>(count), value))}};
}

inline float first_of(const Future<ModelOutputs>& run) {
  return run.get().value()["y"].view<float>().value()[0];
}

/// Requires that the future fails with that code, and with a message that has those words.
template <class T>
void require_failure(const Future<T>& future, ErrorCode code, const std::string& words = {}) {
  REQUIRE(!future.get().has_value());
  const Error& error = future.get().error();
  INFO(error.message);
  REQUIRE(error.code == code);
  REQUIRE(error.message.find(words) != std::string::npos);
}

}  // namespace cuactor::test::remote
