#pragma once

// The forward pass for few rows, as in decoding, where memory sets the pace. All warps of a block
// have the same 16 rows, and take turns at their keys, 16 at a time. So do the blocks that share
// those rows. Their results are merged in a fixed order: those of the warps in shared memory, and
// those of the blocks within their cluster, or else by a second kernel.
//
// No key is used twice, so keys and values go straight to registers, 16 bytes at a time. That gives
// a thread other columns than the tensor cores expect of it. It does no harm for k, since q's
// columns are permuted alike. For v it permutes the columns of the sums, which `Partial` undoes.

#include <cuactor/kernels/attention/cuda/flash_softmax.cuh>
#include <cuactor/kernels/common/cuda/cluster.cuh>

namespace cuactor::detail::attention::flash {

/// Also the most blocks of a cluster.
inline constexpr int few_rows_warps = 8;
inline constexpr int few_rows_threads = 32 * few_rows_warps;
/// The keys of a block's turn.
inline constexpr int turn_keys = few_rows_warps * step_size;

struct FewRowsGrid {
  /// Of 16 rows, for one key head.
  Divisor row_tiles;
  /// The neighbouring blocks that have the same rows.
  Divisor shares;
};

template <class T>
__device__ uint4 load_piece(const T* from, bool wanted) {
  return wanted ? *reinterpret_cast<const uint4*>(from) : uint4{};
}

/// Sixteen rows of q or k. A thread has two of them, and of every 32 columns one piece.
template <class T, int width>
struct HeadRows {
  template <class RowAt>
  __device__ void load(int first, int end, int columns, const RowAt& row_at) {
    static_for<2>([&](int half) {
      const int row = first + (lane() / 4) + (8 * half);
      const int column = lane() % 4 * piece;
      const T* from = row_at(row, column);
      static_for<width / 32>([&](int n) {
        pieces[half][n] = load_piece(from + (32 * n), row < end && column + (32 * n) < columns);
      });
    });
  }

  [[nodiscard]] __device__ Fragment<step_size> dots_with(const HeadRows& left) const {
    Fragment<step_size> products{};
    static_for<width / 32>([&](int n) {
      const uint4& upper = left.pieces[0][n];
      const uint4& lower = left.pieces[1][n];
      static_for<2>([&](int half) {
        const uint4& own = pieces[half][n];
        float4& sums = products.blocks[half];
        multiply_matrices<T>(sums, {upper.x, lower.x, upper.y, lower.y}, {own.x, own.y});
        multiply_matrices<T>(sums, {upper.z, lower.z, upper.w, lower.w}, {own.z, own.w});
      });
    });
    return products;
  }

  uint4 pieces[2][width / 32];
};

/// Sixteen rows of v. A thread has the four whose weights it holds, and of every 64 columns one
/// piece.
template <class T, int width>
struct ValueRows {
  template <class RowAt>
  __device__ void load(int first, int end, int columns, const RowAt& row_at) {
    static_for<4>([&](int own) {
      const int row = first + own_column() + (own % 2) + (own / 2 * 8);
      const int column = lane() / 4 * piece;
      const T* from = row_at(row, column);
      static_for<width / 64>([&](int n) {
        pieces[own][n] = load_piece(from + (64 * n), row < end && column + (64 * n) < columns);
      });
    });
  }

  /// Element e of the pieces goes to the sums' block e, of each eight blocks.
  __device__ void add_weighted(Fragment<width>& sums, const Fragment<step_size>& weights) const {
    const uint4 a = weights.template operand<T>(0);
    static_for<width / piece>([&](int block) {
      const auto pair = [&](int own) {
        const uint4& whole = pieces[own][block / piece];
        const unsigned words[4]{whole.x, whole.y, whole.z, whole.w};
        return words[block % piece / 2];
      };
      const unsigned halves = block % 2 == 0 ? 0x5410U : 0x7632U;
      multiply_matrices<T>(
          sums.blocks[block], a,
          {__byte_perm(pair(0), pair(1), halves), __byte_perm(pair(2), pair(3), halves)});
    });
  }

  uint4 pieces[4][width / 64];
};

/// Four columns of a row's softmax over some of its keys, not yet divided by the total.
struct RowPart {
  float4 sums;
  float largest;
  float total;
};

/// The softmax of 16 rows over some of their keys, in shared memory.
template <int width>
class alignas(16) Partial {
 public:
  /// Takes a warp's first `rows`.
  template <class T>
  __device__ void set(OnlineSoftmax<T, width>& softmax, int rows) {
    softmax.add_up_totals();
    static_for<2>([&](int half) {
      const int row = (lane() / 4) + (8 * half);
      if (row >= rows) {
        return;
      }
      // A thread has a quarter of the row, and writes it four columns at a time.
      static_for<width / 4 / 4>([&](int n) {
        const int block = n / 2 * 4;
        const int odd = n % 2;
        const auto sum = [&](int later) { return softmax.sums(half, (8 * (block + later)) + odd); };
        const int column = (block / 8 * 64) + (8 * (own_column() + odd)) + (block % 8);
        sums_[row][column / 4] = {sum(0), sum(1), sum(2), sum(3)};
      });
      if (own_column() == 0) {
        statistics_[row] = {softmax.largest[half], softmax.total[half]};
      }
    });
  }

