// What needs a compiler, which the mock has in a build with CUDA.

#include <cstdint>
#include <thread>

#include "messages/custom/samples.hpp"
#include "support/streams.hpp"

namespace cuactor::test::compiling_cuda_tests {
namespace {

constexpr ErrorCode invalid = ErrorCode::invalid_argument;

TEST_CASE("A compile error comes back with the compiler's log", "[kernels][device]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const KernelSource broken{.source = "__global__ void f() {\n  nonsense = 1;\n}", .name = "f.cu"};
  check_error(gpu.compile(broken).get(), ErrorCode::compile_error,
              "f.cu(2): error: identifier \"nonsense\" is undefined");
  check_error(gpu.compile(broken).get(), ErrorCode::compile_error, "Device::compile: f.cu: ");
  CHECK(gpu.statistics().compilations == 2);
  check_error(gpu.compile({.source = scale_source, .options = {"--nonsense"}}).get(),
              ErrorCode::compile_error, "--nonsense");
  check_error(gpu.compile({.source = scale_source, .instantiate = {"absent<int>"}}).get(),
              ErrorCode::compile_error, "absent");

  const Module warned =
      compiled(gpu, {.source = scale_source + "__global__ void g() { int idle; }"});
  CHECK(warned.log().find("\"idle\"") != std::string::npos);
  check_scales(gpu, warned);
}

TEST_CASE("A signature is checked against the kernel's parameters", "[kernels][device]") {
  const TestDevice device;
  const Module module = compiled(device.gpu, {.source = scale_source + R"(
    __global__ void copy(const float* from, float* to, long long count) {}
    __global__ void sized(unsigned long count) {})"});
  check_error(module.kernel<In<float>>("scale"), invalid,
              "Module::kernel: scale has 4 parameters, but the signature has 1");
  check_error(module.kernel<In<float>, Out<float>, double, int>("scale"), invalid,
              "parameter 3 of scale is a floating number of 4 bytes, but the signature has a "
              "floating number of 8 bytes");
  check_error(module.kernel<In<float>, Out<float>, int, float>("scale"), invalid, "parameter 3");
  check_error(module.kernel<In<float>, Out<float>, float, In<float>>("scale"), invalid,
              "parameter 4");

  CHECK(module.kernel<In<float>, Out<float>, std::int64_t>("copy").has_value());
  check_error(module.kernel<In<Half>, Out<float>, std::int64_t>("copy"), invalid,
              "parameter 1 of copy is float const*, but the signature has a tensor of f16");
  check_error(module.kernel<Out<float>, In<float>, std::int64_t>("copy"), invalid, "to overwrite");
  check_error(module.kernel<In<float>, std::int64_t, std::int64_t>("copy"), invalid, "parameter 2");
  check_error(module.kernel<In<float>, Out<float>, In<float>>("copy"), invalid, "parameter 3");
  check_error(module.kernel<In<float>, In<float>, std::int64_t>("copy"), invalid, "to read only");
  check_error(module.kernel<In<float>>("sized"), invalid, "parameter 1");
}

TEST_CASE("A signature gets the same answer on every architecture", "[kernels]") {
  struct Address {
    std::uint64_t value;
  };
  Runtime runtime;
  for (const int capability : {75, 90, 100, 120}) {
    CAPTURE(capability);
    const Device gpu =
        runtime.open({.backend = Backend::mock, .mock_compute_capability = capability}).value();
    const Result<Module> module = gpu.compile({.source = R"(
      extern "C" __global__ void plain(float*) {}
      __global__ void mangled(float*) {})"})
                                      .get();
    if (!module && capability >= 100) {
      continue;  // The toolkit is older than the architecture.
    }
    CHECK(module.value().kernel<Out<float>>("plain").has_value());
    CHECK(module->kernel<std::uint64_t>("plain").has_value());
    CHECK(module->kernel<Address>("plain").has_value());
    check_error(module->kernel<double>("plain"), invalid, "is a pointer or an integer of 8 bytes");
    check_error(module->kernel<int>("plain"), invalid, "is a pointer or an integer of 8 bytes");
    check_error(module->kernel<std::uint64_t>("mangled"), invalid, "is float*");
  }
}

TEST_CASE("Kernels are found by their C++ names", "[kernels][device]") {
  const TestDevice device;
  const Module module = compiled(device.gpu, {.source = R"(
    namespace a { __global__ void f(float*) {} __global__ void f(double*) {} }
    __global__ void g(char*) {}
    __global__ void g(float4*) {}
    template <class T, int n> __global__ void t(T*) {})",
                                              .instantiate = {"t<float, 2>"}});
  CHECK(module.kernel_names() == std::vector<std::string>{"a::f", "a::f", "g", "g", "t<float, 2>"});
  CHECK(module.kernel<Out<float>>("a::f").has_value());
  CHECK(module.kernel<Out<double>>("a::f").has_value());
  CHECK(module.kernel<Out<float>>("t<float,2>").has_value());
  check_error(module.kernel<Out<float>>("g"), invalid, "fits 2 overloads");
  CHECK(module.kernel<Out<float>>("_Z1gP6float4").has_value());
  check_error(module.kernel<Out<float>>("f"), ErrorCode::unknown_kernel,
              "kernel.cu has no kernel f; it has: a::f, ");
  check_error(module.kernel<Out<float>>("t<float, 3>"), ErrorCode::unknown_kernel, "instantiated");
}

TEST_CASE("A source can be compiled to PTX, for the driver to finish", "[kernels][device]") {
  const TestDevice device;
  const Module module =
      compiled(device.gpu, {.source = scale_source, .architecture = "compute_75"});
  CHECK(module.architecture() == "compute_75");
  check_scales(device.gpu, module);
}

TEST_CASE("The mock compiles for the GPU that it stands for", "[kernels]") {
  const auto compile_for = [](int capability) {
    Runtime runtime;
    const Device gpu =
        runtime.open({.backend = Backend::mock, .mock_compute_capability = capability}).value();
    return gpu
        .compile({.source = "#if __CUDA_ARCH__ < 800\n#error too old\n#endif\n" + scale_source})
        .get();
  };
  check_error(compile_for(75), ErrorCode::compile_error, "too old");
  CHECK(compile_for(86).value().architecture() == "sm_86");
  // Later architectures have other sections in their CUBINs, and other declarations in their PTX.
  for (const int capability : {100, 120}) {
    CHECK(compile_for(capability)->kernel<In<float>, Out<float>, float, int>("scale").has_value());
  }
  CHECK(compile_for(990).value().architecture().starts_with("compute_"));
}

TEST_CASE("Compiling holds up no stream, and ends when its device does", "[kernels][device]") {
  Streams s;
  const auto x = s.a.zeros<float>({4});
  const std::size_t count = (4 * std::thread::hardware_concurrency()) + 4;
  std::vector<Future<Module>> modules;
  while (modules.size() < count) {
    modules.push_back(s.gpu.compile({.source = "#include <cuda/std/complex>\n" + scale_source,
                                     .name = std::to_string(modules.size())}));
  }
  CHECK(succeeds(s.a.send(Fill<float>{x, 1})));
  s.runtime.shutdown({.drain = false});
  CHECK(s.gpu.statistics().compilations < count);
  std::size_t cancelled = 0;
  for (const Future<Module>& module : modules) {
    if (!module.get()) {
      check_error(module.get(), ErrorCode::shut_down);
      ++cancelled;
    }
  }
  CHECK(cancelled > 0);
}

}  // namespace
}  // namespace cuactor::test::compiling_cuda_tests
