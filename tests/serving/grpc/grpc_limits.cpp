#include <algorithm>
#include <array>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cuactor/base/descriptor.hpp>
#include <cuactor/serving/net/pem.hpp>

#include "grpc_node.hpp"
#include "serving/net/certificates.hpp"

namespace cuactor::test::grpc_limits_tests {
namespace {

using namespace grpc_node;
using detail::Descriptor;

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t floats_of_mebibyte = mebibyte / sizeof(float);

Descriptor silent_connection(const Node& node) {
  Descriptor socket =
      Descriptor::adopt(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket").value();
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(node.server->port()));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  REQUIRE(connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0);
  return socket;
}

/// Whether the server has more to say. It greets a connection that it takes with its settings.
bool hears_more(const Descriptor& socket) {
  pollfd event{socket.get(), POLLIN, 0};
  REQUIRE(poll(&event, 1, 60'000) == 1);
  std::array<char, 256> bytes{};
  return read(socket.get(), bytes.data(), bytes.size()) > 0;
}

bool answers(const std::shared_ptr<grpc::Channel>& channel) {
  Stub stub(channel);
  return Infer(stub, row_request("twice")).code() == StatusCode::OK;
}

TEST_CASE("a gRPC message that is too large is refused, also if it is small while compressed") {
  const Node node({.limits = {.request_bytes = mebibyte}});
  const auto large = row_request("twice", 0, floats_of_mebibyte);
  CHECK(
      Infer(*node.stub, large)
          .fails(StatusCode::RESOURCE_EXHAUSTED, ErrorCode::invalid_argument, "limit is 1048576"));
  CHECK(Infer(*node.stub, large, 60s, GRPC_COMPRESS_GZIP)
            .fails(StatusCode::RESOURCE_EXHAUSTED, ErrorCode::invalid_argument, "decompressed"));
  CHECK(RawCall(node.channel, "/inference.GRPCInferenceService/RepositoryModelLoad",
                bytes_field(2, std::string(70'000, 'a')))
            .finish() == StatusCode::RESOURCE_EXHAUSTED);

  Context context;
  const auto stream = node.stub->ModelStreamInfer(&context);
  REQUIRE((stream->Write(large) && stream->Write(row_request("twice"))));
  inference::ModelStreamInferResponse response;
  CHECK((stream->Read(&response) && response.error_message().ends_with("limit is 1048576")));
  CHECK((stream->Read(&response) && is_row_of(response.infer_response(), 2)));
  context.TryCancel();

  Context wordy;
  wordy.AddMetadata("words", std::string(20'000, 'a'));
  inference::ServerLiveResponse live;
  CHECK(!node.stub->ServerLive(&wordy, {}, &live).ok());
  CHECK(answers(node.connect()));
}

TEST_CASE("gRPC calls that a model's queue has no room for are refused at once") {
  const Node node;
  node.load_held(/*most_waiting=*/8);
  std::list<Infer> calls;
  for (int index = 0; index < 80; ++index) {
    calls.emplace_back(*node.stub, row_request("held"));
  }
  const auto ended = [&] { return std::ranges::count_if(calls, &Infer::has_ended); };
  REQUIRE(eventually([&] { return static_cast<std::size_t>(ended()) + node.held() == 80; }));
  CHECK(node.held() < 16);
  for (const Infer& call : calls) {
    CHECK((!call.has_ended() || call.fails(StatusCode::UNAVAILABLE, ErrorCode::overloaded, "")));
  }
}

TEST_CASE("gRPC requests in flight take at most half of buffered_bytes") {
  const Node node({.limits = {.request_bytes = 2 * mebibyte, .buffered_bytes = 5 * mebibyte}});
  node.load_held();
  const auto large = row_request("held", 1, floats_of_mebibyte);
  const Infer first(*node.stub, large);
  Infer second(*node.stub, large);
  REQUIRE(node.comes_to_hold(2));
  CHECK(Infer(*node.stub, large).fails(StatusCode::UNAVAILABLE, ErrorCode::overloaded, "no room"));
  CHECK(answers(node.channel));
  second.context.TryCancel();
  CHECK(eventually([&] {
    return Infer(*node.stub, row_request("twice", 1, floats_of_mebibyte)).code() == StatusCode::OK;
  }));
}

TEST_CASE("a gRPC answer that is not read counts against the limit until its call is cancelled") {
  const bool times_out = GENERATE(false, true);
  const Node node({.limits = {.request_bytes = 2 * mebibyte,
                              .buffered_bytes = 3 * mebibyte,
                              .idle = times_out ? 500ms : 100s}});
  const auto large = row_request("twice", 1, floats_of_mebibyte);
  RawCall deaf(node.connect_narrowly(), infer_method, large.SerializeAsString());
  REQUIRE(eventually([&] { return node.repository.status({"twice"})->succeeded.count == 1; }));
  const auto comes_to = [&](StatusCode code) {
    return eventually([&] { return Infer(*node.stub, large).code() == code; });
  };
  if (!times_out) {
    CHECK(comes_to(StatusCode::UNAVAILABLE));
    deaf.context.TryCancel();
  }
  CHECK(comes_to(StatusCode::OK));
}

TEST_CASE("a gRPC stream whose client does not read stops reading too") {
  const Node node({.limits = {.request_bytes = 2 * mebibyte, .buffered_bytes = 8 * mebibyte}});
  Stub stub(node.connect_narrowly());
  Context context;
  const auto stream = stub.ModelStreamInfer(&context);
  constexpr int count = 12;
  const std::jthread writing([&] {
    for (int index = 0; index < count; ++index) {
      stream->Write(row_request("twice", 1, floats_of_mebibyte));
    }
  });
  const auto answered = [&] { return node.repository.status({"twice"})->succeeded.count; };
  CHECK(eventually([&] { return answered() >= 1; }));
  CHECK(Infer(*node.stub, row_request("twice", 1, floats_of_mebibyte)).code() == StatusCode::OK);
  CHECK(answered() <= 2);
  inference::ModelStreamInferResponse response;
  for (int index = 0; index < count; ++index) {
    CHECK((stream->Read(&response) && is_row_of(response.infer_response(), 2, floats_of_mebibyte)));
  }
  context.TryCancel();
}

TEST_CASE("silent gRPC connections and calls are ended, but not a stream or a slow run") {
  const Node node({.limits = {.idle = 1s}});
  node.load_held();
  const Infer slow(*node.stub, row_request("held"));
  Context context;
  const auto stream = node.stub->ModelStreamInfer(&context);
  REQUIRE(node.comes_to_hold(1));

  const Descriptor socket = silent_connection(node);
  CHECK(RawCall(node.channel, infer_method).finish() == StatusCode::CANCELLED);
  while (hears_more(socket)) {
  }
  inference::ModelStreamInferResponse response;
  CHECK((stream->Write(row_request("twice")) && stream->Read(&response)));
  node.release();
  CHECK(slow.gives(2));
  context.TryCancel();
}

TEST_CASE("a thousand silent gRPC connections keep nobody out") {
  rlimit descriptors{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &descriptors) == 0);
  const Node node;
  std::vector<Descriptor> silent;
  while (silent.size() < std::min<std::size_t>(1000, descriptors.rlim_cur / 3)) {
    silent.push_back(silent_connection(node));
  }
  CHECK(answers(node.connect()));
  const auto start = std::chrono::steady_clock::now();
  node.server->shutdown(100s);
  CHECK(std::chrono::steady_clock::now() - start < 8s);
}

TEST_CASE("gRPC connections past the limit are closed, until another has ended") {
  const Node node({.limits = {.connections = 2}});
  REQUIRE(answers(node.channel));
  Descriptor second = silent_connection(node);
  CHECK(hears_more(second));
  CHECK(!hears_more(silent_connection(node)));
  CHECK(answers(node.channel));
  second = {};
  CHECK(eventually([&] { return answers(node.connect()); }));
}

TEST_CASE("a gRPC client may ping often while it waits") {
  const Node node;
  node.load_held();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  Stub stub(node.connect(grpc::InsecureChannelCredentials(), arguments));
  CHECK(Infer(stub, row_request("held"), 500ms).code() == StatusCode::DEADLINE_EXCEEDED);
}

TEST_CASE("a gRPC server says why it cannot listen") {
  const Node node;
  const auto refusal = [&](const ServerOptions& options) {
    const auto server = GrpcServer::start(std::make_shared<Endpoints>(node.repository, options));
    REQUIRE(!server);
    return server.error().message;
  };
  const int port = node.server->port();
  CHECK(refusal({.grpc_port = port}) == "gRPC: cannot listen on 127.0.0.1, port " +
                                            std::to_string(port) + ": Address already in use");
  CHECK(refusal({.grpc_port = 70000}).ends_with("a port is from 0 to 65535"));
  CHECK(refusal({.grpc_port = 0, .tls = TlsFiles{"missing.pem", "missing.key"}}).find("missing.") !=
        std::string::npos);
  CHECK(refusal({.grpc_port = 0, .tls = TlsFiles{}}).find("certificate") != std::string::npos);

  REQUIRE(answers(node.channel));
  node.server->shutdown(10s);
  CHECK(GrpcServer::start(
      std::make_shared<Endpoints>(node.repository, ServerOptions{.grpc_port = port})));
}

TEST_CASE("a gRPC server listens on a name, and on IPv6 where the machine has it") {
  const Node node({.host = "localhost"});
  CHECK(answers(node.channel));
  const ServerOptions options{.host = GENERATE("::1", "[::1]"), .grpc_port = 0};
  const auto probe = GrpcServer::start(std::make_shared<Endpoints>(node.repository, options));
  if (probe) {
    CHECK(answers(Node(options).channel));
  } else {
    CHECK(probe.error().message.find("ddress") != std::string::npos);
  }
}

TEST_CASE("gRPC with TLS refuses a wrong or missing certificate") {
  const Authority authority;
  const Authority stranger;
  const bool asks_for_certificate = GENERATE(false, true);
  TlsFiles tls = authority.server();
  tls.authorities = asks_for_certificate ? authority.file() : "";
  const Node node({.tls = tls});
  const auto answers_with = [&](TlsFiles files, const Authority& trusted) {
    files.authorities = trusted.file();
    const Pem pem = read_pem(files).value();
    return answers(node.connect(grpc::SslCredentials({pem.authorities, pem.key, pem.certificate})));
  };
  CHECK(!answers(node.channel));
  CHECK(!answers_with(authority.client(), stranger));
  CHECK(answers_with({}, authority) == !asks_for_certificate);
  CHECK(answers_with(stranger.client(), authority) == !asks_for_certificate);
  CHECK(answers_with(authority.client(), authority));
}

}  // namespace
}  // namespace cuactor::test::grpc_limits_tests
