#pragma once

// In a row of 49 elements, the head and the tail of contiguous_row.cuh would be most of the work.
// So a few threads of a warp load a short row element by element, once, and keep it in registers.

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/softmax/rows.hpp>

namespace cuactor::detail {

/// Contiguous rows at even distances, without `alpha` and `beta`. See `SoftmaxRows`.
struct ShortSoftmaxRows {
  static constexpr int elements_each = 8;
  /// In longer rows, loading packs saves more than the head and tail cost.
  static constexpr int most_length = 128;

  std::array<void*, 3> data;
  OffsetCalculator<3>::Offsets distances;
  std::int64_t count;
  int length;
  /// 2 to the power of this many threads share a row.
  int group_bits;
  bool log;
};

/// As `StridedSoftmaxRow`. It is its own thread group too.
template <class T, int inputs>
class ShortSoftmaxRow {
 public:
  using Real = Accumulator<T>;

  /// Threads past the last row take part in shuffles, and hold nothing.
  __device__ explicit ShortSoftmaxRow(const ShortSoftmaxRows& rows) : size_(1 << rows.group_bits) {
    const std::int64_t row = grid_index() >> rows.group_bits;
    const int member = static_cast<int>(threadIdx.x) & (size_ - 1);
    const auto first_of = [&](int tensor) {
      return static_cast<T*>(rows.data[tensor]) + (row * rows.distances[tensor]) + member;
    };
    left_ = row < rows.count ? rows.length - member : 0;
    output_ = first_of(0);
    T loaded[turns][inputs]{};
    static_for<inputs>([&](int input) {
      const T* first = first_of(input + 1);
      for_each_turn([&](int turn) { loaded[turn][input] = first[turn * size_]; });
    });
    static_for<turns>([&](int turn) {
      static_for<inputs>([&](int input) { values_[turn][input] = widen(loaded[turn][input]); });
    });
  }

  template <class Function>
  __device__ __forceinline__ void for_each(const Function& function) const {
    for_each_turn([&](int turn) { apply(function, turn); });
  }

  template <class Function>
  __device__ __forceinline__ void write(const Function& function) const {
    static_for<turns>([&](int turn) {
      const T result = convert<T>(apply(function, turn));
      if (turn * size_ < left_) {
        output_[turn * size_] = result;
      }
    });
  }

  template <class Combine>
  __device__ __forceinline__ Real reduce(Real value, const Combine& combine) const {
    return reduce_neighbours(value, static_cast<unsigned>(size_), combine);
  }

 private:
  static constexpr int turns = ShortSoftmaxRows::elements_each;

  template <class Function>
  __device__ __forceinline__ void for_each_turn(const Function& function) const {
    static_for<turns>([&](int turn) {
      if (turn * size_ < left_) {
        function(turn);
      }
    });
  }

  template <class Function>
  __device__ __forceinline__ auto apply(const Function& function, int turn) const {
    if constexpr (inputs == 1) {
      return function(values_[turn][0]);
    } else {
      return function(values_[turn][0], values_[turn][1]);
    }
  }

  int size_;
  /// The row's elements from this thread's first on.
  int left_;
  T* output_;
  Real values_[turns][inputs];
};

template <class Pass, class T>
__global__ void softmax_short_rows(const __grid_constant__ ShortSoftmaxRows rows) {
  follow_earlier_kernels();
  const ShortSoftmaxRow<T, Pass::inputs> row(rows);
  Pass::template run<T, Accumulator<T>>(row, row, rows.log);
}

}  // namespace cuactor::detail
