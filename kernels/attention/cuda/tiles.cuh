#pragma once

// Matrix products on square tiles, by a block of 16 by 16 threads. Sixteen neighbouring threads,
// half a warp, share a few rows of a tile. The whole block must make every call here.

#include <cuactor/kernels/attention/problem.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail::attention {

inline constexpr int row_threads = 16;
static_assert(row_threads * row_threads == block_threads);

/// How many of a tile's rows, and of its columns, a thread holds.
template <class Real>
inline constexpr int share = full_width<Real>;
template <class Real>
inline constexpr int side = row_threads * share<Real>;
/// How many columns of an output a block sums at once. Wider heads take further passes.
inline constexpr int pass_columns = 128;

template <class Real>
using Vector = AlignedVector<Real, share<Real>>;

/// A thread's part of a tile. Its columns are neighbours in a tile of a tensor, and `row_threads`
/// apart in a tile of scores, which keeps both kinds of product free of bank conflicts.
template <class Real>
struct Patch {
  Vector<Real> rows[share<Real>];

  __device__ Real& operator()(int i, int j) { return rows[i].values[j]; }
  __device__ Real operator()(int i, int j) const { return rows[i].values[j]; }

  __device__ static int row(int i) {
    return (static_cast<int>(threadIdx.x / row_threads) * share<Real>)+i;
  }
  __device__ static int lane() { return static_cast<int>(threadIdx.x % row_threads); }
  __device__ static int tensor_column(int j) { return (lane() * share<Real>)+j; }
  __device__ static int score_column(int j) { return lane() + (j * row_threads); }

  template <class Function>
  __device__ static void for_each(const Function& function) {
    static_for<share<Real>>(
        [&](int i) { static_for<share<Real>>([&](int j) { function(i, j); }); });
  }
};

/// A thread's part of an output's columns in one pass.
template <class Real>
struct Sums {
  static constexpr int count = pass_columns / side<Real>;
  Patch<Real> tiles[count];

  template <class Function>
  __device__ void for_each_in_row(int i, const Function& function) {
    static_for<count>(
        [&](int tile) { static_for<share<Real>>([&](int j) { function(tiles[tile](i, j)); }); });
  }
};

/// Combines the values of the threads that share a row, and gives each the result.
template <class Real, class Combine>
__device__ Real across_row(Real value, const Combine& combine) {
#pragma unroll
  for (int bit = 1; bit < row_threads; bit *= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, bit));
  }
  return value;
}

template <class Real>
__device__ Real row_sum(Real value) {
  return across_row(value, [](Real a, Real b) { return a + b; });
}

/// At most a tile's rows of one head of a tensor.
template <class Real>
struct Rows {
  __device__ Rows(const Operand& of, std::int64_t batch, std::int64_t head, Span some)
      : tensor(of), start(of.at(batch, head, some.begin)), count(static_cast<int>(some.size())) {}

  /// The tile from column `first` on. It is zero where these rows have no element.
  [[nodiscard]] __device__ Patch<Real> load(std::int64_t first) const {
    constexpr int width = share<Real>;
    const std::int64_t column = first + Patch<Real>::tensor_column(0);
    Patch<Real> patch{};
    if (Patch<Real>::row(0) >= count || column >= tensor.columns()) {
      return patch;
    }
    const std::int64_t index = at(Patch<Real>::row(0), column);
    const int rows = count - Patch<Real>::row(0);
    if (!tensor.in_vectors) {
      return gather(tensor, index, rows, tensor.columns() - column);
    }
    tensor.visit<Real>([&]<class T>(T* elements) {
      AlignedVector<T, width> loaded[width]{};
      static_for<width>([&](int i) {
        if (i < rows) {
          loaded[i] = AlignedVector<T, width>::load(elements + index + (i * tensor.strides[2]));
        }
      });
      Patch<Real>::for_each([&](int i, int j) { patch(i, j) = widen(loaded[i].values[j]); });
    });
    return patch;
  }

  __device__ void store(const Sums<Real>& sums, std::int64_t first, Real factor = 1) const {
    static_for<Sums<Real>::count>([&](int tile) {
      const std::int64_t column = first + (tile * side<Real>)+Patch<Real>::tensor_column(0);
      Patch<Real> scaled;
      Patch<Real>::for_each([&](int i, int j) { scaled(i, j) = sums.tiles[tile](i, j) * factor; });
      scatter(tensor, at(Patch<Real>::row(0), column), count - Patch<Real>::row(0),
              tensor.columns() - column, scaled);
    });
  }

