#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include <cuactor/messages/sender.hpp>

namespace cuactor::bench {

/// An endless sequence of seeded standard normal values, as PyTorch's side has them. It repeats
/// after a prime number of them, so that gigabytes are quick to make.
template <class T>
class Noise {
 public:
  explicit Noise(std::uint32_t seed) : period_(length) {
    std::mt19937 engine(seed);
    std::normal_distribution<float> normal;
    std::ranges::generate(period_, [&] { return T{normal(engine)}; });
  }

  double operator[](std::int64_t index) const {
    return static_cast<float>(period_[static_cast<std::size_t>(index) % length]);
  }

  [[nodiscard]] std::vector<T> first(std::size_t count) const {
    std::vector<T> values;
    values.reserve(count);
    while (values.size() < count) {
      const auto part = std::span(period_).first(std::min(length, count - values.size()));
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

  /// In row-major order, whatever the format.
  [[nodiscard]] Tensor<T> upload(const Sender& gpu, const Dims& shape,
                                 Format format = Format::row_major) const {
    const auto count = static_cast<std::size_t>(detail::Layout::packed(shape).count());
    return gpu.upload<T>(shape, first(count), format);
  }

 private:
  static constexpr std::size_t length = 262147;
  std::vector<T> period_;
};

}  // namespace cuactor::bench
