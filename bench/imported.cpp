// Networks that PyTorch has exported to ONNX, against the same modules under `torch.compile`.

#include <string>
#include <utility>
#include <variant>

#include "imported.hpp"
#include "profile.hpp"
#include "pytorch.hpp"
#include "row.hpp"

namespace cuactor::bench {

ImportedModel::ImportedModel(const Device& gpu, const std::filesystem::path& folder,
                             std::int64_t batch)
    : gpu_(gpu),
      sample_(folder),
      model_(Model::load(gpu, folder / "model.onnx", {.dtype = DType::f16}).get().value()) {
  std::vector<InputShape> shapes;
  for (const TensorInfo& input : model_.inputs()) {
    const HostArray array = sample_.rows(input.name, 0, batch);
    inputs_.push_back({input.name, gpu.upload_bytes(array.dtype(), array.shape(),
                                                    {array.bytes().begin(), array.bytes().end()})});
    shapes.push_back({input.name, array.shape()});
  }
  output_ = model_.run_on_device(inputs_).get().value()[0];
  seconds_to_first_answer_ = microseconds_since(start_) / 1e6;
  model_.prepare(std::move(shapes)).get().value();
}

double ImportedModel::time(int calls) {
  std::vector<Future<DeviceOutputs>> runs;
  const auto start_run = [&] { runs.push_back(model_.run_on_device(inputs_)); };
  const auto await_runs = [&] {
    for (Future<DeviceOutputs>& run : std::exchange(runs, {})) {
      output_ = std::move(run).get().value()[0];
    }
  };
  return warm_pipelined(calls, start_run, await_runs)();
}

double ImportedModel::check() const {
  const HostArray actual(output_.dtype(), output_.shape(),
                         gpu_.download_bytes(output_).get().value());
  const std::int64_t batch = std::get<AnyTensor>(inputs_.front().value).shape()[0];
  return check_rows(actual, sample_.rows("expected", 0, batch));
}

std::vector<ModelStep> ImportedModel::profile() const {
  return model_.profile(inputs_).get().value();
}

std::vector<Row> imported_rows(const PyTorch& pytorch, const bool& wants_profile) {
  const auto row = [&](const std::string& network, std::int64_t batch, double target) {
    const std::string workload = network + "_b" + std::to_string(batch);
    const auto measure = [=, &pytorch, &wants_profile](const Device& gpu) {
      const int calls = batch == 1 ? 50 : 20;
      ImportedModel model(gpu, pytorch.exported(network), batch);
      Samples samples = alternate(
          1, [&] { return model.time(calls); }, [&] { return pytorch.time(workload, calls); });
      samples.details = {{"first_answer_seconds", model.seconds_to_first_answer()},
                         {"error_percent", 100 * model.check()}};
      if (wants_profile) {
        samples.remarks = summarize_profile(model.profile());
      }
      return samples;
    };
    return Row{.name = "onnx_" + workload,
               .measure = measure,
               .target = target,
               .workload = workload,
               .exported = network};
  };
  return {row("resnet50", 1, 0.8),  row("resnet50", 32, 0.8),  row("vit", 32, 0.9),
          row("bert", 1, 0.95),     row("bert", 32, 0.9),      row("minilm", 32, 0.9),
          row("mobilenet", 1, 0.9), row("mobilenet", 32, 0.9), row("convnext", 32, 0.9),
          row("whisper", 1, 0.9)};
}

}  // namespace cuactor::bench
