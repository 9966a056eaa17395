#include <cstdint>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/quantization/conversions.hpp>
#include <cuactor/kernels/quantization/dynamic_range.hpp>
#include <cuactor/kernels/quantization/quantization.hpp>

namespace cuactor::detail {
namespace {

template <template <class, int> class Job>
void run_conversion_on_host(const Arguments& arguments) {
  run_conversion<Job>(arguments,
                      [](std::int64_t count, const auto& job) { SingleThread::share(count, job); });
}

void dynamic_quantize_on_host(const Arguments& arguments) {
  const RangeScan range_scan(arguments);
  range_scan.finish(range_scan.scan(SingleThread{}, 0, arguments.tensors[0].count()));
  run_conversion_on_host<QuantizeJob>(arguments);
}

}  // namespace

const Kernel quantize_kernel{
    .mock = {.launch = launch_on_host<run_conversion_on_host<QuantizeJob>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(quantize_on_cuda)},
    .name = "quantize"};
const Kernel dequantize_kernel{
    .mock = {.launch = launch_on_host<run_conversion_on_host<DequantizeJob>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(dequantize_on_cuda)},
    .name = "dequantize"};
const Kernel dynamic_quantize_kernel{
    .mock = {.build = build_on_host<dynamic_quantize_on_host>},
    .cuda = {.build = CUACTOR_IF_CUDA(build_dynamic_quantize_on_cuda)},
    .name = "dynamic_quantize"};

}  // namespace cuactor::detail
