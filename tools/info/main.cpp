// Prints the versions and the devices, checks each device, and says what to do about what is wrong.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <caf/config.hpp>

#include <cuactor/actors/runtime.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/convolution.hpp>

#if CUACTOR_WITH_CUDA
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <cuactor/device/backends.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/device/cuda/nvrtc_library.hpp>
#endif

using namespace cuactor;

namespace {

constexpr const char* usage = R"(usage: cuactor-info [--require-gpu]

Prints the versions and the devices, and checks each device.

  --require-gpu  Fail if there is no usable GPU.

The exit status is 0 if every check passed, 1 if one failed, and 2 for a wrong argument.
)";

class Report {
 public:
  static void row(std::string_view name, std::string_view text) {
    fmt::print("  {:20}{}\n", name, text);
    static_cast<void>(std::fflush(stdout));  // A broken library may end the process.
  }

  void advise(std::string advice) {
    if (std::ranges::find(advice_, advice) == advice_.end()) {
      advice_.push_back(std::move(advice));
    }
  }

  /// `test` says what it found, or throws.
  bool check(std::string_view name, const std::function<std::string()>& test, const char* advice) {
    const auto found = detail::guarded([&]() -> Result<std::string> { return test(); });
    if (found) {
      row(name, "ok, " + *found);
    } else {
      row(name, "FAILED: " + found.error().message);
      advise(found.error().code == ErrorCode::out_of_memory
                 ? "Memory is short. nvidia-smi shows which processes hold a GPU's."
                 : advice);
      has_failed_ = true;
    }
    return found.has_value();
  }

  /// Gives the exit status.
  [[nodiscard]] int finish(bool has_gpu, bool needs_gpu) const {
    fmt::print("{}", advice_.empty() ? "" : "\nWhat to do\n");
    for (const std::string& advice : advice_) {
      fmt::print("  - {}\n", advice);
    }
    fmt::print("\n{}\n", has_failed_ ? "A check failed."
                         : has_gpu   ? "All checks passed."
                                     : "There is no usable GPU. The mock works.");
    return has_failed_ || (needs_gpu && !has_gpu) ? 1 : 0;
  }

 private:
  std::vector<std::string> advice_;
  bool has_failed_ = false;
};

#if CUACTOR_WITH_CUDA

using detail::cuda_version_text;

/// For cuDNN 9 and cuBLASLt.
std::string library_version(std::size_t version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void print_libraries(Report& report) {
  int runtime = CUDART_VERSION;
  cudaRuntimeGetVersion(&runtime);
  Report::row("CUDA runtime", fmt::format("{}, built with {}", cuda_version_text(runtime),
                                          cuda_version_text(CUDART_VERSION)));
  const std::size_t cudnn = cudnnGetVersion();
  Report::row("cuDNN", fmt::format("{}, built with {}", library_version(cudnn),
                                   library_version(CUDNN_VERSION)));
  if (cudnn / 100 < CUDNN_VERSION / 100) {
    report.advise(fmt::format(
        "The loaded cuDNN is older than the one that cuactor was built with. Install cuDNN {}.{} "
        "or later, or put its folder first in LD_LIBRARY_PATH.",
        CUDNN_MAJOR, CUDNN_MINOR));
  }
  Report::row("cuBLASLt", library_version(cublasLtGetVersion()));
  if (const Result<const detail::Nvrtc*> loaded = detail::Nvrtc::get()) {
    const detail::Nvrtc* nvrtc = *loaded;
    Report::row("NVRTC", fmt::format("{}.{}", nvrtc->major, nvrtc->minor));
  } else {
    Report::row("NVRTC", "none: " + loaded.error().message);
    report.advise(fmt::format(
        "Device::compile needs NVRTC. Install NVIDIA's package cuda-nvrtc-{}-{}, or add the folder "
        "of libnvrtc to LD_LIBRARY_PATH.",
        CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10));
  }
}

/// Gives the number of GPUs.
int print_cuda(Report& report) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  Report::row("driver", driver == 0
                            ? "none"
                            : fmt::format("{}{}for CUDA up to {}", release,
                                          release.empty() ? "" : ", ", cuda_version_text(driver)));
  print_libraries(report);
  Report::row("kernels", detail::built_in_fat_binary().describe());

  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    return count;
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (driver == 0) {
    report.advise(
        fmt::format("There is no NVIDIA driver. Install one for CUDA {} or later. In a container, "
                    "pass the GPUs "
                    "in, as `docker run --gpus all` does. Backend::mock needs none.",
                    CUDART_VERSION / 1000));
  } else if (status == cudaErrorInsufficientDriver) {
    report.advise(fmt::format(
        "The driver is too old. Install one for CUDA {} or later, or build cuactor with CUDA {}.",
        CUDART_VERSION / 1000, cuda_version_text(driver)));
  } else if (status == cudaErrorNoDevice && visible != nullptr) {
    report.advise(
        fmt::format("CUDA_VISIBLE_DEVICES is '{}', which leaves no GPU. Unset it, or name one that "
                    "`nvidia-smi -L` lists.",
                    visible));
  } else {
    report.advise(fmt::format(
        "The driver gives no GPU ({}). See whether nvidia-smi lists one, and whether this user may "
        "open /dev/nvidia*. After an update of the driver, restart the machine.",
        cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)));
  }
  return 0;
}

