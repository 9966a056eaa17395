#pragma once

#include <array>
#include <cstdint>

#include <cuactor/kernels/convolution/problem.hpp>
#include <cuactor/kernels/quantization/integer_product.hpp>

namespace cuactor::detail {

/// The windows of x or the filters of w, as a side of an `IntegerProduct` whose batch is the
/// groups. A line runs tap by tap, and within a tap through the group's channels.
class ConvLines {
  /// Only its index arithmetic is used, which is the same for u8.
  using Geometry = ConvProblem<std::int8_t>;

 public:
  struct Line {
    LineSummary summary;
    /// A window has a group and a site, and a filter has its number among all groups'.
    std::int64_t group_or_filter;
    Geometry::Site site;
  };

  /// For the arguments of `integer_conv_kernel`.
  static IntegerProduct<ConvLines> product_of(const Arguments& arguments);

  [[nodiscard]] const SignedBytes& bytes() const { return bytes_; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const {
    return are_filters_ ? geometry_.filters() : geometry_.sites();
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t step() const {
    return are_filters_ ? geometry_.weight_step() : geometry_.input_step();
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Line line(std::int64_t group, std::int64_t index) const {
    if (are_filters_) {
      const std::int64_t filter = (group * geometry_.filters()) + index;
      return {
          {filter * y_strides_[1], bytes_.zero_point(filter * zero_point_stride_), 0}, filter, {}};
    }
    const Geometry::Site site = geometry_.site(index);
    const std::int64_t output = (site.image * y_strides_[0]) + (site.point[0] * y_strides_[2]) +
                                (site.point[1] * y_strides_[3]) + (site.point[2] * y_strides_[4]);
    return {{output, bytes_.zero_point(0), 0}, group, site};
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE BytePack pack(const Line& line, std::int64_t number) const {
    const std::int64_t channels = geometry_.channels();
    const std::int64_t first = number * bytes_per_pack;
    const auto padding = static_cast<std::uint8_t>(line.summary.zero_point);
    std::int64_t channel = first % channels;
    Geometry::Point tap = geometry_.tap_at(first / channels);
    const std::uint8_t* from = first_channel(line, tap);
    if (channel + bytes_per_pack <= channels) {
      return from == nullptr ? pack_filled_with(padding)
                             : bytes_.pack(from + (channel * step()), step(), bytes_per_pack);
    }
    // The pack spans several taps. Two halves, unlike an array, can stay in registers.
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    const std::int64_t left = (geometry_.taps() * channels) - first;
    const int count = left < bytes_per_pack ? static_cast<int>(left) : bytes_per_pack;
    for (int index = 0; index < count; ++index, ++channel) {
      if (channel == channels) {
        channel = 0;
        geometry_.advance(tap);
        from = first_channel(line, tap);
      }
      const std::uint64_t byte = from == nullptr ? padding : bytes_.byte(from + (channel * step()));
      const std::uint64_t placed = byte << (8 * (index % 8));
      low |= index < 8 ? placed : 0;
      high |= index < 8 ? 0 : placed;
    }
    return {{static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32U),
             static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32U)}};
  }

 private:
  ConvLines(const Convolution& conv, const TensorView& zero_points, bool are_filters);

  /// Null in the padding.
  [[nodiscard]] CUACTOR_HOST_DEVICE const std::uint8_t* first_channel(
      const Line& line, const Geometry::Point& tap) const {
    return reinterpret_cast<const std::uint8_t*>(
        are_filters_ ? geometry_.weights(line.group_or_filter, tap)
                     : geometry_.inputs(line.site, tap, line.group_or_filter));
  }

  Geometry geometry_;
  SignedBytes bytes_;
  std::array<std::int64_t, 2 + max_spatial_rank> y_strides_{};
  std::int64_t zero_point_stride_;
  bool are_filters_;
};

}  // namespace cuactor::detail
