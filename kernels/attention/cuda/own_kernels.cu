#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/attention/cuda/backward.cuh>
#include <cuactor/kernels/attention/cuda/forward.cuh>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/attention/cuda/softmax.cuh>
#include <cuactor/kernels/attention/mask_as_bias.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail::attention {
namespace {

__global__ void make_safe(const __grid_constant__ Problem p, SafeInputs safe) {
  follow_earlier_kernels();
  if (safe.query_lengths != nullptr) {
    for (std::int64_t batch = grid_index(); batch < p.batches; batch += grid_step()) {
      const Band band = p.band(batch);
      const bool usable = band.has_no_empty_row();
      safe.query_lengths[batch] = usable ? static_cast<std::int32_t>(band.queries) : 1;
      safe.key_lengths[batch] = usable ? static_cast<std::int32_t>(band.keys) : 1;
    }
  }
  if (safe.log_sum_exp != nullptr) {
    constexpr float beyond_any_score = 1e30F;
    for (std::int64_t index = grid_index(); index < p.rows(); index += grid_step()) {
      const Query query = p.query(index);
      const auto saved =
          p.log_sum_exp.get<float>(p.log_sum_exp.at(query.batch, query.head, query.position));
      const bool empty = query.position >= p.band(query.batch).queries || saved == hidden<float>;
      safe.log_sum_exp[index] = empty ? beyond_any_score : saved;
    }
  }
}

template <class... Values>
void launch(void (*kernel)(Problem, Values...), std::int64_t jobs, DeviceStream& stream,
            const Problem& problem, Values... values) {
  if (jobs > 0) {
    const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(jobs, 1 << 20));
    launch_kernel(stream, kernel, {blocks}, problem, values...);
  }
}

template <class Real>
void enqueue(DeviceStream& stream, const Problem& p) {
  if (p.backward) {
    launch(query_gradients<Real>, jobs_in<Real>(p.dq), stream, p, Doubts{});
    launch(key_gradients<Real>, jobs_in<Real>(p.dk), stream, p, Doubts{});
  } else {
    launch(attend<Real>, jobs_in<Real>(p.y), stream, p, KeyShares{1, p.y, p.log_sum_exp}, Doubts{});
  }
}

template <class Real>
void enqueue(DeviceStream& stream, const Problem& p, const KeyShares& shares) {
  launch(attend<Real>, jobs_in<Real>(p.y) * shares.count, stream, p, shares, Doubts{});
}

}  // namespace

std::int64_t key_shares_for(const Problem& problem) {
  constexpr std::int64_t blocks_to_fill_a_gpu = 256;
  constexpr std::int64_t least_keys_each = 128;
  const std::int64_t jobs =
      problem.q.dtype == DType::f64 ? jobs_in<double>(problem.y) : jobs_in<float>(problem.y);
  if (problem.backward || jobs == 0) {
    return 1;
  }
  return std::max<std::int64_t>(
      1, std::min(blocks_to_fill_a_gpu / jobs, problem.keys / least_keys_each));
}

Result<void> enqueue_in_shares(DeviceStream& stream, const Problem& problem,
                               const KeyShares& shares) {
  problem.q.dtype == DType::f64 ? enqueue<double>(stream, problem, shares)
                                : enqueue<float>(stream, problem, shares);
  return enqueue_merge(stream, problem, shares);
}

Result<void> enqueue_merge(DeviceStream& stream, const Problem& problem, const KeyShares& shares) {
  const std::int64_t items = problem.rows() * (problem.y.columns() + 1);
  launch_kernel(stream, problem.q.dtype == DType::f64 ? merge_shares<double> : merge_shares<float>,
                {.blocks = static_cast<unsigned>(divide_up(items, block_threads)), .early = true},
                problem, shares);
  return check_launch("attention's kernels");
}

Result<void> enqueue_own_kernels(DeviceStream& stream, const Problem& problem) {
  problem.q.dtype == DType::f64 ? enqueue<double>(stream, problem)
                                : enqueue<float>(stream, problem);
  return enqueue_bias_gradients(stream, problem);
}

Result<void> enqueue_bias_gradients(DeviceStream& stream, const Problem& problem) {
  if (problem.dbias.data != nullptr && problem.q.dtype == DType::f64) {
    launch(bias_gradients<double>, bias_jobs<double>(problem), stream, problem);
  } else if (problem.dbias.data != nullptr) {
    launch(bias_gradients<float>, bias_jobs<float>(problem), stream, problem);
  }
  return check_launch("attention's kernels");
}

std::size_t repair_bytes(const Problem& problem) {
  return jobs_in<float>(problem.q) + (problem.backward ? jobs_in<float>(problem.k) : 0);
}

Result<void> enqueue_repairs(DeviceStream& stream, const Problem& problem, void* workspace) {
  // Most often they find nothing to do, so a single wave of blocks is launched.
  const auto repairing = [](const Inspected& output) {
    return Grid{.blocks = static_cast<unsigned>(std::min<std::int64_t>(output.jobs, 128)),
                .early = true};
  };
  auto* flags = static_cast<std::uint8_t*>(workspace);
  const Inspected of_queries(problem.q, flags);
  const Inspected of_keys =
      problem.backward ? Inspected(problem.k, flags + of_queries.jobs) : Inspected();
  launch_kernel(stream, inspect,
                {.blocks = static_cast<unsigned>(of_queries.jobs + of_keys.jobs),
                 .threads = inspecting_threads,
                 .early = true},
                problem, of_queries, of_keys);
  if (problem.backward) {
    launch_kernel(stream, query_gradients<float>, repairing(of_queries), problem,
                  of_queries.doubts);
    launch_kernel(stream, key_gradients<float>, repairing(of_keys), problem, of_keys.doubts);
  } else {
    launch_kernel(stream, attend<float>, repairing(of_queries), problem,
                  KeyShares{1, problem.y, problem.log_sum_exp}, of_queries.doubts);
  }
  return check_launch("the kernels that check cuDNN's attention");
}

Result<void> enqueue_softmax(DeviceStream& stream, const Problem& problem, const ScoreRows& rows) {
  const auto grouping =
      ThreadGrouping::of({rows.batches * rows.heads * rows.queries, rows.pitch, problem.keys, 1});
  launch_kernel(stream,
                problem.q.dtype == DType::f64 ? weigh_products<double> : weigh_products<float>,
                {grouping.blocks(), grouping.threads()}, problem, rows, grouping);
  return check_launch("attention's softmax");
}

Result<void> enqueue_clearing(DeviceStream& stream, const Problem& problem, const ScoreRows& rows) {
  launch(problem.q.dtype == DType::f64 ? clear_empty_rows<double> : clear_empty_rows<float>,
         blocks_for(rows.batches * rows.heads * rows.queries), stream, problem, rows);
  return check_launch("the kernel that clears attention's empty rows");
}

Result<void> enqueue_safe_inputs(DeviceStream& stream, const Problem& problem,
                                 const SafeInputs& safe) {
  const std::int64_t each = safe.log_sum_exp == nullptr ? 1 : problem.heads * problem.queries;
  launch_kernel(stream, make_safe, {.blocks = blocks_for(problem.batches * each), .early = true},
                problem, safe);
  return check_launch("the kernel that prepares attention for cuDNN");
}

Result<void> enqueue_mask_as_bias(DeviceStream& stream, const Problem& problem, void* bias) {
  const MaskAsBias job(problem, bias);
  for_each_on_cuda(stream, job.count(), job);
  return check_launch("the kernel that turns attention's boolean mask into a bias");
}

}  // namespace cuactor::detail::attention
