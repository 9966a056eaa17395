#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/common/line_starts.hpp>
#include <cuactor/kernels/common/stored_type.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/scan/scan.hpp>

namespace cuactor::detail {
namespace {

template <class Real>
void cumulative_sum_on_host_in(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const ScanLines lines = ScanLines::of(x, y, arguments.parameters<ScanParameters>());
  lines.starts.for_each([&](const OffsetCalculator<2>::Offsets& start) {
    visit_stored<Real>(y.dtype, y.data, [&]<class T>(T* sums) {
      Modular<Real> sum = 0;
      for (std::int64_t position = 0; position < lines.length; ++position) {
        const auto at = lines.at(start, position);
        const Modular<Real> before = sum;
        sum += static_cast<Modular<Real>>(convert<Real>(static_cast<const T*>(x.data)[at[0]]));
        store_wrapped(sums + at[1], static_cast<Real>(lines.exclusive ? before : sum));
      }
    });
  });
}

void cumulative_sum_on_host(const Arguments& arguments) {
  if (dtypes::floating.contains(arguments.tensors[0].dtype)) {
    cumulative_sum_on_host_in<double>(arguments);
  } else {
    cumulative_sum_on_host_in<std::int64_t>(arguments);
  }
}

}  // namespace

ScanLines ScanLines::of(const Layout& x, const Layout& y, const ScanParameters& given) {
  const LineStarts from(x, given.axis);
  const LineStarts to(y, given.axis);
  return {.starts = OffsetCalculator<2>({&from, &to}),
          .length = from.length,
          .x_step = from.step,
          .y_step = to.step,
          .exclusive = given.exclusive != 0,
          .reverse = given.reverse != 0};
}

const Kernel cumulative_sum_kernel{.mock = {.build = build_on_host<cumulative_sum_on_host>},
                                   .cuda = {.build = CUACTOR_IF_CUDA(build_cumulative_sum_on_cuda)},
                                   .name = "cumulative_sum"};

}  // namespace cuactor::detail
