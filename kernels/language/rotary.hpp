#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/indices.hpp>

namespace cuactor::detail {

/// A rotary embedding without its element type. The tensors are x, cos, sin, positions, y and
/// status. A head is divided into groups of `width` pairs, and so is the rest that is not rotated.
struct RotaryProblem {
  static RotaryProblem of(const Arguments& arguments);

  struct Rows {
    void* data;
    /// Between neighbours along the last axis.
    std::int64_t step;
    /// For a table, between positions.
    std::int64_t position_stride;
  };

  /// Reports the position of a token, which is numbered through the whole batch, if it is bad.
  CUACTOR_HOST_DEVICE void check(std::int64_t token) const {
    const std::int64_t position = positions[tokens.at(token)[0]];
    if (!is_in_tables(position)) {
      status.report(position, table_rows);
    }
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE bool is_in_tables(std::int64_t position) const {
    return position >= 0 && position < table_rows;
  }

  /// The offsets of a head in y and x and of its token in cos, sin and positions, and the group.
  OffsetCalculator<6> groups;
  /// The offsets in positions. It is empty without them.
  OffsetCalculator<1> tokens;
  Rows x;
  Rows y;
  Rows cos;
  Rows sin;
  IndexReader positions;
  StatusWriter status;
  std::int64_t table_rows;
  std::int64_t head_size;
  std::int64_t pairs;
  bool interleaved;
  bool f32_tables;
  /// Whether `width` can be `full_width`. Otherwise it is one.
  bool vectorized;
};

/// Writes one group. It reads all of that first, so y may be x.
template <Floating T, int width>
struct RotaryJob : RotaryProblem {
  using Real = Accumulator<T>;
  using Vector = AlignedVector<T, width>;

  /// The first indices also check one position each, even if x has no elements.
  [[nodiscard]] std::int64_t count() const { return std::max(groups.count(), tokens.count()); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    if (index < tokens.count()) {
      check(index);
    }
    if (index >= groups.count()) {
      return;
    }
    const auto at = groups.at(index);
    T* to = static_cast<T*>(y.data) + at[0];
    const T* from = static_cast<const T*>(x.data) + at[1];
    const std::int64_t pair = at[5] * width;
    const bool halves = !interleaved && pair < pairs;
    const std::int64_t first = halves ? pair : 2 * pair;
    const std::int64_t second = first + (halves ? pairs : width);
    const bool has_second = second < head_size;

    std::array<Vector, 2> values{Vector::load(from + (first * x.step))};
    if (has_second) {
      values[1] = Vector::load(from + (second * x.step));
    }
    if (pair < pairs) {
      const std::int64_t position = positions.present() ? positions[at[4]] : 0;
      const auto cosines = load_table(cos, at[2], position, pair);
      const auto sines = load_table(sin, at[3], position, pair);
      values = interleaved ? rotated<true>(values, cosines, sines)
                           : rotated<false>(values, cosines, sines);
    }
    values[0].store(to + (first * y.step));
    if (has_second) {
      values[1].store(to + (second * y.step));
    }
  }

 private:
  using Factors = std::array<Real, width>;

  /// NaN for a bad position.
  [[nodiscard]] CUACTOR_HOST_DEVICE Factors load_table(const Rows& table, std::int64_t offset,
                                                       std::int64_t position,
                                                       std::int64_t pair) const {
    if (positions.present() && !is_in_tables(position)) {
      Factors missing;
      static_for<width>(
          [&](int which) { missing[which] = std::numeric_limits<Real>::quiet_NaN(); });
      return missing;
    }
    offset += (position * table.position_stride) + (pair * table.step);
    return f32_tables ? load_factors(static_cast<const float*>(table.data) + offset)
                      : load_factors(static_cast<const T*>(table.data) + offset);
  }

  template <class Entry>
  CUACTOR_HOST_DEVICE static Factors load_factors(const Entry* from) {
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
  CUACTOR_HOST_DEVICE static std::array<Vector, 2> rotated(std::array<Vector, 2> values,
                                                           const Factors& cosines,
                                                           const Factors& sines) {
    static_for<width>([&](int pair) {
      const int first = neighbours ? 2 * pair : pair;
      const int second = first + (neighbours ? 1 : width);
      T& real = values[first / width].values[first % width];
      T& imaginary = values[second / width].values[second % width];
      const Real a = widen(real);
      const Real b = widen(imaginary);
      real = convert<T>((a * cosines[pair]) - (b * sines[pair]));
      imaginary = convert<T>((a * sines[pair]) + (b * cosines[pair]));
    });
    return values;
  }
};

/// Calls `run(job)` with the `RotaryJob` that suits the arguments.
template <class Run>
void visit_rotary_job(const Arguments& arguments, const Run& run) {
  const RotaryProblem problem = RotaryProblem::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    if (problem.vectorized) {
      run(RotaryJob<T, full_width<T>>{problem});
    } else {
      run(RotaryJob<T, 1>{problem});
    }
  });
}

extern const Kernel rotary_embedding_kernel;
Result<void> rotary_embedding_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