/// Says which of the build's kernels the GPU takes, before a slow start. False if it can take none.
bool check_kernels(Report& report, int ordinal) {
  return report.check(
      "kernels",
      [&] {
        const int card = detail::describe_gpus().value().at(ordinal).compute_capability;
        const detail::ImageChoice image = detail::choose_built_in_image(card).value();
        if (!image.slow_start_notice) {
          return image.architecture;
        }
        report.advise(fmt::format("Opening a GPU is slow: {}.", *image.slow_start_notice));
        return fmt::format("but the driver must compile PTX ({}), which can take minutes",
                           image.architecture);
      },
      "A GPU can load none of cuactor's kernels. Its row `kernels` above says what to do.");
}

#else

bool check_kernels(Report& /*report*/, int /*ordinal*/) {
  return true;
}

int print_cuda(Report& report) {
  for (const char* name : {"driver", "CUDA runtime", "cuDNN"}) {
    Report::row(name, "not used by this build");
  }
  report.advise(
      "This build has the mock alone. To use a GPU, install the CUDA toolkit 12 or 13 and cuDNN 9, "
      "and build cuactor with -DCUACTOR_WITH_CUDA=ON.");
  return 0;
}

#endif

template <class T>
T awaited(const Future<T>& future) {
  if (!future.wait_for(std::chrono::minutes(2))) {
    throw Exception({ErrorCode::device_error, "the device gave no answer in two minutes"});
  }
  return future.get().value();
}

void compare(const std::vector<float>& actual, const std::vector<float>& expected) {
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (const float error = std::abs(actual.at(index) - expected[index]);
        std::isnan(error) || error > 0.01F) {
      throw Exception(detail::failure(ErrorCode::device_error, "element {} is {}, but should be {}",
                                      index, actual[index], expected[index]));
    }
  }
}

/// Small integers, of both signs.
std::vector<float> pattern(int count, int period) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    const int value = (index % period) - (period / 2);
    values[index] = static_cast<float>(value);
  }
  return values;
}

std::string convolve(const Device& device) {
  constexpr int channels = 8;
  constexpr int in = 10;
  constexpr int out = in - 2;
  const std::vector<float> x = pattern(channels * in * in, 7);
  const std::vector<float> w = pattern(channels * channels * 9, 5);
  std::vector<float> y(std::size_t{channels} * out * out);
  for (int index = 0; index < channels * out * out; ++index) {
    for (int tap = 0; tap < channels * 9; ++tap) {
      const int row = (index / out % out) + (tap / 3 % 3);
      const int column = (index % out) + (tap % 3);
      y[index] +=
          x[(((tap / 9 * in) + row) * in) + column] * w[(index / (out * out) * channels * 9) + tap];
    }
  }
  const ConvForward<float> request{.x = device.upload<float>({1, channels, in, in}, x),
                                   .w = device.upload<float>({channels, channels, 3, 3}, w),
                                   .y = device.zeros<float>({1, channels, out, out})};
  const PlanInfo plan = awaited(device.prepare(request));
  device.send(request);
  compare(awaited(device.download(request.y)), y);
  return plan.route;
}

