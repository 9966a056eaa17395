#pragma once

// A gRPC server on the mock, and the calls that its tests make.

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <cuactor/serving/grpc/grpc_server.hpp>
#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/protocol/inference.grpc.pb.h>
#include <cuactor/serving/protocol/status.hpp>

#include "serving/test_models.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"
#include "support/probes.hpp"

namespace cuactor::test::grpc_node {

using namespace detail::serving;
using namespace std::chrono_literals;
using grpc::StatusCode;
using Stub = inference::GRPCInferenceService::Stub;

/// For the model "twice" or "held": one row of `length` times `value`.
inline inference::ModelInferRequest row_request(const std::string& model, float value = 1,
                                                std::size_t length = 4) {
  inference::ModelInferRequest request;
  request.set_model_name(model);
  auto* input = request.add_inputs();
  input->set_name("x");
  input->set_datatype("FP32");
  input->add_shape(1);
  input->add_shape(static_cast<std::int64_t>(length));
  const std::vector<float> values(length, value);
  request.add_raw_input_contents(values.data(), length * sizeof(float));
  return request;
}

inline bool is_row_of(const inference::ModelInferResponse& response, float value,
                      std::size_t length = 4) {
  return response.raw_output_contents_size() == 1 &&
         response.raw_output_contents(0) == row_request("", value, length).raw_input_contents(0);
}

/// A call that gives up long before the test's runner would.
struct Context : grpc::ClientContext {
  explicit Context(std::chrono::milliseconds patience = 60s) {
    set_deadline(std::chrono::system_clock::now() + patience);
  }

  [[nodiscard]] std::string error_code() const {
    const auto& trailers = GetServerTrailingMetadata();
    const auto found = trailers.find(error_code_key);
    return found == trailers.end() ? "" : std::string(found->second.begin(), found->second.end());
  }
};

/// One `ModelInfer`, under way in the background.
class Infer {
 public:
  Infer(Stub& stub, inference::ModelInferRequest request, std::chrono::milliseconds patience = 60s,
        grpc_compression_algorithm compression = GRPC_COMPRESS_NONE)
      : context(patience), request_(std::move(request)) {
    context.set_compression_algorithm(compression);
    const auto promise = std::make_shared<std::promise<grpc::Status>>();
    status_ = promise->get_future();
    stub.async()->ModelInfer(&context, &request_, &response,
                             [promise](const grpc::Status& end) { promise->set_value(end); });
  }
  ~Infer() {
    context.TryCancel();
    status_.wait();
  }

  [[nodiscard]] bool has_ended() const { return status_.wait_for(0s) == std::future_status::ready; }
  /// These wait for its end.
  [[nodiscard]] StatusCode code() const { return status_.get().error_code(); }
  [[nodiscard]] bool gives(float value, std::size_t length = 4) const {
    UNSCOPED_INFO(status_.get().error_message());
    return code() == StatusCode::OK && is_row_of(response, value, length);
  }
  [[nodiscard]] bool fails(StatusCode status, ErrorCode error, const std::string& words) const {
    UNSCOPED_INFO(code() << ": " << status_.get().error_message());
    return code() == status && context.error_code() == to_string(error) &&
           status_.get().error_message().find(words) != std::string::npos;
  }

  Context context;
  inference::ModelInferResponse response;

 private:
  inference::ModelInferRequest request_;
  std::shared_future<grpc::Status> status_;
};

inline grpc::ByteBuffer buffer_of(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

/// A call of any method with any bytes, which reads only when it is asked to.
class RawCall {
 public:
  RawCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method)
      : stream_(grpc::GenericStub(channel).PrepareCall(&context, method, &queue_)) {
    stream_->StartCall(this);
    step();
  }
  RawCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
          const std::string& request)
      : RawCall(channel, method) {
    stream_->WriteLast(buffer_of(request), {}, this);
    step();
  }

  /// Nothing at the end of the call.
  std::optional<std::string> read() {
    grpc::ByteBuffer buffer;
    grpc::Slice slice;
    stream_->Read(&buffer, this);
    if (!step() || !buffer.DumpToSingleSlice(&slice).ok()) {
      return std::nullopt;
    }
    return std::string(slice.begin(), slice.end());
  }
  StatusCode finish() {
    stream_->Finish(&status, this);
    step();
    return status.error_code();
  }

  Context context;
  grpc::Status status;

 private:
  bool step() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

inline const std::string infer_method = "/inference.GRPCInferenceService/ModelInfer";

/// Serves "twice", which doubles its input.
class Node {
 public:
  explicit Node(ServerOptions options = {})
      : repository(Repository::start({.device = {.backend = Backend::mock}}).value()) {
    write(file_, scaling_model(2).encoded());
    load("twice");
    options.grpc_port = 0;
    endpoints = std::make_shared<Endpoints>(repository, std::move(options));
    server = GrpcServer::start(endpoints).value();
    channel = connect();
    stub = std::make_unique<Stub>(channel);
  }
  ~Node() {
    server.reset();
    repository.shutdown({.drain = false});
  }

  void load(const std::string& name, const ModelOptions& options = {}) const {
    repository.load({.name = name, .file = file_, .settings = {.options = options}}).get().value();
  }
  /// Adds "held", which doubles too, but only once it has 16 rows.
  void load_held(std::size_t most_waiting = 1024) const {
    load("held", {.most_waiting = most_waiting, .batching = {.max_batch = 16, .max_delay = 600s}});
  }
  /// Fills the batch of "held".
  void release(std::int64_t length = 4) const {
    const std::int64_t rows = 16 - static_cast<std::int64_t>(held());
    const std::vector<float> zeros(static_cast<std::size_t>(rows * length));
    REQUIRE(repository.run({"held"}, {{"x", HostArray({rows, length}, zeros)}}).get());
  }
  [[nodiscard]] std::size_t held() const {
    return repository.status({"held"})->statistics.load.requests;
  }
  [[nodiscard]] bool comes_to_hold(std::size_t runs) const {
    return eventually([&] { return held() == runs; });
  }

  /// A connection of its own.
  [[nodiscard]] std::shared_ptr<grpc::Channel> connect(
      const std::shared_ptr<grpc::ChannelCredentials>& credentials =
          grpc::InsecureChannelCredentials(),
      grpc::ChannelArguments arguments = {}) const {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetMaxReceiveMessageSize(-1);
    const std::string port = std::to_string(server->port());
    const bool is_ipv6 = endpoints->options().host.find(':') != std::string::npos;
    return grpc::CreateCustomChannel((is_ipv6 ? "ipv6:[::1]:" : "ipv4:127.0.0.1:") + port,
                                     credentials, arguments);
  }
  /// One whose client takes only 64 KB of a call until it reads.
  [[nodiscard]] std::shared_ptr<grpc::Channel> connect_narrowly() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    return connect(grpc::InsecureChannelCredentials(), arguments);
  }

  Repository repository;
  std::shared_ptr<Endpoints> endpoints;
  std::unique_ptr<GrpcServer> server;
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Stub> stub;

 private:
  Folder folder_;
  std::string file_ = folder_.path() + "/model.onnx";
};

}  // namespace cuactor::test::grpc_node