  // These two move one element at a time. Inlined, they would be most of the kernels' code.
  __device__ __noinline__ static Patch<Real> gather(const Operand& from, std::int64_t index,
                                                    int rows, std::int64_t columns) {
    Patch<Real> patch{};
    from.visit<Real>([&](const auto* elements) {
      Patch<Real>::for_each([&](int i, int j) {
        if (i < rows && j < columns) {
          patch(i, j) = widen(elements[index + (i * from.strides[2]) + (j * from.strides[3])]);
        }
      });
    });
    return patch;
  }
  __device__ __noinline__ static void scatter(const Operand& to, std::int64_t index, int rows,
                                              std::int64_t columns, Patch<Real> patch) {
    to.visit<Real>([&]<class T>(T* elements) {
      Patch<Real>::for_each([&](int i, int j) {
        if (i < rows && j < columns) {
          elements[index + (i * to.strides[2]) + (j * to.strides[3])] = convert<T>(patch(i, j));
        }
      });
    });
  }

  [[nodiscard]] __device__ std::int64_t at(int row, std::int64_t column) const {
    return start + (row * tensor.strides[2]) + (column * tensor.strides[3]);
  }

  const Operand& tensor;
  std::int64_t start;
  int count;
};

/// A block's shared memory. Each use starts with a barrier, so none need end with one.
template <class Real>
class Tiles {
 public:
  /// The scores' tile of the products of a's rows with b's.
  __device__ Patch<Real> dots(const Rows<Real>& a, const Rows<Real>& b) {
    Patch<Real> products{};
    for (std::int64_t first = 0; first < a.tensor.columns(); first += side<Real>) {
      __syncthreads();
      put(left_, a.load(first));
      put(right_, b.load(first));
      __syncthreads();
      const int steps = Own::row(0) < a.count ? vectors_in(a.tensor.columns() - first) : 0;
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        Own of_a;
        Own of_b;
        static_for<width>([&](int n) {
          of_a.rows[n] = left_[Own::row(n)][step];
          of_b.rows[n] = right_[Own::score_column(n)][step];
        });
        Own::for_each([&](int i, int j) {
          static_for<width>([&](int n) { products(i, j) += of_a(i, n) * of_b(j, n); });
        });
      }
    }
    return products;
  }

  /// Adds `weights`, a tile of scores or its transpose, times the terms' columns from `first` on.
  __device__ void add_sums(Sums<Real>& sums, const Patch<Real>& weights, bool transposed,
                           const Rows<Real>& terms, std::int64_t first) {
    share_scores(weights, transposed);
    static_for<Sums<Real>::count>([&](int tile) {
      const std::int64_t column = first + (tile * side<Real>);
      if (column >= terms.tensor.columns()) {
        return;
      }
      put(right_, terms.load(column));
      __syncthreads();
#pragma unroll 1
      for (int step = 0; step < vectors_in(terms.count); ++step) {
        Own factors;
        Own values;
        static_for<width>([&](int n) {
          factors.rows[n] = left_[Own::row(n)][step];
          values.rows[n] = right_[(step * width) + n][Own::lane()];
        });
        Own::for_each([&](int i, int j) {
          static_for<width>([&](int n) { sums.tiles[tile](i, j) += factors(i, n) * values(n, j); });
        });
      }
      __syncthreads();
    });
  }

  /// After this and a barrier, every thread can read every `score`.
  __device__ void share_scores(const Patch<Real>& scores, bool transposed) {
    __syncthreads();
    Own::for_each([&](int i, int j) {
      (transposed ? score(Own::score_column(j), Own::row(i))
                  : score(Own::row(i), Own::score_column(j))) = scores(i, j);
    });
  }
  __device__ Real& score(int row, int column) {
    return left_[row][column / width].values[column % width];
  }

 private:
  using Own = Patch<Real>;
  static constexpr int width = share<Real>;
  /// The spare vector staggers the rows over the memory banks.
  using Tile = Vector<Real>[side<Real>][row_threads + 1];

  __device__ static void put(Tile& tile, const Own& patch) {
    static_for<width>([&](int i) { tile[Own::row(i)][Own::lane()] = patch.rows[i]; });
  }
  __device__ static int vectors_in(std::int64_t elements) {
    return elements < side<Real> ? (static_cast<int>(elements) + width - 1) / width : row_threads;
  }

  Tile left_;
  Tile right_;
};

template <class Real>
constexpr std::int64_t tiles_in(std::int64_t positions) {
  return (positions + side<Real> - 1) / side<Real>;
}

/// A block's job: a tile's rows of one head.
struct Job {
  std::int64_t batch;
  std::int64_t head;
  Span rows;
};

template <class Real>
constexpr std::int64_t jobs_in(const Operand& tensor) {
  return tensor.shape[0] * tensor.shape[1] * tiles_in<Real>(tensor.shape[2]);
}

/// Under a causal mask the last queries have the most work, so their jobs get the first turns.
constexpr std::int64_t last_first(std::int64_t turn, std::int64_t jobs) {
  return jobs - 1 - turn;
}

template <class Real>
__device__ Job job_in(const Operand& tensor, std::int64_t number) {
  const std::int64_t tiles = tiles_in<Real>(tensor.shape[2]);
  return {number / tiles / tensor.shape[1], number / tiles % tensor.shape[1],
          Span{0, tensor.shape[2]}.piece(number % tiles * side<Real>, side<Real>)};
}

}  // namespace cuactor::detail::attention
