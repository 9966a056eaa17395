#include <string>
#include <thread>
#include <vector>

#include "messages/custom/samples.hpp"

namespace cuactor::test::sources_tests {
namespace {

TEST_CASE("A source that the compiler would misread is refused", "[kernels][device]") {
  const TestDevice device;
  const auto refuses = [&](const KernelSource& source, std::string_view text) {
    check_error(device.gpu.compile(source).get(), ErrorCode::invalid_argument, text);
  };
  refuses({}, "Device::compile: kernel.cu: source is empty");
  refuses({.source = std::string("a\0b", 3)}, "zero byte at offset 1");
  refuses({.source = scale_source, .options = {"-arch=sm_80"}}, "the field architecture");
  refuses({.source = scale_source, .architecture = "hopper"}, "must be like sm_90");
  refuses({.source = scale_source, .architecture = "sm_990"}, "does not run on this");
}

TEST_CASE("A source may have a byte order mark and Windows line ends", "[kernels][device]") {
  const TestDevice device;
  const std::string source = "\xEF\xBB\xBF#include \"a.h\"\r\n" + scale_source + "\r\n";
  check_scales(device.gpu,
               compiled(device.gpu, {.source = source, .headers = {{"a.h", "\xEF\xBB\xBF\r\n"}}}));
}

TEST_CASE("Threads that ask for one source at once compile it once", "[kernels][device]") {
  const TestDevice device;
  std::vector<Future<Module>> modules(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(modules.size());
    for (Future<Module>& module : modules) {
      threads.emplace_back([&] { module = device.gpu.compile({.source = scale_source}); });
    }
  }
  for (const Future<Module>& module : modules) {
    check_scales(device.gpu, module.get().value());
  }
  CHECK(device.gpu.statistics().compilations == 1);
  CHECK(device.gpu.statistics().live_modules == 1);
}

TEST_CASE("The cache forgets the module least recently asked for", "[kernels][device]") {
  const TestDevice device({.module_cache_size = 2});
  const auto variant = [&](int number) {
    return compiled(device.gpu,
                    {.source = scale_source, .options = {"-DVARIANT=" + std::to_string(number)}});
  };
  variant(0);
  const Module evicted = variant(1);
  variant(0);
  variant(2);
  variant(0);
  CHECK(device.gpu.statistics().compilations == 3);
  variant(1);
  CHECK(device.gpu.statistics().compilations == 4);
  check_scales(device.gpu, evicted);
}

}  // namespace
}  // namespace cuactor::test::sources_tests
