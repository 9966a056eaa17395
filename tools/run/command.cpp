#include <algorithm>
#include <cstdio>
#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/models.hpp>

#include "bench.hpp"
#include "command.hpp"
#include "failure.hpp"
#include "inputs.hpp"
#include "outputs.hpp"
#include "progress.hpp"
#include "steps.hpp"

namespace run {
namespace {

using cuactor::Backend;
using cuactor::Model;
using cuactor::ModelOutputs;
using cuactor::TensorInfo;

/// For "auto", only the lack of a GPU leads to the mock: one that is there and fails is an error.
cuactor::Device open_backend(cuactor::Runtime& runtime, const std::string& backend) {
  const auto open = [&](Backend kind) {
    const Progress progress("opening the device");
    return runtime.open({.backend = kind});
  };
  auto device = open(backend == "mock" ? Backend::mock : Backend::cuda);
  if (!device && backend == "auto" && device.error().code == cuactor::ErrorCode::no_device) {
    fmt::print("backend: mock (on the CPU), since there is no GPU: {}\n", device.error().message);
    device = open(Backend::mock);
  } else if (device) {
    fmt::print("backend: {}\n", backend == "mock" ? "mock (on the CPU)"
                                                  : "cuda (" + device->properties().name + ")");
  }
  if (!device) {
    // Even with the code `unsupported`, this is not the model's fault.
    fail("cannot open the device: {}", device.error().message);
  }
  return *device;
}

void print_declarations(const char* title, const std::vector<TensorInfo>& tensors) {
  fmt::print("\n{}\n", title);
  for (const TensorInfo& tensor : tensors) {
    fmt::print("  {}\n", to_string(tensor));
  }
}

bool is_fixed(const TensorInfo& input) {
  const auto has_size = [](const cuactor::Axis& axis) { return axis.size.has_value(); };
  return input.axes && std::ranges::all_of(*input.axes, has_size);
}

void describe(const Model& model, const Options& options) {
  print_declarations("Inputs", model.inputs());
  print_declarations("Outputs", model.outputs());
  if (!options.steps && options.shapes.empty() && !std::ranges::all_of(model.inputs(), is_fixed)) {
    fmt::print("\nIt can run. Its steps depend on its shapes: see --shape and --steps.\n");
    return;
  }
  const std::vector<cuactor::InputShape> shapes = choose_shapes(model.inputs(), options, {});
  fmt::print("\nWith these shapes\n");
  for (const cuactor::InputShape& input : shapes) {
    fmt::print("  {}: {}\n", cuactor::printable_name(input.name), to_string(input.shape));
  }
  const auto steps = await("working out the steps", model.explain(shapes));
  print_operators(steps);
  if (options.steps) {
    print_steps(steps);
  }
  fmt::print("\nIt can run.\n");
}

void print_results(const ModelOutputs& outputs, const Options& options) {
  fmt::print("\nOutputs{}\n", options.output ? "" : ", which --output FOLDER saves");
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const cuactor::HostArray array = outputs[index];
    const bool is_widened = options.output && array.dtype() == cuactor::DType::bf16;
    fmt::print("  {}{}: {} {}{}\n", options.output ? output_name(index) + "  " : "",
               cuactor::printable_name(outputs.names()[index]), to_string(array.dtype()),
               to_string(array.shape()), is_widened ? ", saved as f32" : "");
  }
}

void flush_report() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail("cannot write to standard output");
  }
}

void run_model(const Model& model, const Options& options) {
  Inputs inputs = read_inputs(model.inputs(), options);
  if (options.bench) {
    add_random_inputs(model.inputs(), options, inputs);
  }
  check_complete(model.inputs(), inputs);
  if (options.output) {
    make_output_folder(*options.output);
  }
  const ModelOutputs outputs =
      options.bench ? time_runs(model, inputs) : await("running the model", model.run(inputs));
  if (options.bench || options.steps) {
    const auto steps = await("timing each step", model.profile(inputs));
    print_operators(steps);
    options.steps ? print_steps(steps) : print_slowest(steps);
  }
  print_results(outputs, options);
  // Saving comes last, so that no failure can follow it.
  flush_report();
  if (options.output) {
    save_outputs(*options.output, outputs);
  }
}

}  // namespace

void execute(const Options& options) {
  if (options.output) {
    remove_earlier_outputs(options);
  }
  cuactor::Runtime runtime;
  const cuactor::Device device = open_backend(runtime, options.backend);
  const Model model =
      await("loading the model", Model::load(device, options.model, options.model_options));
  check_names(model.inputs(), options);
  if (options.bench || options.output || !options.inputs.empty()) {
    run_model(model, options);
  } else {
    describe(model, options);
    flush_report();
  }
}

}  // namespace run