  __device__ void set(int row, int column, const RowPart& part) {
    sums_[row][column / 4] = part.sums;
    if (column == 0) {
      statistics_[row] = {part.largest, part.total};
    }
  }
  [[nodiscard]] __device__ RowPart get(int row, int column) const {
    const float2 statistics = statistics_[row];
    return {sums_[row][column / 4], statistics.x, statistics.y};
  }

 private:
  /// The spare vector staggers the rows over the memory banks.
  float4 sums_[step_size][(width / 4) + 1];
  float2 statistics_[step_size];
};

/// Of `part(n)` for the first `count` of at most eight.
template <class Part>
__device__ RowPart merged(int count, const Part& part) {
  RowPart parts[few_rows_warps];
  RowPart all{{}, hidden<float>, 0};
  static_for<few_rows_warps>([&](int n) { parts[n] = n < count ? part(n) : all; });
  static_for<few_rows_warps>([&](int n) { all.largest = fmaxf(all.largest, parts[n].largest); });
  static_for<few_rows_warps>([&](int n) {
    const float fade = fast_exp(parts[n].largest - shift_for(all.largest));
    const float4& sums = parts[n].sums;
    all.total += fade * parts[n].total;
    all.sums = {fmaf(fade, sums.x, all.sums.x), fmaf(fade, sums.y, all.sums.y),
                fmaf(fade, sums.z, all.sums.z), fmaf(fade, sums.w, all.sums.w)};
  });
  return all;
}

template <int width>
struct FewRowsRoom {
  Partial<width> of_warps[few_rows_warps];
  Partial<width> of_block;
};

/// The bias of the thread's scores with the 16 keys from `first` on, as in a `BiasTile`.
template <class T>
__device__ Fragment<step_size> bias_of_step(const Place<T>& place, int first,
                                            const Range (&seen)[2]) {
  const FlashProblem& p = place.p;
  Fragment<step_size> bias{};
  const auto for_each_seen = [&]<class Element>(const Operand& tensor, const auto& function) {
    if (tensor.data == nullptr) {
      return;
    }
    // All loads come before the first use, so that their latencies overlap.
    Element loaded[2][4]{};
    bias.for_each([&](int half, int column, float) {
      const Query query = place.query(place.first + (lane() / 4) + (8 * half));
      const Element* from =
          static_cast<const Element*>(tensor.data) +
          tensor.at(query.batch, query.head, query.position, first + own_column());
      if (seen[half].holds(first + own_column() + column)) {
        loaded[half][(column / 4) + (column % 2)] = from[column * tensor.strides[3]];
      }
    });
    bias.for_each([&](int half, int column, float& added) {
      function(added, loaded[half][(column / 4) + (column % 2)]);
    });
  };
  for_each_seen.template operator()<T>(p.bias, [](float& added, T value) { added = widen(value); });
  for_each_seen.template operator()<std::uint8_t>(
      p.boolean_mask,
      [](float& added, std::uint8_t flag) { added = flag == 0 ? hidden<float> : added; });
  return bias;
}

/// A warp's softmax over 16 keys from `offset` on, and again after each `stride`. Both count from
/// the first key that the block's rows see.
template <class T, int width>
__device__ OnlineSoftmax<T, width> attend_in_turns(const Place<T>& place, int offset, int stride) {
  const FlashProblem& p = place.p;
  HeadRows<T, width> q;
  q.load(place.first, static_cast<int>(p.queries) * place.group(), p.head_size,
         place.query_rows(p.q));
  const BasicBand<int> band = p.band<int>(place.batch);
  const Range keys = place.keys_of(band, place.first, place.first + step_size - 1);
  HeadRows<T, width> k;
  ValueRows<T, width> v;
  k.load(keys.begin + offset, keys.end, p.head_size, place.key_rows(p.k));
  v.load(keys.begin + offset, keys.end, p.value_size, place.key_rows(p.v));
  Range seen[2];
  static_for<2>([&](int half) {
    const int row = place.first + (lane() / 4) + (8 * half);
    seen[half] = place.keys_of(band, row, row);
  });

  OnlineSoftmax<T, width> softmax;
#pragma unroll 1
  for (int first = keys.begin + offset; first < keys.end; first += stride) {
    Fragment<step_size> bias{};
    if (p.bias_source != BiasSource::none) {
      bias = bias_of_step(place, first, seen);
    }
    Fragment<step_size> weights = k.dots_with(q);
    k.load(first + stride, keys.end, p.head_size, place.key_rows(p.k));
    weights.for_each([&](int half, int column, float& score) {
      const float added = bias(half, column);
      const bool masked = p.boolean_mask.data != nullptr && added == hidden<float>;
      score = seen[half].holds(first + own_column() + column) && !masked
                  ? fmaf(score, p.scale, added)
                  : hidden<float>;
    });
    softmax.weigh(weights, softmax.admit(weights, 1));
    v.add_weighted(softmax.sums, weights);
    v.load(first + stride, keys.end, p.value_size, place.key_rows(p.v));
  }
  return softmax;
}

/// Asks the L2 cache for 16 keys and values, which is safe while the kernel before still runs.
template <class T>
__device__ void prefetch_step(const Place<T>& place, int first) {
  constexpr int line = 128 / sizeof(T);
  const int key = first + (lane() % step_size);
  const Operand& tensor = lane() < step_size ? place.p.k : place.p.v;
  for (int column = 0; key < place.p.keys && column < tensor.columns(); column += line) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(place.key_rows(tensor)(key, column)));
  }
}

