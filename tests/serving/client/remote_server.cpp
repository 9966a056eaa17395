// The client against cuactor's own server.

#include <optional>

#include <cuactor/serving/server.hpp>

#include "serving/client/fake_node.hpp"
#include "serving/net/certificates.hpp"
#include "serving/test_models.hpp"
#include "support/folder.hpp"

namespace cuactor::test::remote_server_tests {

using namespace remote;
using namespace std::chrono_literals;

/// It serves "scale", whose version is its factor.
struct Node {
  explicit Node(const std::optional<TlsFiles>& tls = {}) {
    load(2);
    server = Server::start(repository, {.http_port = {}, .grpc_port = 0, .tls = tls}).value();
  }

  void load(std::int64_t version) const {
    const std::string file = folder.path() + "/" + std::to_string(version) + ".onnx";
    scaling_model(static_cast<float>(version)).save(file);
    repository.load({.name = "scale", .version = version, .file = file}).get().value();
  }

  [[nodiscard]] Future<RemoteModel> connect(const RemoteOptions& options = {},
                                            const ModelId& model = {"scale"}) const {
    return RemoteModel::connect({"127.0.0.1:" + std::to_string(*server->grpc_port())}, model,
                                options);
  }

  Folder folder;
  Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  std::optional<Server> server;
};

Future<ModelOutputs> run_on_ones(const Future<RemoteModel>& model, std::int64_t count = 1) {
  const std::vector<float> ones(static_cast<std::size_t>(count), 1);
  return model.get().value().run({{"x", HostArray({1, count}, ones)}});
}

TEST_CASE("A remote model runs on a server, by version, and with its errors", "[client]") {
  const Node node;
  node.load(3);
  const Future<RemoteModel> newest = node.connect();
  CHECK(to_string(newest.get().value().inputs().at(0)) == "x: f32 [?, ?]");
  CHECK(first_of(run_on_ones(newest)) == 3);
  CHECK(first_of(run_on_ones(newest, 1'100'000)) == 3);
  CHECK(first_of(run_on_ones(node.connect({}, {"scale", 2}))) == 2);

  require_failure(node.connect({}, {"scale", 4}), ErrorCode::not_found, "4");
  require_failure(newest.get().value().run({{"other", HostArray()}}), ErrorCode::invalid_argument,
                  "other");
}

TEST_CASE("A remote run says that its model was unloaded", "[client]") {
  const Node node;
  const Future<RemoteModel> model = node.connect({.patience = 1s});
  REQUIRE(first_of(run_on_ones(model)) == 2);
  node.repository.unload({"scale"}).get().value();
  require_failure(run_on_ones(model), ErrorCode::not_found, "scale");
}

TEST_CASE("A client refuses a node with a wrong certificate, or with none", "[client]") {
  const Authority ours;
  const Authority theirs;
  const TlsFiles trust{.authorities = ours.file()};

  const Node node(ours.server({"gpus.test"}));
  CHECK(first_of(run_on_ones(node.connect({.tls = trust, .server_name = "gpus.test"}))) == 2);
  require_failure(node.connect({.tls = trust}), ErrorCode::unavailable, "another name");
  require_failure(node.connect({.tls = TlsFiles{}, .server_name = "gpus.test"}),
                  ErrorCode::unavailable, "trusted authority");
  require_failure(Node(theirs.server()).connect({.tls = trust}), ErrorCode::unavailable,
                  "trusted authority");
  require_failure(Node().connect({.tls = trust}), ErrorCode::unavailable, "TLS");
  require_failure(node.connect({.tls = TlsFiles{.authorities = "absent.pem"}}),
                  ErrorCode::invalid_argument, "absent.pem");
}

TEST_CASE("A node refuses a client with a wrong certificate, or with none", "[client]") {
  const Authority ours;
  const Authority theirs;
  const auto trusting = [&](TlsFiles files) {
    files.authorities = ours.file();
    return files;
  };
  const Node node(trusting(ours.server()));
  CHECK(first_of(run_on_ones(node.connect({.tls = trusting(ours.client())}))) == 2);
  for (const TlsFiles& files : {theirs.client(), TlsFiles{}}) {
    require_failure(node.connect({.tls = trusting(files)}), ErrorCode::unavailable, "ours");
  }
  require_failure(node.connect(), ErrorCode::unavailable, "may want TLS");
}

}  // namespace cuactor::test::remote_server_tests
