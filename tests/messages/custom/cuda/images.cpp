#include <array>
#include <span>
#include <string>

#include <cuactor/device/code/compiler.hpp>

#include "messages/custom/samples.hpp"

namespace cuactor::test::images_cuda_tests {
namespace {

std::span<const unsigned char> bytes_of(const std::string& text) {
  return {reinterpret_cast<const unsigned char*>(text.data()), text.size()};
}

/// `scale` for the device under test, and a way to load a changed copy of it.
struct Images : TestDevice {
  [[nodiscard]] Result<Module> load(std::string_view architecture, const std::string& image) const {
    const std::array images{
        detail::EmbeddedImage{"m", architecture, bytes_of(image), bytes_of(good.ptx)}};
    return gpu.load(EmbeddedKernels(images), "m").get();
  }

  std::string real = "sm_" + std::to_string(gpu.properties().compute_capability);
  std::string ptx = "compute_" + std::to_string(gpu.properties().compute_capability);
  detail::Compiled good = detail::run_compiler({.source = scale_source, .architecture = real}, [] {
                            return false;
                          }).value();
};

TEST_CASE("A CUBIN that is cut short or garbage is a bad image", "[kernels][device]") {
  const Images s;
  const std::string& cubin = s.good.cubin;
  for (std::size_t size = 0; size < cubin.size(); size += 61) {
    check_error(s.load(s.real, cubin.substr(0, size)), ErrorCode::bad_image, "Device::load: m for");
  }
  check_error(s.load(s.real, s.good.ptx), ErrorCode::bad_image, "it is no CUBIN");
  for (const char filler : {'\0', '\xFF'}) {
    check_error(s.load(s.real, cubin.substr(0, 64) + std::string(cubin.size() - 64, filler)),
                ErrorCode::bad_image);
  }
  check_scales(s.gpu, s.load(s.real, cubin).value());
}

TEST_CASE("PTX that is cut short or garbage is a bad image", "[kernels][device]") {
  const Images s;
  const std::string& ptx = s.good.ptx;
  for (std::size_t size = 0; size < ptx.rfind('}'); size += 17) {
    check_error(s.load(s.ptx, ptx.substr(0, size)), ErrorCode::bad_image);
  }
  check_error(s.load(s.ptx, s.good.cubin), ErrorCode::bad_image, "it is no PTX");
  if (backend() == Backend::cuda) {
    std::string garbled = ptx;
    garbled.replace(garbled.rfind("ret;"), 3, "xyz");
    check_error(s.load(s.ptx, garbled), ErrorCode::bad_image, "cuModuleLoadDataEx");
  }
  check_scales(s.gpu, s.load(s.ptx, ptx).value());
}

}  // namespace
}  // namespace cuactor::test::images_cuda_tests
