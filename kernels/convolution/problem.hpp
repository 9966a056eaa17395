#pragma once

// The index arithmetic and the epilogue that the host version and our own CUDA kernel share.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>

namespace cuactor::detail {

/// A convolution over three spatial axes, as data that can be passed to a CUDA kernel.
template <FloatingOrInt8 T>
class ConvProblem {
 public:
  using Point = std::array<std::int64_t, max_spatial_rank>;

  /// One place in x or y, across its channels.
  struct Site {
    std::int64_t image;
    Point point;
  };

  explicit ConvProblem(Convolution conv)
      : channels_(conv.w.shape[1]),
        filters_(conv.w.shape[0] / conv.groups),
        taps_(conv.w.count() == 0 ? 0 : conv.w.count() / conv.w.shape[0] / channels_),
        sites_(conv.y.count() == 0 ? 0 : conv.y.count() / conv.y.shape[1]),
        activation_(conv.activation),
        blend_(conv.blend) {
    conv.raise_rank(max_spatial_rank);
    x_ = Strided<T>(conv.x);
    w_ = Strided<T>(conv.w);
    y_ = Strided<T>(conv.y);
    bias_ = Strided<Bias<T>>(conv.bias);
    residual_ = Strided<T>(conv.residual);
    std::ranges::copy(conv.window.before, before_.begin());
    std::ranges::copy(conv.window.stride, stride_.begin());
    std::ranges::copy(conv.window.dilation, dilation_.begin());
  }

  /// The input and the output channels of one group.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t channels() const { return channels_; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t filters() const { return filters_; }
  /// The places in the window. Zero if w is empty.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t taps() const { return taps_; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t sites() const { return sites_; }

  /// Places in y, in x and in the window, by their numbers in row-major order.
  [[nodiscard]] CUACTOR_HOST_DEVICE Site site(std::int64_t index) const { return y_.site(index); }
  [[nodiscard]] CUACTOR_HOST_DEVICE Site input_site(std::int64_t index) const {
    return x_.site(index);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE Point tap_at(std::int64_t index) const {
    return w_.site(index).point;
  }

  /// Steps through the window in row-major order, from all zeros.
  CUACTOR_HOST_DEVICE void advance(Point& tap) const {
    for (std::size_t axis = max_spatial_rank; axis-- > 0;) {
      if (++tap[axis] < w_.size[axis]) {
        return;
      }
      tap[axis] = 0;
    }
  }

  /// The group's first channel of x under this tap, or null in the padding.
  [[nodiscard]] CUACTOR_HOST_DEVICE T* inputs(const Site& place, const Point& tap,
                                              std::int64_t group) const {
    Point point{};
    for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
      point[axis] =
          (place.point[axis] * stride_[axis]) - before_[axis] + (tap[axis] * dilation_[axis]);
      if (point[axis] < 0 || point[axis] >= x_.size[axis]) {
        return nullptr;
      }
    }
    return x_.at(place.image, group * channels_, point);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t input_step() const { return x_.channel_stride; }

  /// The filter's first channel at this tap.
  [[nodiscard]] CUACTOR_HOST_DEVICE const T* weights(std::int64_t filter, const Point& tap) const {
    return w_.at(filter, 0, tap);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t weight_step() const { return w_.channel_stride; }

  [[nodiscard]] CUACTOR_HOST_DEVICE const T* output(const Site& place, std::int64_t filter) const {
    return y_.at(place.image, filter, place.point);
  }
  /// The group's first channel of y where this tap reads this place in x, or null if it never does.
  [[nodiscard]] CUACTOR_HOST_DEVICE const T* readers(const Site& input, const Point& tap,
                                                     std::int64_t group) const {
    Point point{};
    for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
      const std::int64_t start = input.point[axis] + before_[axis] - (tap[axis] * dilation_[axis]);
      point[axis] = stride_[axis] == 1 ? start : start / stride_[axis];
      if (start < 0 || point[axis] * stride_[axis] != start || point[axis] >= y_.size[axis]) {
        return nullptr;
      }
    }
    return y_.at(input.image, group * filters_, point);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t output_step() const { return y_.channel_stride; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t filter_step() const { return w_.outer_stride; }

  /// Turns a sum into an element of dx or dw.
  CUACTOR_HOST_DEVICE void finish_input(const Site& input, std::int64_t channel,
                                        SumOf<T> sum) const {
    store(x_.at(input.image, channel, input.point), sum);
  }
  CUACTOR_HOST_DEVICE void finish_weight(std::int64_t filter, std::int64_t channel,
                                         const Point& tap, SumOf<T> sum) const {
    store(w_.at(filter, channel, tap), sum);
  }

  /// Turns the sums of `count` filters, from `first` on, into elements of y.
  template <class Sum>
  CUACTOR_HOST_DEVICE void finish(const Site& place, std::int64_t first, std::int64_t count,
                                  const Sum* sums) const {
    T* y = y_.at(place.image, first, place.point);
    const T* residual = residual_.at(place.image, first, place.point);
    for (std::int64_t index = 0; index < count; ++index) {
      auto value = static_cast<SumOf<T>>(sums[index]);
      if (bias_.data != nullptr) {
        value += widen(bias_.data[(first + index) * bias_.outer_stride]);
      }
      if (residual != nullptr) {
        value += widen(residual[index * residual_.channel_stride]);
      }
      finish_sum(y + (index * y_.channel_stride), value, activation_, blend_);
    }
  }

 private:
  CUACTOR_HOST_DEVICE void store(T* to, SumOf<T> result) const {
    blend_into<1>(to, blend_, [&](int) { return result; });
  }

  /// All zeros for a tensor that is left out.
  template <class Value>
  struct Strided {
    Strided() = default;
    explicit Strided(const TensorView& tensor) {
      if (!tensor.present) {
        return;
      }
      data = static_cast<Value*>(tensor.data);
      outer_stride = tensor.strides[0];
      channel_stride = tensor.rank() > 1 ? tensor.strides[1] : 0;
      for (std::size_t axis = 2; axis < tensor.rank(); ++axis) {
        size[axis - 2] = tensor.shape[axis];
        strides[axis - 2] = tensor.strides[axis];
      }
    }

    [[nodiscard]] CUACTOR_HOST_DEVICE Value* at(std::int64_t outer, std::int64_t channel,
                                                const Point& point) const {
      return data + ((outer * outer_stride) + (channel * channel_stride) + (point[0] * strides[0]) +
                     (point[1] * strides[1]) + (point[2] * strides[2]));
    }

    [[nodiscard]] CUACTOR_HOST_DEVICE Site site(std::int64_t index) const {
      Site result{};
      for (std::size_t axis = max_spatial_rank; axis-- > 0;) {
        result.point[axis] = index % size[axis];
        index /= size[axis];
      }
      result.image = index;
      return result;
    }

    Value* data = nullptr;
    std::int64_t outer_stride = 0;
    std::int64_t channel_stride = 0;
    Point size{};
    Point strides{};
  };

  std::int64_t channels_;
  std::int64_t filters_;
  std::int64_t taps_;
  std::int64_t sites_;
  ActivationFunction activation_;
  Blend blend_;
  Strided<T> x_;
  Strided<T> w_;
  Strided<T> y_;
  Strided<Bias<T>> bias_;
  Strided<T> residual_;
  Point before_{};
  Point stride_{};
  Point dilation_{};
};

}  // namespace cuactor::detail
