#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <vector>

#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/resource.h>

#include <cuactor/models.hpp>

#include "command.hpp"
#include "loader.hpp"
#include "report.hpp"
#include "signals.hpp"

namespace serve {
namespace {

using cuactor::Backend;
using cuactor::ErrorCode;
using cuactor::Repository;
using cuactor::ServerOptions;

/// For files, workers and listeners.
constexpr rlim_t spare_descriptors = 256;

/// Each connection takes a descriptor, and most systems start a program with only 1,024. If even
/// the hard limit is too low, fewer connections are admitted, so that they cannot keep a worker
/// from restarting.
void fit_descriptor_limit(ServerOptions& server) {
  const rlim_t protocols = server.http_port && server.grpc_port ? 2 : 1;
  const rlim_t wanted = protocols * server.limits.connections + spare_descriptors;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
    return;
  }
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur < wanted) {
    const rlim_t spare = std::min(spare_descriptors, limit.rlim_cur / 2);
    server.limits.connections =
        std::clamp<rlim_t>((limit.rlim_cur - spare) / protocols, 1, server.limits.connections);
    complain(
        fmt::format("warning: with {} open files (ulimit -n), each protocol takes only {} "
                    "connections",
                    limit.rlim_cur, server.limits.connections));
  }
}

void check_server(const ServerOptions& server) {
  const auto checked = cuactor::Server::check(server);
  if (!checked && checked.error().code == ErrorCode::permission_denied) {
    throw std::runtime_error(
        fmt::format("{} is not a loopback address, so other machines could reach it. Give "
                    "--tls-cert and --tls-key, or --allow-insecure.",
                    cuactor::printable_name(server.host)));
  }
  checked.value();
}

/// A folder may start empty if callers can load what is put there later.
std::vector<cuactor::StoredModel> find_models(const ServerOptions& server) {
  for (const std::filesystem::path& path : server.folders.paths) {
    if (!cuactor::ModelFolders{.paths = {path}}.scan().value().empty()) {
      continue;
    }
    const std::string problem =
        fmt::format("{0} has no model. Give an ONNX file, or a folder with files such as {1}",
                    path.string(), (path / "NAME" / "1" / "model.onnx").string());
    if (!server.allow_model_control) {
      throw std::runtime_error(problem);
    }
    complain("warning: " + problem);
  }
  return server.folders.scan().value();
}

/// For "auto", only the lack of a GPU leads to the mock: one that is there and fails is an error.
Repository start_repository(const Options& options) {
  auto log = std::make_shared<spdlog::logger>("cuactor",
                                              std::make_shared<spdlog::sinks::stderr_sink_mt>());
  log->set_level(spdlog::level::from_str(options.log_level));
  const auto start = [&](Backend backend) {
    cuactor::RepositoryOptions chosen{
        .device = options.device,
        .runtime = {.logger = log},
        .close_unused_device = options.server.folders.defaults.own_worker};
    chosen.device.backend = backend;
    return Repository::start(chosen);
  };
  auto repository = start(options.backend == "mock" ? Backend::mock : Backend::cuda);
  std::string reason;
  // The mock does not stand in for a GPU that was asked for by its number.
  if (!repository && options.backend == "auto" && options.device.ordinal == 0 &&
      repository.error().code == ErrorCode::no_device) {
    reason = ", since there is no GPU: " + repository.error().message;
    repository = start(Backend::mock);
  }
  if (!repository) {
    throw std::runtime_error("cannot open the device: " + repository.error().message);
  }
  const std::vector<cuactor::Device> devices = repository->devices();
  if (options.backend == "mock" || !reason.empty()) {
    say("backend: mock (on the CPU)" + reason);
  } else if (!devices.empty()) {
    say(fmt::format("backend: cuda ({})", devices.front().properties().name));
  }
  return *repository;
}

void reload(const cuactor::ModelFolders& folders, Loader& loader, Signals& signals) {
  const auto models = folders.scan();
  if (!models) {
    complain("cannot reload: " + models.error().message);
    return;
  }
  loader.begin(*models);
  const std::size_t failures = loader.finish(signals);
  if (!signals.asks_to_stop()) {
    say(failures == 0 ? "reloaded" : fmt::format("reloaded, but {} failed", failures));
  }
}

}  // namespace

void execute(Options options) {
  Signals signals;
  ServerOptions& serving = options.server;
  serving.folders.warn = [](const std::string& warning) { complain("warning: " + warning); };
  check_server(serving);
  const std::vector<cuactor::StoredModel> models = find_models(serving);
  fit_descriptor_limit(serving);

  const Repository repository = start_repository(options);
  Loader loader(repository, serving.folders);
  loader.begin(models);
  const cuactor::Server server = cuactor::Server::start(repository, serving).value();
  say_addresses(server, serving.tls.has_value());

  const std::size_t loaded = models.size() - loader.finish(signals);
  if (!signals.asks_to_stop()) {
    if (loaded == 0 && !serving.allow_model_control) {
      throw std::runtime_error("no model could be loaded");
    }
    say(fmt::format("ready with {} of {} model{}", loaded, models.size(),
                    models.size() == 1 ? "" : "s"));
  }
  while (!signals.asks_to_stop()) {
    if (signals.take_hangup()) {
      reload(serving.folders, loader, signals);
    } else {
      signals.wait_for(std::chrono::hours(1));
    }
  }

  say("stopping");
  server.shutdown(options.drain_timeout);
  // Nobody waits for what is left.
  repository.shutdown({.drain = false});
}

}  // namespace serve
