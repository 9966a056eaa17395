#include <cstdio>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "report.hpp"

namespace serve {
namespace {

std::string list_of(const std::vector<cuactor::TensorInfo>& tensors) {
  std::string text;
  for (const cuactor::TensorInfo& tensor : tensors) {
    text += (text.empty() ? "" : ", ") + to_string(tensor);
  }
  return text;
}

}  // namespace

void say(std::string_view line) {
  std::fputs(fmt::format("{}\n", line).c_str(), stdout);
  std::fflush(stdout);
}

void complain(std::string_view line) {
  std::fputs(fmt::format("cuactor-serve: {}\n", line).c_str(), stderr);
}

void say_addresses(const cuactor::Server& server, bool has_tls) {
  const std::string& address = server.host();
  const std::string host = address.find(':') == std::string::npos ? address : "[" + address + "]";
  if (const auto port = server.http_port()) {
    say(fmt::format("listening on {}://{}:{}", has_tls ? "https" : "http", host, *port));
  }
  if (const auto port = server.grpc_port()) {
    say(fmt::format("listening on {}://{}:{}", has_tls ? "grpcs" : "grpc", host, *port));
  }
}

void say_model(const cuactor::Repository& repository, std::string_view name) {
  for (const cuactor::ModelStatus& model : repository.list(std::string(name))) {
    if (model.outputs.empty()) {
      continue;
    }
    const std::string batching =
        model.why_not_batched
            ? "does not batch: " + *model.why_not_batched
            : fmt::format("batches up to {} rows", model.settings.options.batching.max_batch);
    say(fmt::format("model {}, version {}: ({}) -> ({}); {}", model.name, model.version,
                    list_of(model.inputs), list_of(model.outputs), batching));
  }
}

}  // namespace serve
