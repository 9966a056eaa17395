#pragma once

// `IntegerMatmul` and `IntegerConv` in one form. Each side of the product is a batch of lines of
// equal depth: the rows of a and the columns of b, or the windows of x and the filters of w. An
// element of y is the dot product of one line from each side.
//
// Hardware multiplies bytes, and a byte less its zero point may not fit one. So the bytes are
// multiplied as they are, and the zero points are taken out afterwards:
//
//     Σ (a - za)(b - zb) = Σ a b - zb Σ a - za Σ b + depth za zb
//
// A u8 and its zero point are both lowered by 128 first, so that every product is one of i8. Sums
// are unsigned, which makes them wrap around without undefined behaviour.

#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/quantization/quantized_elements.hpp>

namespace cuactor::detail {

/// Sixteen i8 of a line, four in a word. Those past the line's end are zero.
using BytePack = AlignedVector<std::uint32_t, 4>;
inline constexpr int bytes_per_pack = sizeof(BytePack);

/// Times a byte, it is a word that holds the byte four times.
inline constexpr std::uint32_t in_each_byte = 0x01010101;

CUACTOR_HOST_DEVICE inline BytePack pack_filled_with(std::uint8_t byte) {
  const std::uint32_t word = byte * in_each_byte;
  return {{word, word, word, word}};
}

/// `sum` plus the dot product of two packs.
CUACTOR_HOST_DEVICE inline std::uint32_t add_products(const BytePack& a, const BytePack& b,
                                                      std::uint32_t sum) {
  static_for<4>([&](int word) {
#ifdef __CUDA_ARCH__
    sum = static_cast<std::uint32_t>(__dp4a(
        static_cast<int>(a.values[word]), static_cast<int>(b.values[word]), static_cast<int>(sum)));
#else
    for (unsigned shift = 0; shift < 32; shift += 8) {
      sum += static_cast<std::uint32_t>(static_cast<std::int8_t>(a.values[word] >> shift) *
                                        static_cast<std::int8_t>(b.values[word] >> shift));
    }
#endif
  });
  return sum;
}

/// What an element of y needs of a line, besides the dot product.
struct alignas(vector_bytes) LineSummary {
  /// The two lines' figures add up to the element's offset.
  std::int64_t output;
  std::int32_t zero_point;
  /// Of the line's bytes. It starts as zero, and whoever reads the packs adds them.
  std::uint32_t sum;

  CUACTOR_HOST_DEVICE void add(const BytePack& pack) {
    sum = add_products(pack, pack_filled_with(1), sum);
  }
};

/// Reads a tensor of i8 or u8, and its zero points, as i8.
class SignedBytes {
 public:
  SignedBytes(const TensorView& tensor, const TensorView& zero_points)
      : zero_points_(zero_points),
        shift_(tensor.dtype == DType::u8 ? 128 : 0),
        has_zero_points_(zero_points.present || shift_ != 0) {}

  /// Whether the tensor holds the bytes as they are read.
  [[nodiscard]] bool are_stored() const { return shift_ == 0; }
  /// False if every `zero_point` is sure to be 0.
  [[nodiscard]] bool has_zero_points() const { return has_zero_points_; }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int32_t zero_point(std::int64_t offset) const {
    return zero_points_.load(offset) - shift_;
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint8_t byte(const std::uint8_t* from) const {
    return static_cast<std::uint8_t>(*from ^ shift_);
  }

  /// Up to sixteen of `count` bytes that lie `step` apart.
  [[nodiscard]] CUACTOR_HOST_DEVICE BytePack pack(const std::uint8_t* from, std::int64_t step,
                                                  std::int64_t count) const {
    BytePack bytes{};
    if (count >= bytes_per_pack && step == 1 &&
        reinterpret_cast<std::uintptr_t>(from) % sizeof(BytePack) == 0) {
      bytes = *reinterpret_cast<const BytePack*>(from);
      static_for<4>([&](int word) { bytes.values[word] ^= shift_ * in_each_byte; });
      return bytes;
    }
    // Every load is made, of the first byte if need be, so that a GPU can start them all at once.
    static_for<bytes_per_pack>([&](int index) {
      const std::uint32_t loaded = byte(from + (index < count ? index * step : 0));
      bytes.values[index / 4] |= (index < count ? loaded : 0) << (8 * (index % 4));
    });
    return bytes;
  }

 private:
  QuantizedElements zero_points_;
  std::uint8_t shift_;
  bool has_zero_points_;
};

/// Writes the elements of y.
struct IntegerOutput {
  std::int32_t* y;
  std::int64_t depth;

  CUACTOR_HOST_DEVICE void store(const LineSummary& a, const LineSummary& b,
                                 std::uint32_t dot_product) const {
    const auto za = static_cast<std::uint32_t>(a.zero_point);
    const auto zb = static_cast<std::uint32_t>(b.zero_point);
    y[a.output + b.output] = static_cast<std::int32_t>(
        dot_product - (zb * a.sum) - (za * b.sum) + (static_cast<std::uint32_t>(depth) * za * zb));
  }
};

/// It can be passed to a CUDA kernel. `Lines` is `MatrixLines` or `ConvLines`, which both have:
///
/// - `count()`: the lines in each entry of the batch.
/// - `line(batch, index)`: a `Line`, whose member `summary` is a `LineSummary`.
/// - `pack(line, number)`: a `BytePack`, for a number below `packs()`.
/// - `bytes()`: its `SignedBytes`.
/// - `step()`: the distance in memory between neighbouring bytes of a pack.
template <class Lines>
struct IntegerProduct {
  Lines a;
  /// The side whose neighbouring lines lie closer together in y.
  Lines b;
  std::int64_t batches;
  /// Whether the entries of the batch lie closer together in y than the lines of a do.
  bool batches_adjoin;
  IntegerOutput output;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t packs() const {
    return divide_up(output.depth, bytes_per_pack);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t elements() const {
    return batches * a.count() * b.count();
  }
};

}  // namespace cuactor::detail
