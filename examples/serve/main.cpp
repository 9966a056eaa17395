// An HTTP image classifier, with batching and isolation. See README.md in this folder.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cuactor/cuactor.hpp>
#include <cuactor/serving.hpp>

#include "bounded_decoder.hpp"
#include "common/open_device.hpp"
#include "files/folder.hpp"
#include "files/labels.hpp"
#include "lasting_network.hpp"

namespace serve {
namespace {

using namespace cuactor;
using Json = nlohmann::ordered_json;

struct Options {
  std::string model = classify::default_model;
  std::string backend = "auto";
  std::string host = "127.0.0.1";
  int port = 8080;
  std::size_t max_batch = 32;
  int max_delay_ms = 2;
  std::size_t max_requests = 96;
  std::size_t max_bytes = std::size_t{16} << 20U;
  std::size_t max_pixels = 25'000'000;
  int timeout_ms = 30'000;
};

using SharedModel = std::shared_ptr<const classify::Model>;

http::Response json_response(int status, const Json& body) {
  return {status,
          {{"Content-Type", "application/json"}},
          body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

http::Response refusal(int status, const std::string& reason) {
  return json_response(status, {{"error", reason}});
}

/// Refuses what it can before the body is read.
std::optional<http::Response> admit(const http::Request& request) {
  if (request.method == "GET" && (request.path == "/healthz" || request.path == "/metrics")) {
    return std::nullopt;
  }
  if (request.method != "POST" || request.path != "/classify") {
    return refusal(404, "there are POST /classify, GET /healthz and GET /metrics");
  }
  if (request.header("Content-Type").value_or("").starts_with("multipart/form-data")) {
    return refusal(400, "send the image itself as the body, not a form");
  }
  return std::nullopt;
}

http::Response best_labels(const SharedModel& model, const Result<std::vector<float>>& shares) {
  if (!shares) {  // The deadline passed, the client left, or the worker died under the batch.
    return refusal(503, shares.error().message);
  }
  if (std::ranges::any_of(*shares, [](float share) { return std::isnan(share); })) {
    return refusal(500, "the model's values overflow f16");
  }
  Json best = Json::array();
  for (const std::size_t index : classify::best_of(*shares, 5)) {
    best.push_back({{"label", model->labels[index]}, {"probability", (*shares)[index]}});
  }
  return json_response(200, {{"labels", best}});
}

class Service {
 public:
  Service(const Options& options, const SharedModel& model, const Device& gpu)
      : options_(options),
        model_(model),
        gpu_(gpu),
        decoder_(options.max_pixels),
        network_(gpu, *model),
        batcher_(start()) {}

  http::Handlers handlers() {
    return {.admit = admit,
            .handle =
                [this](const http::Request& request, const http::Reply& reply) {
                  if (request.path == "/classify") {
                    classify(request, reply);
                  } else {
                    reply(request.path == "/healthz" ? health() : metrics());
                  }
                },
            .on_overload = [this] { ++overloaded_; }};
  }

 private:
  /// Returns once the image is decoded. No thread waits for the device.
  void classify(const http::Request& request, const http::Reply& reply) try {
    if (request.body.empty()) {  // This is the server's event thread, and the decoder may wait.
      reply(refusal(400, "the image is empty"));
      return;
    }
    const classify::Image square = decoder_.square(request.body, model_->preprocessor);
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(options_.timeout_ms);
    batcher_
        .send(model_->preprocessor.normalize(square),
              {.deadline = deadline, .stop = request.disconnected})
        .then([model = model_, reply](const auto& shares) { reply(best_labels(model, shares)); });
  } catch (const classify::TooManyPixels& error) {
    reply(refusal(413, error.what()));
  } catch (const classify::InputError& error) {
    reply(refusal(400, error.what()));
  }

  [[nodiscard]] http::Response health() const {
    const Health now = gpu_.health();
    Json batchers = Json::array();
    for (const UnreadyBatcher& batcher : now.unready_batchers) {
      batchers.push_back({{"name", batcher.name},
                          {"error", batcher.error ? Json(batcher.error->message) : Json()}});
    }
    return json_response(now.state == DeviceState::ready && !now.hook_error ? 200 : 503,
                         {{"state", to_string(now.state)},
                          {"generation", now.generation},
                          {"worker_process", now.worker_process},
                          {"unready_batchers", batchers}});
  }

  [[nodiscard]] http::Response metrics() const {
    std::string text = prometheus_text(gpu_);
    const auto add = [&](const char* name, const char* type, const char* help,
                         std::uint64_t value) {
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{0} {3}\n", name, help, type, value);
    };
    const BatcherStatistics counted = batcher_.statistics();
    add("serve_batches_total", "counter", "Batches sent to the device.", counted.batches);
    add("serve_images_total", "counter", "Images in those batches.", counted.inputs);
    add("serve_images_pending", "gauge", "Images in the batcher.", counted.load.requests);
    add("serve_overloaded_total", "counter", "Requests over --max-requests.", overloaded_);
    return {200, {{"Content-Type", "text/plain; version=0.0.4"}}, text};
  }

  /// The batcher calls the function for each batch size, and again after each restart.
  [[nodiscard]] Batcher<float> start() const {
    const auto side = static_cast<std::int64_t>(model_->preprocessor.size);
    return Batcher<float>::start(gpu_,
                                 {.input_shape = {3, side, side},
                                  .max_batch = options_.max_batch,
                                  .max_delay = std::chrono::milliseconds(options_.max_delay_ms),
                                  .name = "classify"},
                                 [this](const Recorder& to, const Tensor<float>& images) {
                                   return network_->probabilities(to, images);
                                 })
        .value();
  }

  Options options_;
  SharedModel model_;
  Device gpu_;
  BoundedDecoder decoder_;
  classify::LastingNetwork<Half> network_;
  Batcher<float> batcher_;
  std::atomic<std::uint64_t> overloaded_{0};
};

void run(const Options& options) {
  const SharedModel model = std::make_shared<classify::Model>(
      classify::Model::read(classify::find_classifier(options.model)));
  // Before any thread starts, since threads inherit which signals are blocked.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  Runtime runtime;
  const Device gpu = examples::open_device(
      runtime, options.backend,
      {.isolated = true, .isolation = {.standby = true}, .observing = {.metrics = true}});
  Service service(options, model, gpu);
  // Room for one body more, since a compressed one is held while it is inflated.
  const std::size_t body_bytes = (options.max_requests + 1) * options.max_bytes;
  const http::ServerOptions limits{
      .host = options.host,
      .port = options.port,
      .most_body_bytes = options.max_bytes,
      .most_buffered_bytes = std::max(body_bytes, std::size_t{64} << 20U),
      .most_requests = options.max_requests};
  const http::Server server = http::Server::start(limits, service.handlers()).value();
  const bool is_ipv6 = options.host.find(':') != std::string::npos && options.host[0] != '[';
  std::cout << "listening on http://" << (is_ipv6 ? '[' + options.host + ']' : options.host) << ':'
            << server.port() << '\n'
            << std::flush;

  int received = 0;
  sigwait(&signals, &received);
  server.shutdown(std::chrono::milliseconds(options.timeout_ms) + std::chrono::seconds(30));
}

}  // namespace
}  // namespace serve

int main(int argc, char** argv) try {
  serve::Options options;
  CLI::App app("Classifies the PNG or JPEG images that are posted to /classify.", "serve");
  app.option_defaults()->always_capture_default();
  const auto add = [&](const char* name, auto& value, const char* help, int least, int most) {
    app.add_option(name, value, help)->check(CLI::Range(least, most));
  };
  app.add_option("--model", options.model, "A name on the Hugging Face hub, or a folder");
  app.add_option("--backend", options.backend, "auto takes the mock where there is no GPU")
      ->check(CLI::IsMember({"auto", "cuda", "mock"}));
  app.add_option("--host", options.host, "The address to listen on");
  add("--port", options.port, "0 for any that is free", 0, 65535);
  add("--max-batch", options.max_batch, "The most images in a batch", 1, 1024);
  add("--max-delay-ms", options.max_delay_ms, "How long an image waits for others", 0, 60'000);
  add("--max-requests", options.max_requests, "More at once get 503", 1, 900);
  add("--max-bytes", options.max_bytes, "A larger body gets 413", 1, 1 << 30);
  add("--max-pixels", options.max_pixels, "A larger image gets 413", 1, 1 << 30);
  add("--timeout-ms", options.timeout_ms, "A longer wait for a batch gets 503", 1, 3'600'000);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : 2;
  }
  serve::run(options);
  std::cout << "stopped\n";
} catch (const std::exception& error) {
  std::cerr << "serve: " << error.what() << '\n';
  return EXIT_FAILURE;
}
