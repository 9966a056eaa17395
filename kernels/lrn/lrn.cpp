#include <vector>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/lrn/lrn.hpp>
#include <cuactor/kernels/lrn/response.hpp>

namespace cuactor::detail {
namespace {

void run_pass(LrnPass pass, const Arguments& arguments, double* ratios) {
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const auto response = LocalResponse<T, double>::of(arguments, ratios);
    response.offset_calc.for_each([&](const auto& at) { response.template apply<1>(pass, at); });
  });
}

void lrn_forward_on_host(const Arguments& arguments) {
  run_pass(LrnPass::forward, arguments, nullptr);
}

void lrn_backward_on_host(const Arguments& arguments) {
  std::vector<double> ratios(static_cast<std::size_t>(arguments.tensors[0].count()));
  run_pass(LrnPass::ratios, arguments, ratios.data());
  run_pass(LrnPass::gradient, arguments, ratios.data());
}

}  // namespace

const Kernel lrn_forward_kernel{.mock = {.launch = launch_on_host<lrn_forward_on_host>},
                                .cuda = {.launch = CUACTOR_IF_CUDA(lrn_forward_on_cuda)},
                                .name = "lrn_forward"};
const Kernel lrn_backward_kernel{.mock = {.build = build_on_host<lrn_backward_on_host>},
                                 .cuda = {.build = CUACTOR_IF_CUDA(plan_lrn_backward_on_cuda)},
                                 .name = "lrn_backward"};

}  // namespace cuactor::detail
