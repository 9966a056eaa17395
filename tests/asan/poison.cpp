// What AddressSanitizer sees of the mock's pooled memory.

#include <cuactor/messages/custom/custom.hpp>

#include "support/streams.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __asan_address_is_poisoned(const volatile void* address);

namespace cuactor::test::poison_tests {
namespace {

struct Locate {
  static constexpr const char* name = "Locate";
  Tensor<float> x{};
  const float** address = nullptr;

  void describe(Description& description) const { description.reads("x", x); }
  void run_on_mock(MockLaunch& launch) const { *address = launch.input(x); }
};

TEST_CASE("The mock's memory may be touched only within a live buffer") {
  const TestDevice device;
  auto x = device.gpu.zeros<float>({100});
  const float* address = nullptr;
  REQUIRE(succeeds(device.gpu.send(Locate{x, &address})));
  CHECK(__asan_address_is_poisoned(address + 99) == 0);
  CHECK(__asan_address_is_poisoned(address + 100) == 1);

  x = {};
  CHECK(eventually([&] { return __asan_address_is_poisoned(address) == 1; }));
}

}  // namespace
}  // namespace cuactor::test::poison_tests
