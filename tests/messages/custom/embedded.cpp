#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "messages/custom/samples.hpp"
#include "with_cubins.hpp"
#include "with_ptx_alone.hpp"
#include "with_specific_cubin.hpp"

namespace cuactor::test::embedded_tests {
namespace {

/// What `choose` takes from a module with these artifacts, or its error code.
std::string chosen(const std::vector<std::string_view>& architectures, int capability) {
  std::vector<detail::EmbeddedImage> images;
  images.reserve(architectures.size());
  for (const std::string_view architecture : architectures) {
    images.push_back({"m", architecture});
  }
  const Result<ArtifactChoice> choice = EmbeddedKernels(images).choose("m", capability);
  return choice ? choice->artifact.architecture : std::string(to_string(choice.error().code));
}

/// Checks that `report` is loaded for `architecture`, and that the code which runs says `number`.
void check_runs(const Device& gpu, const EmbeddedKernels& embedded, const std::string& architecture,
                std::int32_t number) {
  const Module module = gpu.load(embedded, "report").get().value();
  CHECK(module.architecture() == architecture);
  const auto report = module.kernel<Out<std::int32_t>>("report").value().with_twin(
      [number](const LaunchConfig& /*config*/, std::int32_t* out) { *out = number; });
  const auto out = gpu.zeros<std::int32_t>({1});
  gpu.send(report({}, out));
  CHECK(read(gpu, out) == std::vector{number});
}

TEST_CASE("The exact CUBIN comes first, then an earlier minor, then PTX", "[kernels]") {
  const std::vector<std::string_view> usual{"compute_75", "sm_86",  "sm_80", "sm_90",
                                            "compute_90", "sm_100", "sm_120"};
  CHECK(chosen(usual, 80) == "sm_80");
  CHECK(chosen(usual, 89) == "sm_86");
  CHECK(chosen(usual, 90) == "sm_90");
  CHECK(chosen(usual, 103) == "sm_100");
  CHECK(chosen(usual, 121) == "sm_120");
  CHECK(chosen(usual, 110) == "compute_90");
  CHECK(chosen(usual, 75) == "compute_75");
  CHECK(chosen(usual, 70) == "missing_artifact");
  CHECK(chosen({"sm_86"}, 80) == "missing_artifact");
  CHECK(chosen({"sm_", "sm_9x", "90", "sm_90aa"}, 90) == "missing_artifact");
}

TEST_CASE("Specific code runs on its architecture or family alone", "[kernels]") {
  CHECK(chosen({"sm_90", "sm_90a"}, 90) == "sm_90a");
  CHECK(chosen({"sm_90a", "compute_90a"}, 100) == "missing_artifact");
  CHECK(chosen({"sm_100a", "compute_80"}, 103) == "compute_80");
  CHECK(chosen({"sm_100a", "sm_100f", "sm_100"}, 103) == "sm_100f");
  CHECK(chosen({"compute_100f"}, 103) == "compute_100f");
  CHECK(chosen({"sm_100f", "compute_100f"}, 120) == "missing_artifact");
}

TEST_CASE("The manifest lists the artifacts, and a choice says why", "[kernels]") {
  const EmbeddedKernels embedded = with_cubins();
  CHECK(embedded.modules() == std::vector<std::string>{"report", "shapes"});
  std::string listed;
  for (const Artifact& artifact : embedded.manifest()) {
    listed += artifact.module + ':' + artifact.architecture + ' ';
    CHECK((artifact.bytes > 0) == static_cast<bool>(CUACTOR_WITH_CUDA));
  }
  CHECK(listed ==
        "report:sm_80 report:sm_90 report:compute_75 shapes:sm_80 shapes:sm_90 shapes:compute_75 ");
  CHECK(embedded.choose("report", 90)->reason ==
        "report has a CUBIN for sm_90, the device's own architecture");
  CHECK(embedded.choose("report", 86)->reason ==
        "report has no CUBIN for sm_86, and sm_80 is the nearest earlier one that runs there");
  CHECK(embedded.choose("report", 120)->reason ==
        "no CUBIN of report runs on sm_120, so the driver compiles its PTX for compute_75");
}

TEST_CASE("The device's own CUBIN is chosen, and runs", "[kernels][device][local-twin]") {
  const TestDevice device;
  const int capability = device.gpu.properties().compute_capability;
  if (capability / 10 == 8 || capability == 90) {
    const int number = capability / 10 * 10;
    check_runs(device.gpu, with_cubins(), "sm_" + std::to_string(number), number);
  } else {
    check_runs(device.gpu, with_cubins(), "compute_75", 75);
  }
  if (capability == 90) {
    check_runs(device.gpu, with_specific_cubin(), "sm_90a", -90);
  }
}

TEST_CASE("Without a CUBIN the PTX is chosen, and runs", "[kernels][device][local-twin]") {
  const TestDevice device;
  check_runs(device.gpu, with_ptx_alone(), "compute_75", 75);
}

TEST_CASE("The mock loads what a GPU of its compute capability would", "[kernels]") {
  Runtime runtime;
  const auto open = [&](int capability) {
    return runtime.open({.backend = Backend::mock, .mock_compute_capability = capability});
  };
  check_runs(open(89).value(), with_cubins(), "sm_80", 80);
  check_runs(open(120).value(), with_cubins(), "compute_75", 75);
  check_error(open(100)->load(with_specific_cubin()).get(), ErrorCode::missing_artifact,
              "report has nothing that runs on sm_100; it has: sm_90a, compute_90a");
  CHECK(open(86)->properties().shared_memory_per_block == 99 * 1024);
  check_error(open(9), ErrorCode::invalid_argument, "mock_compute_capability is 9");
}

TEST_CASE("All embedded modules load at once, and their kernels are checked",
          "[kernels][device][local-twin]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  check_error(gpu.load(with_cubins(), "absent").get(), ErrorCode::unknown_kernel,
              "there is no module absent; there are: report, shapes");
  const auto modules = gpu.load(with_cubins()).get().value();
  CHECK(modules.size() == 2);
  const Module& shapes = modules.at("shapes");
  const auto reverse = shapes.kernel<InOut<float>>("shapes::reverse<float>")
                           .value()
                           .with_twin([](const LaunchConfig& config, float* x) {
                             std::reverse(x, x + config.block.x);
                           });
  const auto x = gpu.upload<float>({3}, {1, 2, 3});
  gpu.send(reverse({.block = {3}}, x));
  CHECK(read(gpu, x) == Floats{3, 2, 1});

  if (CUACTOR_WITH_CUDA) {
    check_error(shapes.kernel<InOut<float>>("reverse"), ErrorCode::unknown_kernel);
    check_error(shapes.kernel<int>("shapes::reverse<float>"), ErrorCode::invalid_argument);
    check_error(gpu.send(reverse({.block = {128}}, x)).get(), ErrorCode::invalid_argument,
                "block has 128 threads, but the kernel allows 64");
    check_error(gpu.send(reverse({.shared_bytes = 1U << 20U}, x)).get(),
                ErrorCode::invalid_argument, "of which the kernel declares 256");
  }
}

}  // namespace
}  // namespace cuactor::test::embedded_tests
