#pragma once

// Divides a request among the GPU's kernels. Nothing here needs CUDA, so a test runs it on the
// host.

#include <cstdint>
#include <optional>
#include <type_traits>

#include <cuactor/kernels/elementwise/general_job.hpp>
#include <cuactor/kernels/elementwise/plain_job.hpp>
#include <cuactor/kernels/elementwise/vector_job.hpp>

namespace cuactor::detail::elementwise {

/// Below this many elements, a second launch for the tail costs more than vectors save.
inline constexpr std::int64_t least_with_tail = 1024;

/// Launches the job of the problem's signature and cost, and says whether there is one.
template <class T, class Launch>
bool launch_vector_job(const Problem& problem, const VectorOperands& operands, std::int64_t vectors,
                       const Launch& launch) {
  const auto attempt = [&]<Signature signature, Cost cost>(RowsOf<signature, cost> /*rows*/) {
    const bool fits = problem.row->op.signature == signature && problem.row->cost == cost;
    if (fits) {
      const VectorJob<T, signature, cost> job{operands, problem.formula,
                                              static_cast<std::uint32_t>(vectors)};
      launch(job.count(), job);
    }
    return fits;
  };
  // f64 is rare in models, so only its arithmetic is worth the time to compile.
  if constexpr (std::is_same_v<T, double>) {
    return attempt(RowsOf<Signature::binary, Cost::light>{});
  } else if constexpr (!Floating<T>) {
    return attempt(RowsOf<Signature::unary, Cost::light>{}) ||
           attempt(RowsOf<Signature::binary, Cost::light>{}) ||
           attempt(RowsOf<Signature::compare, Cost::light>{}) ||
           attempt(RowsOf<Signature::where, Cost::light>{});
  } else {
    return attempt(RowsOf<Signature::unary, Cost::light>{}) ||
           attempt(RowsOf<Signature::unary, Cost::heavy>{}) ||
           attempt(RowsOf<Signature::binary, Cost::light>{}) ||
           attempt(RowsOf<Signature::binary, Cost::heavy>{}) ||
           attempt(RowsOf<Signature::compare, Cost::light>{}) ||
           attempt(RowsOf<Signature::predicate, Cost::light>{}) ||
           attempt(RowsOf<Signature::where, Cost::light>{}) ||
           attempt(RowsOf<Signature::gated, Cost::light>{}) ||
           attempt(RowsOf<Signature::gated, Cost::heavy>{});
  }
}

/// Gives the number of elements that it has taken, from the first on.
template <class T, class Launch>
std::int64_t launch_vectors(const Problem& problem, const Launch& launch) {
  const int width = vector_width(dtype_of<T>, problem.row->op.signature, problem.row->cost);
  const std::int64_t count = problem.y->count();
  if (count % width != 0 && count < least_with_tail) {
    return 0;
  }
  const std::optional<VectorOperands> operands = VectorOperands::of(problem, width);
  const std::int64_t vectors = count / width;
  return operands && launch_vector_job<T>(problem, *operands, vectors, launch) ? vectors * width
                                                                               : 0;
}

/// Calls `launch(count, job)` once or twice. That is to run `job(index)` for each index below
/// `count`, in any order.
template <class Launch>
void launch_jobs(const Arguments& arguments, const Launch& launch) {
  const std::vector<TensorView>& tensors = arguments.tensors;
  const std::int64_t count = tensors.back().count();
  if (const RowInfo& row = known_row(arguments.parameters<Op>()); is_plain(row, tensors)) {
    visit_floating(tensors[2].dtype, [&]<class T>() {
      launch(count / full_width<T>, PlainJob<T>{static_cast<const T*>(tensors[0].data),
                                                static_cast<const T*>(tensors[1].data),
                                                static_cast<T*>(tensors[2].data), key_of(row.op)});
    });
    return;
  }

  const Problem problem(arguments);
  std::int64_t done = 0;
  if (dtypes::floating.contains(problem.dtype)) {
    done = visit_floating(problem.dtype,
                          [&]<class T>() { return launch_vectors<T>(problem, launch); });
  } else if (problem.dtype == DType::i64) {
    done = launch_vectors<std::int64_t>(problem, launch);
  } else if (problem.dtype == DType::i32) {
    done = launch_vectors<std::int32_t>(problem, launch);
  } else if (problem.dtype == DType::boolean) {
    done = launch_vectors<Boolean>(problem, launch);
  }
  if (done < count) {
    visit_compute_type(problem.dtype, [&]<class Value>() {
      launch(count - done, GeneralJob<Value>(problem, done));
    });
  }
}

}  // namespace cuactor::detail::elementwise
