// Callers with one sentence each, through cuactor-serve and gRPC, against a full batch in process.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/serving.hpp>

#include "callers.hpp"
#include "child.hpp"
#include "imported.hpp"
#include "pytorch.hpp"
#include "row.hpp"

namespace cuactor::bench {
namespace {

/// Starts the cuactor-serve beside this program, with one model in f16 and a free port on loopback.
Child start_server(const std::filesystem::path& folder, Backend backend) {
  const std::filesystem::path program = PyTorch::folder().parent_path() / "bin" / "cuactor-serve";
  return Child(program, {folder / "model.onnx", "--dtype=f16", "--http-port=off", "--grpc-port=0",
                         backend == Backend::mock ? "--backend=mock" : "--backend=cuda"});
}

/// Waits until the server has loaded its model.
std::string await_address(const Child& server) {
  constexpr std::string_view prefix = "listening on grpc://";
  std::string address;
  while (const std::optional<std::string> line = server.line().read()) {
    if (line->starts_with(prefix)) {
      address = line->substr(prefix.size());
    } else if (line->starts_with("ready")) {
      return address;
    }
  }
  throw std::runtime_error("cuactor-serve ended before it was ready");
}

struct RemoteCaller {
  std::vector<ModelInput> inputs;
  HostArray expected;
  std::vector<double> latencies{};
};

Samples served(const Device& gpu, const std::filesystem::path& folder) {
  using namespace std::chrono_literals;
  constexpr std::int64_t batch = 32;
  constexpr std::int64_t sentence_callers = 256;

  const Child server = start_server(folder, gpu.properties().backend);
  ImportedModel bare(gpu, folder, batch);
  const RemoteModel model =
      RemoteModel::connect({await_address(server)}, {folder.filename().string()}).get().value();

  const SavedSample sample(folder);
  std::vector<RemoteCaller> callers;
  callers.reserve(sentence_callers);
  for (std::int64_t caller = 0; caller < sentence_callers; ++caller) {
    const std::int64_t row = caller % batch;
    callers.push_back({sample.inputs(model.inputs(), row, 1), sample.rows("expected", row, 1)});
  }
  const auto call_once = [&](std::size_t index, const std::atomic<bool>& is_timed) {
    RemoteCaller& caller = callers[index];
    const Clock::time_point start = Clock::now();
    const ModelOutputs outputs = model.run(caller.inputs).get().value();
    if (is_timed) {
      caller.latencies.push_back(microseconds_since(start));
    }
    check_rows(outputs[0], caller.expected);
  };
  Samples samples = alternate(
      1, [&] { return batch * time_per_answer(callers.size(), 500ms, call_once); },
      [&] { return bare.time(20); }, 6);

  std::vector<double> latencies;
  for (const RemoteCaller& caller : callers) {
    latencies.insert(latencies.end(), caller.latencies.begin(), caller.latencies.end());
  }
  samples.details = {{"answers_per_second", 1e6 * batch / percentile(samples.ours, 50)},
                     {"latency_p50_us", percentile(latencies, 50)},
                     {"latency_p99_us", percentile(latencies, 99)},
                     {"error_percent", 100 * bare.check()}};
  return samples;
}

}  // namespace

std::vector<Row> serving_rows(const PyTorch& pytorch) {
  const std::string network = "bert_classifier";
  const auto measure = [=, &pytorch](const Device& gpu) {
    return served(gpu, pytorch.exported(network));
  };
  return {{.name = "serve_bert", .measure = measure, .target = 1.33, .exported = network}};
}

}  // namespace cuactor::bench
