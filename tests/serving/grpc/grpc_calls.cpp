#include <future>
#include <list>
#include <string>

#include "grpc_node.hpp"

namespace cuactor::test::grpc_calls_tests {
namespace {

using namespace grpc_node;

const std::string check_method = "/grpc.health.v1.Health/Check";
const std::string watch_method = "/grpc.health.v1.Health/Watch";
const std::string serving = integer_field(1, 1);
const std::string not_serving = integer_field(1, 2);
const std::string service_unknown = integer_field(1, 3);

template <class Request, class Response>
Response ask(const Node& node,
             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
             const Request& request = {}, StatusCode expected = StatusCode::OK) {
  Context context;
  Response response;
  CHECK(((*node.stub).*method)(&context, request, &response).error_code() == expected);
  return response;
}

template <class Request>
Request about(const std::string& model) {
  Request request;
  request.set_name(model);
  return request;
}

TEST_CASE("gRPC callers each get their own answer, small or large, compressed or not") {
  const Node node;
  const auto compression = GENERATE(GRPC_COMPRESS_NONE, GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE);
  const auto length = [](int index) -> std::size_t { return index == 7 ? 1'200'000 : 100; };
  std::list<Infer> calls;
  for (int index = 0; index < 32; ++index) {
    auto request = row_request("twice", static_cast<float>(index), length(index));
    request.set_id(std::to_string(index));
    calls.emplace_back(*node.stub, request, 60s, compression);
  }
  int index = 0;
  for (const Infer& call : calls) {
    CHECK(call.gives(static_cast<float>(2 * index), length(index)));
    CHECK(call.response.id() == std::to_string(index++));
    CHECK(call.response.model_version() == "1");
  }
}

TEST_CASE("a gRPC answer comes with the header that says so, and an error without") {
  const Node node;
  const Infer answered(*node.stub, row_request("twice"));
  REQUIRE(answered.gives(2));
  CHECK(answered.context.GetServerInitialMetadata().contains(answer_header_key));
  const Infer refused(*node.stub, row_request("other"));
  REQUIRE(refused.code() == StatusCode::NOT_FOUND);
  CHECK(refused.context.GetServerInitialMetadata().empty());
}

TEST_CASE("gRPC answers each call about the server and its models") {
  using namespace inference;
  const Node node({.allow_model_control = true});
  CHECK(ask(node, &Stub::ServerLive).live());
  CHECK(ask(node, &Stub::ServerReady).ready());
  CHECK(ask(node, &Stub::ServerMetadata).name() == "cuactor");
  CHECK(ask(node, &Stub::ModelReady, about<ModelReadyRequest>("twice")).ready());
  CHECK(!ask(node, &Stub::ModelReady, about<ModelReadyRequest>("other")).ready());
  CHECK(ask(node, &Stub::ModelMetadata, about<ModelMetadataRequest>("twice")).inputs_size() == 1);
  CHECK(ask(node, &Stub::ModelConfig, about<ModelConfigRequest>("twice")).config().name() ==
        "twice");
  ask(node, &Stub::ModelConfig, about<ModelConfigRequest>("other"), StatusCode::NOT_FOUND);
  CHECK(ask(node, &Stub::ModelStatistics).model_stats_size() == 1);
  CHECK(ask(node, &Stub::RepositoryIndex).models_size() == 1);

  RepositoryModelLoadRequest load;
  load.set_model_name("other");
  ask(node, &Stub::RepositoryModelLoad, load, StatusCode::NOT_FOUND);
  RepositoryModelUnloadRequest unload;
  unload.set_model_name("twice");
  ask(node, &Stub::RepositoryModelUnload, unload);
  CHECK(node.repository.list().empty());
}

TEST_CASE("a failed gRPC call has the right status, the exact code and a message") {
  const Node node;
  CHECK(Infer(*node.stub, row_request("other"))
            .fails(StatusCode::NOT_FOUND, ErrorCode::not_found, "other"));
  auto request = row_request("twice");
  request.mutable_inputs(0)->set_name("z");
  CHECK(Infer(*node.stub, request)
            .fails(StatusCode::INVALID_ARGUMENT, ErrorCode::invalid_argument, "z"));
  // The model is looked up before the tensors are decoded.
  request.mutable_inputs(0)->set_datatype("BYTES");
  request.set_model_name("other");
  CHECK(Infer(*node.stub, request).code() == StatusCode::NOT_FOUND);

  const std::string metadata_method = "/inference.GRPCInferenceService/ModelMetadata";
  for (const std::string& method : {infer_method, metadata_method, check_method, watch_method}) {
    CHECK(RawCall(node.channel, method, "\x0a\x7f").finish() == StatusCode::INVALID_ARGUMENT);
  }
  CHECK(RawCall(node.channel, metadata_method, bytes_field(1, "\xff")).finish() ==
        StatusCode::INVALID_ARGUMENT);
  RawCall no_text(node.channel, infer_method, bytes_field(1, std::string(1000, '\xff')));
  CHECK(no_text.finish() == StatusCode::NOT_FOUND);
  CHECK(no_text.status.error_message().find("\\xff") != std::string::npos);
  RawCall unknown(node.channel, "/inference.GRPCInferenceService/TraceSetting", "");
  CHECK(unknown.finish() == StatusCode::UNIMPLEMENTED);
  CHECK(unknown.status.error_message().ends_with("TraceSetting"));
  CHECK(Infer(*node.stub, row_request("twice")).gives(2));
}

TEST_CASE("a run ends when its gRPC caller cancels, or its deadline or timeout passes") {
  const Node node;
  node.load_held();
  SECTION("cancelled") {
    Infer call(*node.stub, row_request("held"));
    REQUIRE(node.comes_to_hold(1));
    call.context.TryCancel();
  }
  SECTION("a stream is cancelled") {
    Context context;
    const auto stream = node.stub->ModelStreamInfer(&context);
    REQUIRE((stream->Write(row_request("held")) && stream->Write(row_request("held"))));
    REQUIRE(node.comes_to_hold(2));
    context.TryCancel();
  }
  SECTION("deadline") {
    CHECK(Infer(*node.stub, row_request("held"), 100ms).code() == StatusCode::DEADLINE_EXCEEDED);
  }
  SECTION("timeout") {
    auto request = row_request("held");
    (*request.mutable_parameters())["timeout"].set_int64_param(1000);
    CHECK(Infer(*node.stub, request)
              .fails(StatusCode::DEADLINE_EXCEEDED, ErrorCode::deadline_exceeded, ""));
  }
  CHECK(node.comes_to_hold(0));
  CHECK(node.repository.status({"held"})->succeeded.count == 0);
}

TEST_CASE(
    "a gRPC stream answers in order, goes on after an error, and ends after its last answer") {
  const Node node;
  node.load_held();
  Context context;
  const auto stream = node.stub->ModelStreamInfer(&context);
  constexpr int count = 300;
  for (int index = 0; index < count; ++index) {
    auto request = row_request(index == 0       ? "held"
                               : index % 7 == 0 ? "other"
                                                : "twice",
                               static_cast<float>(index));
    request.set_id(std::to_string(index));
    REQUIRE(stream->Write(request));
  }
  REQUIRE(stream->WritesDone());
  // While the first has no answer, the server takes 128, of which 18 are for no model.
  const auto answered = [&] { return node.repository.status({"twice"})->succeeded.count; };
  REQUIRE(eventually([&] { return answered() >= 109; }));
  CHECK(Infer(*node.stub, row_request("twice")).gives(2));
  CHECK(eventually([&] { return answered() == 110; }));
  node.release();

  inference::ModelStreamInferResponse response;
  for (int index = 0; index < count; ++index) {
    REQUIRE(stream->Read(&response));
    CHECK(response.infer_response().id() == std::to_string(index));
    if (index > 0 && index % 7 == 0) {
      CHECK(response.error_message().find("other") != std::string::npos);
    } else {
      CHECK(is_row_of(response.infer_response(), static_cast<float>(2 * index)));
    }
  }
  CHECK(!stream->Read(&response));
  CHECK(stream->Finish().ok());
}

TEST_CASE("gRPC's health service follows the server and each model") {
  const Node node;
  const auto check = [&](const std::string& name) {
    return RawCall(node.channel, check_method, bytes_field(1, name)).read();
  };
  CHECK(check("") == serving);
  CHECK(check("twice") == serving);
  CHECK(RawCall(node.channel, check_method, bytes_field(1, "late")).finish() ==
        StatusCode::NOT_FOUND);

  RawCall model(node.channel, watch_method, bytes_field(1, "late"));
  CHECK(model.read() == service_unknown);
  node.load("late");
  const std::optional<std::string> next = model.read();
  CHECK((next == not_serving ? model.read() : next) == serving);
  REQUIRE(node.repository.unload({"late"}).get());
  CHECK(model.read() == not_serving);
  CHECK(check("late") == not_serving);

  RawCall server(node.channel, watch_method, "");
  CHECK(server.read() == serving);
  node.endpoints->begin_draining();
  CHECK(server.read() == not_serving);
  CHECK(check("twice") == not_serving);
}

TEST_CASE("a gRPC shutdown answers what it has taken, and waits for no idle stream") {
  const Node node;
  node.load_held();
  RawCall watch(node.channel, watch_method, "");
  REQUIRE(watch.read() == serving);
  RawCall idle(node.channel, "/inference.GRPCInferenceService/ModelStreamInfer");
  Context context;
  const auto stream = node.stub->ModelStreamInfer(&context);
  REQUIRE(stream->Write(row_request("held", 1)));
  const Infer call(*node.stub, row_request("held", 2));
  REQUIRE(node.comes_to_hold(2));

  auto shutdown = std::async(std::launch::async, [&] { node.server->shutdown(100s); });
  CHECK(watch.read() == not_serving);
  CHECK(watch.finish() == StatusCode::UNAVAILABLE);
  CHECK(idle.finish() == StatusCode::UNAVAILABLE);
  Stub late(node.connect());
  CHECK(Infer(late, row_request("twice")).code() == StatusCode::UNAVAILABLE);
  CHECK(shutdown.wait_for(0s) == std::future_status::timeout);

  node.release();
  CHECK(call.gives(4));
  inference::ModelStreamInferResponse response;
  CHECK((stream->Read(&response) && is_row_of(response.infer_response(), 2)));
  CHECK(stream->Finish().error_code() == StatusCode::UNAVAILABLE);
  CHECK(shutdown.wait_for(15s) == std::future_status::ready);
}

TEST_CASE("after its timeout, a gRPC shutdown cancels the rest") {
  Node node;
  node.load_held();
  const Infer call(*node.stub, row_request("held"));
  RawCall silent(node.channel, infer_method);
  REQUIRE(node.comes_to_hold(1));
  node.server->shutdown(10ms);
  node.server->shutdown(10ms);
  node.server.reset();
  CHECK(call.code() != StatusCode::OK);
  CHECK(silent.finish() != StatusCode::OK);
  CHECK(node.comes_to_hold(0));
}

TEST_CASE("work that cannot be cancelled may end after its gRPC server is gone") {
  Folder folder;
  write(folder.path() + "/slow.onnx", scaling_model(3).encoded());
  Node node({.folders = {.paths = {folder.path() + "/slow.onnx"}}, .allow_model_control = true});
  // Loads of one name take turns, so the caller's waits for this one.
  detail::Promise<Model> gate(nullptr);
  const Future<Model> opened = detail::Futures::of(gate);
  const Future<void> first = node.repository.load(
      {.name = "slow", .load = [opened](auto&&...) { return Future(opened); }});
  inference::RepositoryModelLoadRequest request;
  request.set_model_name("slow");
  RawCall load(node.channel, "/inference.GRPCInferenceService/RepositoryModelLoad",
               request.SerializeAsString());
  CHECK(Infer(*node.stub, row_request("twice")).gives(2));
  node.server.reset();
  CHECK(load.finish() != StatusCode::OK);
  gate.settle(Error{ErrorCode::unsupported, "it gives way"});
  CHECK(!first.get());
  CHECK(eventually([&] { return node.endpoints->is_ready("slow", ""); }));
}

}  // namespace
}  // namespace cuactor::test::grpc_calls_tests
