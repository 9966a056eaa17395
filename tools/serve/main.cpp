// Serves ONNX models over HTTP and gRPC. docs/cuactor-serve.md is its manual.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <map>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "command.hpp"
#include "options.hpp"
#include "report.hpp"

namespace serve {
namespace {

constexpr int other_failure = 1;
constexpr int wrong_usage = 2;

std::string refuse_empty(const std::string& text) {
  return text.empty() ? "it is empty" : "";
}

CLI::Option* add_seconds(CLI::App& group, const std::string& name, std::chrono::milliseconds& time,
                         const std::string& help) {
  const auto set = [name, &time](double seconds) {
    if (std::isnan(seconds) || seconds < 0 || seconds > 86400) {
      throw CLI::ValidationError(name, "it must be from 0 to 86400 seconds");
    }
    time = std::chrono::milliseconds(std::llround(std::ceil(seconds * 1000)));
  };
  return group.add_option_function<double>(name, set, help)
      ->type_name("SECONDS")
      ->default_str(std::to_string(time.count() / 1000));
}

CLI::Option* add_size(CLI::App& group, const std::string& name, std::size_t& bytes,
                      const std::string& help) {
  // CLI11 would wrap a negative size around.
  const CLI::Validator unsigned_size(
      [](const std::string& text) { return text.find('-') == text.npos ? "" : "it is negative"; },
      "");
  return group.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(true).description(""))
      ->transform(unsigned_size)
      ->type_name("SIZE");
}

CLI::Option* add_port(CLI::App& group, const std::string& name, std::optional<int>& port) {
  const auto set = [name, &port](const std::string& text) {
    const bool is_number =
        !text.empty() && text.size() <= 5 && text.find_first_not_of("0123456789") == text.npos;
    if (text != "off" && (!is_number || std::stoi(text) > 65535)) {
      throw CLI::ValidationError(name, "it must be from 0 to 65535, or off");
    }
    port = is_number ? std::optional(std::stoi(text)) : std::nullopt;
  };
  return group.add_option_function<std::string>(name, set, "0 takes a free one, and off none")
      ->type_name("N")
      ->default_str(std::to_string(*port));
}

void add_model_options(CLI::App& app, Options& options) {
  static const std::map<std::string, cuactor::DType> dtypes{
      {"f32", cuactor::DType::f32}, {"f16", cuactor::DType::f16}, {"bf16", cuactor::DType::bf16}};
  cuactor::ModelFolders& folders = options.server.folders;
  app.add_option_function<std::vector<std::string>>(
         "PATH", [&](const auto& paths) { folders.paths.assign(paths.begin(), paths.end()); },
         "An ONNX file, or a folder laid out as NAME/VERSION/model.onnx")
      ->type_name("")
      ->check(refuse_empty)
      ->required();
  app.add_option("--backend", options.backend, "auto, the default, is the mock if there is no GPU")
      ->check(CLI::IsMember({"auto", "cuda", "mock"}));
  app.add_option("--gpu", options.device.ordinal, "Which GPU, as CUDA counts them")
      ->check(CLI::Range(0, 1023).description(""));
  app.add_option_function<std::string>(
         "--dtype", [&](const auto& name) { folders.defaults.options.dtype = dtypes.at(name); },
         "What a file's f32 is computed in; inputs and outputs keep their dtypes")
      ->check(CLI::IsMember(dtypes));
  app.add_flag("--own-workers", folders.defaults.own_worker,
               "Give each model a worker process of its own");
}

void add_network_options(CLI::App& app, cuactor::ServerOptions& server) {
  app.add_option("--host", server.host, "Any but loopback needs TLS or --allow-insecure")
      ->type_name("ADDRESS")
      ->capture_default_str();
  add_port(app, "--http-port", server.http_port);
  add_port(app, "--grpc-port", server.grpc_port);
  const auto add_tls = [&](const char* name, std::filesystem::path cuactor::TlsFiles::* file,
                           const char* help) {
    const auto set = [&server, file](const std::string& path) {
      (server.tls ? *server.tls : server.tls.emplace()).*file = path;
    };
    return app.add_option_function<std::string>(name, set, help)
        ->type_name("FILE")
        ->check(refuse_empty);
  };
  auto* certificate = add_tls("--tls-cert", &cuactor::TlsFiles::certificate,
                              "The server's certificate chain, as PEM");
  certificate->needs(add_tls("--tls-key", &cuactor::TlsFiles::key, "Its key")->needs(certificate));
  add_tls("--tls-client-ca", &cuactor::TlsFiles::authorities,
          "Admit only clients with a certificate from these authorities")
      ->needs(certificate);
  app.add_flag("--allow-insecure", server.allow_insecure, "Listen beyond loopback without TLS");
  app.add_flag("--allow-model-control", server.allow_model_control,
               "Let callers load the models at the paths, and unload them");
}

void add_limit_options(CLI::App& app, Options& options) {
  cuactor::ServerLimits& limits = options.server.limits;
  add_size(app, "--max-request-size", limits.request_bytes, "The largest request")
      ->default_str("64MiB");
  add_size(app, "--max-buffered-size", limits.buffered_bytes,
           "All requests and answers in flight, for each protocol")
      ->default_str("1GiB");
  app.add_option("--max-connections", limits.connections, "For each protocol")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->capture_default_str();
  app.add_option("--max-waiting", options.server.folders.defaults.options.most_waiting,
                 "The length of each model's queue")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->capture_default_str();
  add_seconds(app, "--idle-timeout", limits.idle, "How long a connection may be silent");
  add_seconds(app, "--hang-timeout", options.device.isolation.hang_limit,
              "A worker that is this long over one step is replaced");
  add_seconds(app, "--drain-timeout", options.drain_timeout,
              "How long requests have to finish after SIGTERM");
}

/// The server would refuse these too, but not by the names of the options.
void check_sizes(const cuactor::ServerLimits& limits) {
  if (limits.buffered_bytes < limits.request_bytes) {
    throw CLI::ValidationError(
        fmt::format("--max-request-size is {} bytes, so --max-buffered-size cannot be only {}",
                    limits.request_bytes, limits.buffered_bytes));
  }
}

void add_options(CLI::App& app, Options& options) {
  add_model_options(app, options);
  add_network_options(app, options.server);
  add_limit_options(app, options);
  app.add_option("--log-level", options.log_level, "Of the log on standard error")
      ->check(CLI::IsMember({"debug", "info", "warn", "error", "off"}))
      ->capture_default_str();
  app.set_version_flag("--version", "cuactor-serve " CUACTOR_VERSION);
  app.footer(
      "SIGTERM and SIGINT finish the requests under way. SIGHUP loads what has changed.\n"
      "Exit status: 0 after such a stop, 2 for wrong usage, 1 for any other failure.");
}

}  // namespace
}  // namespace serve

int main(int argc, char** argv) {
  serve::Options options;
  CLI::App app("Serves ONNX models over HTTP and gRPC, by the Open Inference Protocol.",
               "cuactor-serve");
  serve::add_options(app, options);
  try {
    app.parse(argc, argv);
    serve::check_sizes(options.server.limits);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : serve::wrong_usage;
  }

  try {
    serve::execute(options);
    return 0;
  } catch (const std::bad_alloc&) {
    serve::complain("there is not enough host memory");
  } catch (const std::exception& failure) {
    serve::complain(failure.what());
  }
  return serve::other_failure;
}