/// Writes four columns of y, or of a share's results.
template <class T>
__device__ void save_part(const KeyShares& shares, const Query& query, int share, int column,
                          const RowPart& part) {
  const float factor = __fdividef(1, part.total);
  const float4& sums = part.sums;
  const float4 y = part.total == 0
                       ? float4{}
                       : float4{sums.x * factor, sums.y * factor, sums.z * factor, sums.w * factor};
  if (shares.count == 1) {
    *reinterpret_cast<uint2*>(saved_row<T>(shares, query, 0) + column) = {packed_pair<T>(y.x, y.y),
                                                                          packed_pair<T>(y.z, y.w)};
  } else {
    *reinterpret_cast<float4*>(saved_row<float>(shares, query, share) + column) = y;
  }
  if (column == 0) {
    save_statistics(shares, query, shares.count == 1 ? 0 : share, part.largest, part.total);
  }
}

/// If `shares` has only one, the blocks that share their rows are a cluster.
template <class T, int width>
__global__ void __launch_bounds__(few_rows_threads, width <= 64 ? 2 : 1)
    forward_few_rows(const __grid_constant__ FlashProblem p,
                     const __grid_constant__ KeyShares shares,
                     const __grid_constant__ FewRowsGrid grid) {
  if constexpr (has_tensor_core_code) {
    auto& room = shared_room<FewRowsRoom<width>>();
    const Divisor::Division in_tile = grid.shares.divide(blockIdx.x);
    const auto share = static_cast<int>(in_tile.remainder);
    const auto sharing = static_cast<int>(grid.shares.value());
    const int cluster = shares.count == 1 ? sharing : 1;
    const Place<T> place(p, in_tile.quotient, grid.row_tiles, step_size, true);
    const int offset = (share * turn_keys) + first_row_of_warp();
    const int rows =
        std::min((static_cast<int>(p.queries) * place.group()) - place.first, int{step_size});
    prefetch_step(place, offset);
    follow_earlier_kernels();
    auto softmax = attend_in_turns<T, width>(place, offset, sharing * turn_keys);
    room.of_warps[thread() / 32].set(softmax, rows);
    __syncthreads();

    const auto for_each_part = [&](const auto& function) {
      constexpr int across = width / 4;
      const int column = thread() % across * 4;
#pragma unroll 1
      for (int row = thread() / across; row < rows && column < p.value_size;
           row += few_rows_threads / across) {
        function(row, column);
      }
    };
    const auto save = [&](int row, int column, const RowPart& part) {
      save_part<T>(shares, place.query(place.first + row), share, column, part);
    };
    for_each_part([&](int row, int column) {
      const RowPart part =
          merged(few_rows_warps, [&](int warp) { return room.of_warps[warp].get(row, column); });
      cluster == 1 ? save(row, column, part) : room.of_block.set(row, column, part);
    });
    if (cluster == 1) {
      return;
    }
    meet_cluster(cluster);
    for_each_part([&](int row, int column) {
      if (row % cluster == share) {
        save(row, column, merged(cluster, [&](int block) {
               return in_block(&room.of_block, block)->get(row, column);
             }));
      }
    });
    leave_cluster(cluster);
  }
}

}  // namespace cuactor::detail::attention::flash
