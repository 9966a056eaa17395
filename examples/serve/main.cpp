// An HTTP image classifier, with batching and isolation. See README.md in this folder.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cuactor/cuactor.hpp>

#include "common/open_device.hpp"
#include "files/folder.hpp"
#include "files/labels.hpp"
#include "lasting_network.hpp"
#include "listener.hpp"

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

void reply(httplib::Response& response, int status, const Json& body) {
  response.status = status;
  response.set_content(body.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n',
                       "application/json");
}

void refuse(httplib::Response& response, int status, const std::string& reason) {
  if (status == 503) {
    response.set_header("Retry-After", "1");
  }
  reply(response, status, {{"error", reason}});
}

class Service {
 public:
  Service(const Options& options, const classify::Model& model, const Device& gpu)
      : options_(options), model_(&model), gpu_(gpu), network_(gpu, model), batcher_(start()) {}

  void classify(const httplib::Request& request, httplib::Response& response,
                const httplib::ContentReader& reader) {
    // Counted before the body is read, since decoding takes more time and memory than the GPU does.
    const bool is_admitted = ++requests_ <= options_.max_requests;
    const std::shared_ptr<void> leaving(nullptr, [this](void* /*none*/) { --requests_; });
    if (request.is_multipart_form_data()) {
      return refuse(response, 400, "send the image itself as the body, not a form");
    }
    std::string bytes;
    const Body body = read_body(reader, is_admitted ? options_.max_bytes : 0, bytes);
    if (!is_admitted) {
      ++overloaded_;
      return refuse(response, 503, "the server is overloaded");
    }
    if (body == Body::too_large) {
      return refuse(response, 413, fmt::format("the body is over {} bytes", options_.max_bytes));
    }
    if (body == Body::broken) {
      return refuse(response, 400, "the body could not be read");
    }
    try {
      answer(response, model_->preprocessor.square(
                           classify::decode_image(bytes, "the image", options_.max_pixels)));
    } catch (const classify::TooManyPixels& error) {
      refuse(response, 413, error.what());
    } catch (const classify::InputError& error) {
      refuse(response, 400, error.what());
    }
  }

  void health(httplib::Response& response) const {
    const Health now = gpu_.health();
    Json batchers = Json::array();
    for (const UnreadyBatcher& batcher : now.unready_batchers) {
      batchers.push_back({{"name", batcher.name},
                          {"error", batcher.error ? Json(batcher.error->message) : Json()}});
    }
    reply(response, now.state == DeviceState::ready && !now.hook_error ? 200 : 503,
          {{"state", to_string(now.state)},
           {"generation", now.generation},
           {"worker_process", now.worker_process},
           {"unready_batchers", batchers}});
  }

  void metrics(httplib::Response& response) const {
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
    response.set_content(text, "text/plain; version=0.0.4");
  }

 private:
  /// The batcher calls the function for each batch size, and again after each restart.
  [[nodiscard]] Batcher<float> start() const {
    const auto side = static_cast<std::int64_t>(model_->preprocessor.size);
    return Batcher<float>::start(gpu_,
                                 {.input_shape = {3, side, side},
                                  .max_batch = options_.max_batch,
                                  .max_delay = std::chrono::milliseconds(options_.max_delay_ms),
                                  .queue = {.requests = options_.max_requests},
                                  .name = "classify"},
                                 [this](const Recorder& to, const Tensor<float>& images) {
                                   return network_->probabilities(to, images);
                                 })
        .value();
  }

  void answer(httplib::Response& response, const classify::Image& square) const {
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(options_.timeout_ms);
    const Result<std::vector<float>> shares =
        batcher_.send(model_->preprocessor.normalize(square), {.deadline = deadline}).get();
    if (!shares) {  // The deadline passed, or the worker died under the batch.
      return refuse(response, 503, shares.error().message);
    }
    if (std::ranges::any_of(*shares, [](float share) { return std::isnan(share); })) {
      return refuse(response, 500, "the model's values overflow f16");
    }
    Json best = Json::array();
    for (const std::size_t index : classify::best_of(*shares, 5)) {
      best.push_back({{"label", model_->labels[index]}, {"probability", (*shares)[index]}});
    }
    reply(response, 200, {{"labels", best}});
  }

  Options options_;
  const classify::Model* model_;
  Device gpu_;
  classify::LastingNetwork<Half> network_;
  Batcher<float> batcher_;
  std::atomic<std::size_t> requests_{0};
  std::atomic<std::uint64_t> overloaded_{0};
};

void run(const Options& options) {
  const auto model = classify::Model::read(classify::find_classifier(options.model));
  // The spare threads answer /healthz and /metrics, and turn requests away.
  Listener listener(options.host, options.port, options.max_requests + 16);
  Runtime runtime;
  const Device gpu = examples::open_device(
      runtime, options.backend,
      {.isolated = true, .isolation = {.standby = true}, .observing = {.metrics = true}});
  Service service(options, model, gpu);

  // httplib would read any other request's body into memory, whatever its size.
  listener.http.set_pre_routing_handler([&](const auto& request, auto& response) {
    const bool is_get = request.method == "GET" || request.method == "HEAD";
    if (request.method == "POST" && request.path == "/classify") {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    if (is_get && request.path == "/healthz") {
      service.health(response);
    } else if (is_get && request.path == "/metrics") {
      service.metrics(response);
    } else {
      refuse(response, 404, "there are POST /classify, GET /healthz and GET /metrics");
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  listener.http.Post("/classify", [&](const auto& request, auto& response, const auto& reader) {
    service.classify(request, response, reader);
  });
  listener.run();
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