std::string compile(const Device& device) {
  const Module module = awaited(device.compile(
      {.source = "__global__ void square(float* y) { y[threadIdx.x] *= y[threadIdx.x]; }"}));
  const auto square = module.kernel<InOut<float>>("square").value();
  const Tensor<float> y = device.upload<float>({4}, {1, -2, 3, 4});
  device.send(square(LaunchConfig{.grid = {1}, .block = {4}}, y));
  compare(awaited(device.download(y)), {1, 4, 9, 16});
  return module.architecture();
}

std::string open(Runtime& runtime, const DeviceOptions& options, std::vector<Device>& opened) {
  const DeviceProperties& is = opened.emplace_back(runtime.open(options).value()).properties();
  return fmt::format("{}, {:.1f} GiB, compute capability {}.{}, {} multiprocessors", is.name,
                     static_cast<double>(is.memory_bytes) / (1U << 30U), is.compute_capability / 10,
                     is.compute_capability % 10, is.multiprocessors);
}

void check_device(Report& report, Backend backend, int ordinal) {
  const bool is_gpu = backend == Backend::cuda;
  const char* bug =
      "The mock needs nothing, so this is a bug in cuactor. Please report this output.";
  fmt::print("\n{}:{}\n", to_string(backend), ordinal);
  if (is_gpu && !check_kernels(report, ordinal)) {
    return;
  }
  Runtime runtime;
  std::vector<Device> opened;
  if (!report.check(
          "device", [&] { return open(runtime, {.backend = backend, .ordinal = ordinal}, opened); },
          is_gpu
              ? "A GPU does not open. See whether nvidia-smi shows it as busy or in an exclusive "
                "mode."
              : bug)) {
    return;
  }
  report.check(
      "convolution", [&] { return convolve(opened.front()); },
      is_gpu ? "A convolution fails. Install all of cuDNN 9 for this CUDA version, and see that "
               "LD_LIBRARY_PATH leads to no other, and that CUDA_FORCE_PTX_JIT is not set. "
               "CUACTOR_LOG=debug shows more."
             : bug);
  if (is_gpu) {
    report.check(
        "run-time compile", [&] { return compile(opened.front()); },
        "Device::compile fails. It needs libnvrtc and libnvrtc-builtins of this CUDA version. "
        "Built-in requests and embedded kernels work without them.");
  }
  report.check(
      "isolated worker",
      [&] {
        const Device isolated =
            runtime.open({.backend = backend, .ordinal = ordinal, .isolated = true}).value();
        convolve(isolated);
        return fmt::format("a convolution in process {}", isolated.health().worker_process);
      },
      "Isolated devices fail. They need the cuactor-worker of this very build: beside the program, "
      "in ../libexec/cuactor from there, or named by CUACTOR_WORKER. A GPU must also admit more "
      "than one process. Devices that are not isolated work without that.");
}

}  // namespace

int main(int argc, char** argv) {
  bool needs_gpu = false;
  for (const std::string_view argument : std::vector<std::string_view>(argv + 1, argv + argc)) {
    if (argument == "--help" || argument == "-h") {
      fmt::print("{}", usage);
      return 0;
    }
    if (argument != "--require-gpu") {
      fmt::print(stderr, "cuactor-info: unknown argument '{}'\n{}", argument, usage);
      return 2;
    }
    needs_gpu = true;
  }

  Report report;
  fmt::print("Versions\n");
  Report::row("cuactor", CUACTOR_VERSION);
  Report::row("CAF",
              fmt::format("{}.{}.{}", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION));
  const int gpus = print_cuda(report);
  check_device(report, Backend::mock, 0);
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    check_device(report, Backend::cuda, ordinal);
  }
  return report.finish(gpus > 0, needs_gpu);
}
