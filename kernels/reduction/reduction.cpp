#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/reduction/formula.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

template <class Real>
Real sweep_on_host(const ReduceSweep& sweep, Real pivot, const TensorView& x, std::int64_t start,
                   const OffsetCalculator<1>& terms) {
  Real total = sweep.identity<Real>();
  std::int64_t position = 0;
  terms.for_each([&](const OffsetCalculator<1>::Offsets& term) {
    Real value = 0;
    visit_stored<Real>(x.dtype, x.data, [&](const auto* elements) {
      value = convert<Real>(elements[start + term[0]]);
    });
    sweep.with_transform<Real>(
        [&](const auto& transform) { value = transform(value, pivot, position); });
    total = sweep(total, value);
    ++position;
  });
  return total;
}

template <class Real>
void reduce_on_host_in(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const ReducedAxes axes = ReducedAxes::of(arguments);
  const ReduceFormula formula = ReduceFormula::of(arguments, axes.terms.count());
  const ReduceOutput y{arguments.tensors[1].data, arguments.tensors[1].dtype,
                       arguments.parameters<ReduceParameters>().blend};
  axes.starts.for_each([&](const OffsetCalculator<2>::Offsets& at) {
    const Real first = sweep_on_host<Real>(formula.first, 1, x, at[0], axes.terms);
    const Real total =
        formula.needs_second_sweep(first)
            ? sweep_on_host(formula.second, formula.pivot(first), x, at[0], axes.terms)
            : first;
    if (formula.finish == ReduceFormula::Finish::index) {
      y.store(at[1], convert<std::int64_t>(total));
    } else {
      y.store(at[1], formula.value(first, total));
    }
  });
}

}  // namespace

void reduce_on_host(const Arguments& arguments) {
  if (dtypes::floating.contains(arguments.tensors[0].dtype)) {
    reduce_on_host_in<double>(arguments);
  } else {
    reduce_on_host_in<std::int64_t>(arguments);
  }
}

ReducedAxes ReducedAxes::of(const Arguments& arguments) {
  const auto given = arguments.parameters<ReduceParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  Layout summed;
  Layout kept;
  Layout results;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Layout& part = is_summed(given.axes, axis, x.rank()) ? summed : kept;
    if (&part == &kept) {
      results.strides.push_back(y.strides[given.keep_axes != 0 ? axis : kept.rank()]);
    }
    part.shape.push_back(x.shape[axis]);
    part.strides.push_back(x.strides[axis]);
  }
  results.shape = kept.shape;
  return {.starts = OffsetCalculator<2>({&kept, &results}),
          .terms = OffsetCalculator<1>({&summed})};
}

const Kernel reduce_kernel{.mock = {.build = build_on_host<reduce_on_host>},
                           .cuda = {.build = CUACTOR_IF_CUDA(build_reduce_on_cuda)},
                           .name = "reduce"};

}  // namespace cuactor::detail
