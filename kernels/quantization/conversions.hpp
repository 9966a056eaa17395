#pragma once

// `Quantize` and `Dequantize` as jobs that both backends run. A job of full width moves one vector
// of `T`. A job of width one moves one element of any dtype, and computes in `T`.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/quantization/parameters.hpp>
#include <cuactor/kernels/quantization/scale_map.hpp>

namespace cuactor::detail {

inline DType precision_of(const Arguments& arguments) {
  return static_cast<DType>(arguments.parameters<QuantizationParameters>().precision);
}

/// The byte for `rint(quotient) + zero_point`, saturated to the 256 numbers from `lowest` on. NaN
/// counts as 0.
template <class Real>
CUACTOR_HOST_DEVICE std::uint8_t saturated_byte(Real quotient, std::int32_t zero_point,
                                                std::int32_t lowest) {
  const auto least = static_cast<Real>(lowest - zero_point);
  const Real most = least + UINT8_MAX;
  const Real number = std::isnan(quotient) ? 0 : quotient;
  const Real bounded = number < least ? least : (number > most ? most : number);
  return static_cast<std::uint8_t>(static_cast<std::int32_t>(std::rint(bounded)) + zero_point);
}

/// What the two jobs share.
template <class Real, int width>
class ConversionJob {
 public:
  /// Job 0 starts at element `first`.
  ConversionJob(const Arguments& arguments, const ScaleMap& map, std::int64_t first)
      : x_(arguments.tensors[0].data), y_(arguments.tensors[3].data), map_(map), first_(first) {}

 protected:
  [[nodiscard]] CUACTOR_HOST_DEVICE ScaleMap::Offsets locate(std::int64_t job) const {
    return map_.at(first_ + (job * width));
  }

  /// Calls `function(component, scaling)` for each element of the job.
  template <class Function>
  CUACTOR_HOST_DEVICE void for_each_scaling(const ScaleMap::Offsets& at,
                                            const Function& function) const {
    const bool constant = map_.is_constant_over(width);
    Scaling<Real> scaling{};
    static_for<width>([&](int component) {
      if (component == 0 || !constant) {
        scaling = map_.scaling<Real>(at, component);
      }
      function(component, scaling);
    });
  }

  const void* x_;
  void* y_;

 private:
  ScaleMap map_;
  std::int64_t first_;
};

template <class T, int width>
class QuantizeJob : ConversionJob<Accumulator<T>, width> {
  using Real = Accumulator<T>;

 public:
  QuantizeJob(const Arguments& arguments, const ScaleMap& map, std::int64_t first)
      : ConversionJob<Real, width>(arguments, map, first),
        reals_(arguments.tensors[0]),
        precision_(precision_of(arguments)),
        lowest_(arguments.tensors[3].dtype == DType::i8 ? INT8_MIN : 0) {}

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    const ScaleMap::Offsets at = this->locate(job);
    AlignedVector<T, width> reals;
    if constexpr (width == 1) {
      reals.values[0] = reals_.load<T>(at[ScaleMap::in_x]);
    } else {
      reals = reals.load(static_cast<const T*>(this->x_) + at[ScaleMap::in_x]);
    }
    AlignedVector<std::uint8_t, width> bytes;
    this->for_each_scaling(at, [&](int component, const Scaling<Real>& scaling) {
      bytes.values[component] = saturated_byte(
          divide(widen(reals.values[component]), scaling.scale), scaling.zero_point, lowest_);
    });
    bytes.store(static_cast<std::uint8_t*>(this->y_) + at[ScaleMap::in_y]);
  }

 private:
  [[nodiscard]] CUACTOR_HOST_DEVICE Real divide(Real x, Real scale) const {
    if (precision_ == DType::f16) {
      return divide_in<Half>(x, scale);
    }
    return precision_ == DType::bf16 ? divide_in<BFloat16>(x, scale) : x / scale;
  }

  /// A `float` has over twice the digits, so rounding twice gives the correctly rounded quotient.
  template <class Narrow>
  CUACTOR_HOST_DEVICE static Real divide_in(Real x, Real scale) {
    return widen(convert<Narrow>(widen(convert<Narrow>(x)) / widen(convert<Narrow>(scale))));
  }

  AnyElements reals_;
  DType precision_;
  std::int32_t lowest_;
};

template <class T, int width>
class DequantizeJob : ConversionJob<Accumulator<T>, width> {
  using Real = Accumulator<T>;

 public:
  DequantizeJob(const Arguments& arguments, const ScaleMap& map, std::int64_t first)
      : ConversionJob<Real, width>(arguments, map, first),
        integers_(arguments.tensors[0]),
        reals_(arguments.tensors[3]) {}

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    const ScaleMap::Offsets at = this->locate(job);
    if constexpr (width == 1) {
      // The difference of two i32 may not fit one.
      const std::int64_t integer = integers_.load(at[ScaleMap::in_x]);
      this->for_each_scaling(at, [&](int /*component*/, const Scaling<Real>& scaling) {
        reals_.store(at[ScaleMap::in_y],
                     static_cast<Real>(integer - scaling.zero_point) * scaling.scale);
      });
    } else {
      const auto bytes = AlignedVector<std::uint8_t, width>::load(
          static_cast<const std::uint8_t*>(this->x_) + at[ScaleMap::in_x]);
      AlignedVector<T, width> reals;
      this->for_each_scaling(at, [&](int component, const Scaling<Real>& scaling) {
        const std::int32_t steps = integers_.value_of(bytes.values[component]) - scaling.zero_point;
        reals.values[component] = convert<T>(static_cast<Real>(steps) * scaling.scale);
      });
      reals.store(static_cast<T*>(this->y_) + at[ScaleMap::in_y]);
    }
  }

 private:
  QuantizedElements integers_;
  AnyElements reals_;
};

/// Converts every element, by calling `for_each(count, job)` for the whole vectors and for the
/// rest.
template <template <class, int> class Job, class ForEach>
void run_conversion(const Arguments& arguments, const ForEach& for_each) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[3];
  const TensorView& reals = dtypes::floating.contains(x.dtype) ? x : y;
  const TensorView& integers = dtypes::floating.contains(x.dtype) ? y : x;
  const bool in_f64 = precision_of(arguments) == DType::f64;
  const ScaleMap map(arguments);
  const std::int64_t count = y.count();
  std::int64_t done = 0;
  if (!in_f64 && size_of(integers.dtype) == 1 && reals.alignment() == vector_bytes &&
      OffsetCalculator<2>({&y, &x}).is_flat()) {
    visit_floating(reals.dtype, [&]<class T>() {
      if constexpr (!std::is_same_v<T, double>) {
        constexpr int width = full_width<T>;
        if (count >= width && integers.alignment() >= std::size_t{width} &&
            map.has_rows_for(width)) {
          for_each(count / width, Job<T, width>(arguments, map, 0));
          done = count / width * width;
        }
      }
    });
  }
  if (done < count && in_f64) {
    for_each(count - done, Job<double, 1>(arguments, map, done));
  } else if (done < count) {
    for_each(count - done, Job<float, 1>(arguments, map, done));
  }
}

}  // namespace cuactor::detail
