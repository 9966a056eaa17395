// The mock copies lines into tiles of 16-bit numbers, whose dot products compilers vectorize.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/quantization/conv_lines.hpp>
#include <cuactor/kernels/quantization/integer_kernels.hpp>
#include <cuactor/kernels/quantization/matrix_lines.hpp>

namespace cuactor::detail {
namespace {

/// Consecutive lines of one side.
struct WidenedLines {
  /// A line of a meets this many lines of b at once, so that it is loaded less often.
  static constexpr std::size_t band = 4;

  /// Copies up to `most` lines, from `first` on. There is then room for whole bands.
  template <class Lines>
  void load(const Lines& lines, std::int64_t batch, std::int64_t first, std::int64_t most,
            std::int64_t packs) {
    const auto count = static_cast<std::size_t>(std::min(most, lines.count() - first));
    length = static_cast<std::size_t>(packs * bytes_per_pack);
    summaries.resize(count);
    values.resize((count + band - 1) / band * band * length);
    std::int16_t* to = values.data();
    for (LineSummary& summary : summaries) {
      const auto line = lines.line(batch, first++);
      const std::int16_t* start = to;
      for (std::int64_t number = 0; number < packs; ++number) {
        using Bytes = std::array<std::int8_t, bytes_per_pack>;
        to = std::ranges::copy(std::bit_cast<Bytes>(lines.pack(line, number)), to).out;
      }
      summary = line.summary;
      summary.sum = static_cast<std::uint32_t>(std::accumulate(start, start + length, 0LL));
    }
  }

  std::size_t length = 0;
  std::vector<std::int16_t> values;
  std::vector<LineSummary> summaries;
};

using BandSums = std::array<std::uint32_t, WidenedLines::band>;

BandSums multiply_band(const std::int16_t* a, const std::int16_t* b, std::size_t length) {
  // Only signed sums are vectorized well, so they are cut where they could overflow.
  constexpr auto longest = static_cast<std::size_t>(max_i32_products);
  BandSums sums{};
  for (std::size_t first = 0; first < length; first += longest) {
    const std::size_t end = std::min(length, first + longest);
    std::int32_t part[WidenedLines::band] = {};
    for (std::size_t index = first; index < end; ++index) {
      part[0] += a[index] * b[index];
      part[1] += a[index] * b[index + length];
      part[2] += a[index] * b[index + (2 * length)];
      part[3] += a[index] * b[index + (3 * length)];
    }
    for (std::size_t line = 0; line < sums.size(); ++line) {
      sums[line] += static_cast<std::uint32_t>(part[line]);
    }
  }
  return sums;
}

void multiply_widened(const WidenedLines& a, const WidenedLines& b, const IntegerOutput& output) {
  for (std::size_t first = 0; first < b.summaries.size(); first += WidenedLines::band) {
    const std::size_t columns = std::min(WidenedLines::band, b.summaries.size() - first);
    for (std::size_t row = 0; row < a.summaries.size(); ++row) {
      const BandSums sums = multiply_band(a.values.data() + (row * a.length),
                                          b.values.data() + (first * b.length), a.length);
      for (std::size_t column = 0; column < columns; ++column) {
        output.store(a.summaries[row], b.summaries[first + column], sums[column]);
      }
    }
  }
}

template <class Lines>
void integer_product_on_host(const Arguments& arguments) {
  constexpr std::int64_t tile_packs = 1 << 16;
  const IntegerProduct<Lines> product = Lines::product_of(arguments);
  const std::int64_t packs = product.packs();
  const std::int64_t tile = std::clamp<std::int64_t>(tile_packs / (packs + 1), 1, 256);
  WidenedLines a;
  WidenedLines b;
  for (std::int64_t batch = 0; batch < product.batches; ++batch) {
    for (std::int64_t top = 0; top < product.a.count(); top += tile) {
      a.load(product.a, batch, top, tile, packs);
      for (std::int64_t left = 0; left < product.b.count(); left += tile) {
        // A single tile of b serves all the tiles of a.
        if (top == 0 || product.b.count() > tile) {
          b.load(product.b, batch, left, tile, packs);
        }
        multiply_widened(a, b, product.output);
      }
    }
  }
}

}  // namespace

const Kernel integer_matmul_kernel{
    .mock = {.build = build_on_host<integer_product_on_host<MatrixLines>>},
    .cuda = {.build = CUACTOR_IF_CUDA(build_integer_matmul_on_cuda)},
    .name = "integer_matmul"};
const Kernel integer_conv_kernel{
    .mock = {.build = build_on_host<integer_product_on_host<ConvLines>>},
    .cuda = {.build = CUACTOR_IF_CUDA(build_integer_conv_on_cuda)},
    .name = "integer_conv"};

}  // namespace cuactor::detail
