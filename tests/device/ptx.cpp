#include <string_view>

#include <cuactor/device/code/ptx.hpp>

#include "support/catch.hpp"

namespace cuactor::test::ptx_tests {
namespace {

TEST_CASE("A kernel is read alike from the PTX of old and new architectures", "[kernels]") {
  constexpr std::string_view for_sm_90 =
      ".visible .entry f(\n\t.param .u64 f_param_0,\n\t.param .align 8 .b8 f_param_1[24]\n)\n"
      ".maxntid 128, 1, 1\n";
  constexpr std::string_view for_sm_120 =
      ".visible .entry f(\n\t.param .u64 .ptr .align 1 f_param_0,\n"
      "\t.param .align 8 .b8 f_param_1[24]\n)\n.maxntid 128\n";
  for (const std::string_view ptx : {for_sm_90, for_sm_120}) {
    const detail::KernelDeclaration kernel = detail::declared_kernels(ptx).at(0);
    REQUIRE(kernel.parameters.size() == 2);
    CHECK((kernel.parameters[0].letter == 'u' && kernel.parameters[0].bytes == 8));
    CHECK((kernel.parameters[1].letter == 'b' && kernel.parameters[1].bytes == 24));
    CHECK(kernel.most_threads == 128);
  }
}

}  // namespace
}  // namespace cuactor::test::ptx_tests
