#pragma once

// One launch for dk and dv, and then one for dq. Each computes the scores again, so that every
// element is summed by one warp in a fixed order.
//
// Both need a `RowNote` of each query. A request with dropout has no workspace, so a first launch
// leaves the note at the start of the query's row of dq, which is the last output to be written.

#include <cuactor/kernels/attention/cuda/flash_scores.cuh>

namespace cuactor::detail::attention::flash {

template <class T, int width>
using BackwardRoom = Room<T, width, 2, 1>;

/// x is the log-sum-exp, or infinity if the query sees no key. y is the product of dy with y.
using RowNote = float2;

template <class T, bool by_keys>
__device__ RowNote* note_of(const Job<T, by_keys>& job, int row) {
  return reinterpret_cast<RowNote*>(job.query_rows(job.p.dq)(row, 0));
}

/// Two threads take each row.
template <class T>
__global__ void __launch_bounds__(threads) write_notes(const __grid_constant__ FlashProblem p) {
  const Job<T, false> job(p);
  const int row = job.first + (thread() / 2);
  constexpr int width = full_width<T>;
  const int columns = job.live.holds(row) ? p.value_size : 0;
  const T* y = job.query_rows(p.y)(row, 0);
  const T* dy = job.query_rows(p.dy)(row, 0);
  float dy_y = 0;
  for (int column = thread() % 2 * width; column < columns; column += 2 * width) {
    const auto of_y = AlignedVector<T, width>::load(y + column);
    const auto of_dy = AlignedVector<T, width>::load(dy + column);
    static_for<width>([&](int n) { dy_y += widen(of_y.values[n]) * widen(of_dy.values[n]); });
  }
  dy_y += __shfl_xor_sync(~0U, dy_y, 1);
  if (job.live.holds(row) && thread() % 2 == 0) {
    const Query query = job.query(row);
    const float log_sum = static_cast<const float*>(
        p.log_sum_exp.data)[p.log_sum_exp.at(query.batch, query.head, query.position)];
    *note_of(job, row) = {log_sum == hidden<float> ? -log_sum : log_sum, dy_y};
  }
}

/// dk and dv if `by_keys`, and else dq. By keys, every tile of scores is the transpose.
template <class T, int width, bool by_keys>
__global__ void __launch_bounds__(threads, width <= 64 && !is_f32<T> ? 3 : 2)
    backward(const __grid_constant__ FlashProblem p) {
  if constexpr (has_tensor_core_code) {
    auto& room = shared_room<BackwardRoom<T, width>>();
    const Job<T, by_keys> job(p);
    room.template start_loading<!by_keys>(room.own, job, job.first, job.live);
    RowNote own_notes[2]{};
    static_for<2>([&](int half) {
      if (const int row = job.first + own_row(half); !by_keys && job.live.holds(row)) {
        own_notes[half] = *note_of(job, row);
      }
    });

    Fragment<width> dq_or_dk{};
    Fragment<width> dv{};
    const auto fetch = [&](int first, int stage) {
      if (by_keys && thread() < tile_rows) {
        start_copy<sizeof(RowNote)>(shared_address(&room.stages[stage].notes[thread()]),
                                    note_of(job, first + thread()),
                                    job.partners.holds(first + thread()));
      }
      room.fetch(job, first, stage);
    };
    for_each_tile(
        job.tiled_partners(), fetch, [](int /*stage*/) {},
        [&](int first, int stage) {
          if (!job.warp_has_work()) {
            return;
          }
          const auto& given = room.stages[stage];
          Scores weights = given.tiles[0].dots_with(&room.own[0])[0];
          const float factor =
              make_scores<by_keys>(weights, p, job.seen[0], first, room.bias(p, stage));
          branch_on_dropout<T>(p, [&](auto drops) {
            Scores slopes = given.tiles[1].dots_with(&room.own[1])[0];
            weights.for_each([&](int half, int column, float& weight) {
              const RowNote note = by_keys ? given.notes[own_column() + column] : own_notes[half];
              const bool kept = given.kept[0].template keeps<by_keys>(half, column) || !drops;
              // Fused with the subtraction, a huge score would no longer equal its log-sum-exp.
              const float probability = fast_exp(__fmul_rn(weight, factor) - note.x);
              float& slope = slopes(half, column);
              slope = probability * fmaf(kept ? slope : 0, p.kept_scale, -note.y);
              weight = kept ? probability : 0;
            });
            if constexpr (by_keys) {
              given.tiles[1].add_weighted(dv, weights);
            }
            given.tiles[0].add_weighted(dq_or_dk, slopes);
          });
        });

    const auto store = [&](Fragment<width>& sums, float scale, const Operand& to, auto row_at) {
      sums.for_each([&](int half, int, float& sum) {
        const bool has_no_partner =
            job.seen[0][half].end == 0 || own_notes[half].x == -hidden<float>;
        sum = has_no_partner ? 0 : sum * scale;
      });
      room.own[0].store(sums, job.first, job.capacity(), static_cast<int>(to.columns()), row_at);
    };
    if constexpr (by_keys) {
      store(dq_or_dk, p.scale, p.dk, job.key_rows(p.dk));
      store(dv, p.kept_scale, p.dv, job.key_rows(p.dv));
    } else {
      store(dq_or_dk, p.scale, p.dq, job.query_rows(p.dq));
    }
  }
}

}  // namespace cuactor::detail::attention::flash
