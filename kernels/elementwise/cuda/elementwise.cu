#include <cstdint>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/elementwise/jobs.hpp>

namespace cuactor::detail::elementwise {

Result<void> launch_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  // The activations' own family has kernels that are tuned for them.
  if (arguments.parameters<Op>().signature == Signature::activation) {
    const ActivationParameters parameters{parameters_of(arguments).activation};
    return activation_forward_on_cuda(stream, {arguments.tensors, bytes_of(parameters)});
  }
  launch_jobs(arguments,
              [&](std::int64_t count, const auto& job) { for_each_on_cuda(stream, count, job); });
  return check_launch("the elementwise kernel");
}

}  // namespace cuactor::detail::elementwise
