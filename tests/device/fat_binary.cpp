// Which of the library's own kernels a card will load, and what its user is told.

#include <string>

#include <cuactor/device/code/fat_binary.hpp>
#include <cuactor/device/context.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::fat_binary_tests {
namespace {

using detail::FatBinary;
using detail::LoadTarget;

constexpr FatBinary package{"sm_75 sm_80 sm_90 compute_90 sm_100 sm_120", 12080};
constexpr FatBinary for_old_cards{"compute_75 sm_80 compute_80", 12080};

LoadTarget card(int compute_capability, int driver_version = 12080) {
  return {.compute_capability = compute_capability, .driver_version = driver_version};
}

void check_notice(const Result<detail::ImageChoice>& choice, const std::string& text) {
  const std::string notice = choice.value().slow_start_notice.value_or("none");
  CAPTURE(notice, text);
  CHECK(notice.find(text) != std::string::npos);
}

TEST_CASE("A card takes machine code of its major version, also with an older driver",
          "[fat_binary]") {
  const auto chosen = [](int compute_capability) {
    const auto choice = package.choose(card(compute_capability, 12000)).value();
    CHECK_FALSE(choice.slow_start_notice);
    return choice.architecture;
  };
  CHECK(chosen(75) == "sm_75");
  CHECK(chosen(89) == "sm_80");
  CHECK(chosen(90) == "sm_90");
  CHECK(chosen(103) == "sm_100");
  CHECK(chosen(121) == "sm_120");
}

TEST_CASE("A card without machine code takes the newest PTX that suits it, with a notice",
          "[fat_binary]") {
  CHECK(for_old_cards.choose(card(75)).value().architecture == "compute_75");
  const auto choice = for_old_cards.choose(card(120, 13000));
  CHECK(choice.value().architecture == "compute_80");
  check_notice(choice, "no machine code for this GPU (sm_120)");
  check_notice(choice, "-DCMAKE_CUDA_ARCHITECTURES=120");
}

TEST_CASE("PTX is refused where the driver is older than the toolkit", "[fat_binary]") {
  const auto choice = for_old_cards.choose(card(90, 12040));
  check_error(choice, ErrorCode::unsupported, "for CUDA 12.4, cannot compile PTX from CUDA 12.8");
  check_error(choice, ErrorCode::unsupported,
              "driver for CUDA 12.8 or later, or build cuactor with -DCMAKE_CUDA_ARCHITECTURES=90");
}

TEST_CASE("A card that the build has nothing for is told what it has", "[fat_binary]") {
  const FatBinary specific{"sm_86 sm_90a compute_90a", 12080};
  for (const int compute_capability : {80, 100}) {
    check_error(specific.choose(card(compute_capability)), ErrorCode::unsupported,
                "machine code for sm_86, sm_90a and PTX for compute_90a. To fix this, build");
  }
  check_error(package.choose(card(70)), ErrorCode::unsupported, "sm_75 (Turing) or newer");
  CHECK(FatBinary{"sm_90"}.describe() == "machine code for sm_90 and no PTX");
}

TEST_CASE("The driver's variables force PTX or rule it out", "[fat_binary]") {
  LoadTarget target = card(90);
  target.forces_ptx = true;
  check_notice(package.choose(target), "To avoid it, unset CUDA_FORCE_PTX_JIT");
  check_error(FatBinary{"sm_90"}.choose(target), ErrorCode::unsupported,
              "unset CUDA_FORCE_PTX_JIT");

  target = card(90);
  target.disables_ptx = true;
  CHECK(package.choose(target).value().architecture == "sm_90");
  check_error(for_old_cards.choose(target), ErrorCode::unsupported, "CUDA_DISABLE_PTX_JIT");
}

TEST_CASE("A build that does not know its architectures leaves the choice to the driver",
          "[fat_binary]") {
  CHECK_FALSE(FatBinary{}.choose(card(90)).value().slow_start_notice);
}

TEST_CASE("The mock never starts slowly", "[fat_binary]") {
  CHECK(detail::Context::open({.backend = Backend::mock},
                              [](const std::string& notice) { FAIL_CHECK(notice); }));
}

}  // namespace
}  // namespace cuactor::test::fat_binary_tests
