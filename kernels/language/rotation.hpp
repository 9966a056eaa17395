#pragma once

// The arithmetic of a rotary embedding. A head is divided into groups of `width` pairs, and so is
// the rest that is not rotated.

#include <array>
#include <cstdint>
#include <limits>

#include <cuactor/kernels/common/aligned_vector.hpp>

namespace cuactor::detail {

/// Whether the tensor's last axis can be read in aligned vectors of full width.
bool has_whole_vectors(const TensorView& tensor);

struct Rotation {
  struct Table {
    const void* data;
    std::int64_t pair_stride;
    std::int64_t position_stride;
  };

  [[nodiscard]] CUACTOR_HOST_DEVICE bool has_position(std::int64_t position) const {
    return position >= 0 && position < positions;
  }

  Table cos;
  Table sin;
  /// How many the tables have.
  std::int64_t positions;
  std::int64_t head_size;
  std::int64_t pairs;
  bool interleaved;
  bool f32_tables;
};

/// One group's elements. All are read before any is written, so a head can be rotated in place.
template <Floating T, int width>
class RotaryGroup {
 public:
  /// Loads group number `number` of a head whose elements are `step` apart.
  CUACTOR_HOST_DEVICE RotaryGroup(const Rotation& rotation, std::int64_t number, const T* head,
                                  std::int64_t step)
      : rotation_(&rotation), pair_(number * width) {
    const bool halves = !rotation.interleaved && pair_ < rotation.pairs;
    first_ = halves ? pair_ : 2 * pair_;
    second_ = first_ + (halves ? rotation.pairs : width);
    values_[0] = Vector::load(head + (first_ * step));
    if (second_ < rotation.head_size) {
      values_[1] = Vector::load(head + (second_ * step));
    }
  }

  /// The tables start at the two offsets. A position that they lack gives NaN.
  CUACTOR_HOST_DEVICE void rotate(std::int64_t position, std::int64_t cos_offset = 0,
                                  std::int64_t sin_offset = 0) {
    if (pair_ >= rotation_->pairs) {
      return;
    }
    Factors cosines;
    Factors sines;
    const auto load_tables = [&]<class Entry>(Entry /*type*/) {
      cosines = load_factors<Entry>(rotation_->cos, cos_offset, position);
      sines = load_factors<Entry>(rotation_->sin, sin_offset, position);
    };
    if (!rotation_->has_position(position)) {
      static_for<width>([&](int which) {
        cosines[which] = sines[which] = std::numeric_limits<Real>::quiet_NaN();
      });
    } else if (rotation_->f32_tables) {
      load_tables(float{});
    } else {
      load_tables(T{});
    }
    if (rotation_->interleaved) {
      turn<true>(cosines, sines);
    } else {
      turn<false>(cosines, sines);
    }
  }

  CUACTOR_HOST_DEVICE void store(T* head, std::int64_t step) const {
    values_[0].store(head + (first_ * step));
    if (second_ < rotation_->head_size) {
      values_[1].store(head + (second_ * step));
    }
  }

 private:
  using Real = Accumulator<T>;
  using Vector = AlignedVector<T, width>;
  using Factors = std::array<Real, width>;

  template <class Entry>
  [[nodiscard]] CUACTOR_HOST_DEVICE Factors load_factors(const Rotation::Table& table,
                                                         std::int64_t offset,
                                                         std::int64_t position) const {
    const Entry* from = static_cast<const Entry*>(table.data) + offset +
                        (position * table.position_stride) + (pair_ * table.pair_stride);
    constexpr int at_once = width < full_width<Entry> ? width : full_width<Entry>;
    Factors factors;
    static_for<width / at_once>([&](int part) {
      const auto loaded = AlignedVector<Entry, at_once>::load(from + (part * at_once));
      static_for<at_once>([&](int which) {
        factors[(part * at_once) + which] = convert<Real>(loaded.values[which]);
      });
    });
    return factors;
  }

  template <bool neighbours>
  CUACTOR_HOST_DEVICE void turn(const Factors& cosines, const Factors& sines) {
    static_for<width>([&](int pair) {
      const int first = neighbours ? 2 * pair : pair;
      const int second = first + (neighbours ? 1 : width);
      T& real = values_[first / width].values[first % width];
      T& imaginary = values_[second / width].values[second % width];
      const Real a = widen(real);
      const Real b = widen(imaginary);
      real = convert<T>((a * cosines[pair]) - (b * sines[pair]));
      imaginary = convert<T>((a * sines[pair]) + (b * cosines[pair]));
    });
  }

  const Rotation* rotation_;
  std::int64_t pair_;
  /// Where its two vectors lie in the head.
  std::int64_t first_;
  std::int64_t second_;
  std::array<Vector, 2> values_{};
};

/// Calls `run(job)` with the `Job` whose dtype and width suit the arguments.
template <class Problem, template <Floating, int> class Job, class Run>
void visit_rotary_job(const Arguments& arguments, const Run& run) {
  const Problem problem = Problem::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    if (problem.vectorized) {
      run(Job<T, full_width<T>>{problem});
    } else {
      run(Job<T, 1>{problem});
    }
  });
}

}  // namespace cuactor::detail
