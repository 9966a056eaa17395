#include <cuactor/kernels/common/host_loop.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/resize/choose_job.hpp>
#include <cuactor/kernels/resize/resize.hpp>

namespace cuactor::detail {
namespace {

void resize_on_host(const Arguments& arguments) {
  run_resize(arguments, HostLoop{});
}

}  // namespace

const Kernel resize_kernel{.mock = {.launch = launch_on_host<resize_on_host>},
                           .cuda = {.launch = CUACTOR_IF_CUDA(resize_on_cuda)},
                           .name = "resize"};

}  // namespace cuactor::detail
