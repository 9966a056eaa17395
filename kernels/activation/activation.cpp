#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/formulas.hpp>
#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/core/host.hpp>

namespace cuactor::detail {
namespace {

void activation_forward_on_host(const Arguments& arguments) {
  const auto given = arguments.parameters<ActivationParameters>();
  visit_floating_or_int8(arguments.tensors[0].dtype, [&]<class T>() {
    map_on_host<T>(arguments.tensors, Activate{given.activation}, given.blend);
  });
}

void activation_backward_on_host(const Arguments& arguments) {
  const auto given = arguments.parameters<ActivationParameters>();
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    map_on_host<T>(arguments.tensors, ActivationGradient{given.activation}, given.blend);
  });
}

}  // namespace

const Kernel activation_forward_kernel{
    .mock = {.launch = launch_on_host<activation_forward_on_host>},
    .cuda = {.launch = CUACTOR_IF_CUDA(activation_forward_on_cuda)},
    .name = "activation_forward"};
const Kernel activation_backward_kernel{
    .mock = {.launch = launch_on_host<activation_backward_on_host>},
    .cuda = {.launch = CUACTOR_IF_CUDA(activation_backward_on_cuda)},
    .name = "activation_backward"};

}  // namespace cuactor::detail
