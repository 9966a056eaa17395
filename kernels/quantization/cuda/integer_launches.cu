#include <algorithm>
#include <cstdint>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/quantization/conv_lines.hpp>
#include <cuactor/kernels/quantization/cuda/integer_launches.hpp>
#include <cuactor/kernels/quantization/cuda/integer_tiles.cuh>
#include <cuactor/kernels/quantization/matrix_lines.hpp>

namespace cuactor::detail {
namespace {

/// A job that computes one element of y by itself.
template <class Lines>
struct IntegerDotProduct {
  IntegerProduct<Lines> product;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t outer = index / product.b.count();
    const std::int64_t inner = product.batches_adjoin ? product.batches : product.a.count();
    const std::int64_t batch = product.batches_adjoin ? outer % inner : outer / inner;
    auto a = product.a.line(batch, product.batches_adjoin ? outer / inner : outer % inner);
    auto b = product.b.line(batch, index % product.b.count());
    std::uint32_t sum = 0;
    for (std::int64_t number = 0; number < product.packs(); ++number) {
      const BytePack from_a = product.a.pack(a, number);
      const BytePack from_b = product.b.pack(b, number);
      a.summary.add(from_a);
      b.summary.add(from_b);
      sum = add_products(from_a, from_b, sum);
    }
    product.output.store(a.summary, b.summary, sum);
  }
};

/// A job is a row.
template <class Lines>
__global__ void __launch_bounds__(max_block_threads)
    pack_integer_lines(const __grid_constant__ Lines lines, PackedLines to, std::int64_t packs,
                       ThreadGrouping grouping) {
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& group) {
    const std::int64_t row = job % to.rows;
    auto line = lines.line(job / to.rows, row < to.lines ? row : to.lines - 1);
    // `share` would unroll this long body.
#pragma unroll 1
    for (std::int64_t number = group.first(); number < packs; number += group.size()) {
      const BytePack pack = lines.pack(line, number);
      line.summary.add(pack);
      if (to.packs != nullptr) {
        to.packs[(job * packs) + number] = pack;
      }
    }
    line.summary.sum = group.reduce(line.summary.sum, Sum{});
    if (group.leads()) {
      to.summaries[job] = line.summary;
    }
  });
}

/// A job that turns cuBLASLt's dot products into elements of y: those of one column, in a band of
/// rows. It loads them all before it stores any, so that it waits for memory only once.
struct ZeroPointCorrection {
  static constexpr int band = 8;

  const std::uint32_t* dot_products;
  std::int64_t batch_stride;
  std::int64_t row_stride;
  std::int64_t bands;
  PackedLines a;
  PackedLines b;
  IntegerOutput output;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t outer = index / b.lines;
    const std::int64_t line = index - (outer * b.lines);
    const std::int64_t batch = outer / bands;
    const std::int64_t top = (outer - (batch * bands)) * band;
    const std::uint32_t* from = dot_products + (batch * batch_stride) + line;
    const LineSummary* rows = a.summaries + (batch * a.rows);
    const LineSummary column = b.summaries[(batch * b.rows) + line];
    std::uint32_t loaded[band];
    LineSummary summaries[band];
    static_for<band>([&](int which) {
      const std::int64_t row = top + which < a.rows ? top + which : top;
      loaded[which] = from[row * row_stride];
      summaries[which] = rows[row];
    });
    static_for<band>([&](int which) {
      if (top + which < a.rows) {
        output.store(summaries[which], column, loaded[which]);
      }
    });
  }
};

}  // namespace

template <class Lines>
Result<void> IntegerLaunches<Lines>::multiply_tiles(DeviceStream& stream,
                                                    const IntegerProduct<Lines>& product) {
  const std::int64_t tiles = product.batches * tiles_along(product.a) * tiles_along(product.b);
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(tiles, 1 << 20));
  launch_kernel(stream, multiply_integer_tiles<Lines>, {blocks, IntegerTile::threads}, product);
  return check_launch("the tiled integer product's kernel");
}

template <class Lines>
Result<void> IntegerLaunches<Lines>::multiply_elements(DeviceStream& stream,
                                                       const IntegerProduct<Lines>& product) {
  for_each_on_cuda(stream, product.elements(), IntegerDotProduct<Lines>{product});
  return check_launch("the integer product's kernel");
}

template <class Lines>
Result<void> IntegerLaunches<Lines>::pack(DeviceStream& stream,
                                          const IntegerProduct<Lines>& product, const Lines& lines,
                                          const PackedLines& to) {
  const std::int64_t jobs = product.batches * to.rows;
  const std::int64_t packs = to.packs != nullptr || to.summed ? product.packs() : 0;
  // A thread waits for each pack in turn. So while there are few, each counts as several items,
  // which gives a line more threads.
  const std::int64_t weight = jobs * packs < (1 << 19) ? 4 : 1;
  // Where a line's bytes lie apart, the next line's usually lie beside them.
  const ThreadGrouping grouping =
      ThreadGrouping::of({.jobs = jobs,
                          .job_distance = lines.step() == 1 ? INT64_MAX : 1,
                          .items = weight * packs,
                          .item_distance = bytes_per_pack});
  launch_kernel(stream, pack_integer_lines<Lines>,
                {.blocks = grouping.blocks(), .threads = grouping.threads(), .early = true}, lines,
                to, packs, grouping);
  return check_launch("the kernel that packs an integer product");
}

template struct IntegerLaunches<MatrixLines>;
template struct IntegerLaunches<ConvLines>;

Result<void> take_out_zero_points(DeviceStream& stream, const TensorView& dot_products,
                                  const PackedLines& a, const PackedLines& b,
                                  const IntegerOutput& output) {
  const std::int64_t bands = divide_up(a.rows, ZeroPointCorrection::band);
  for_each_on_cuda(
      stream, dot_products.shape[0] * bands * b.lines,
      ZeroPointCorrection{static_cast<const std::uint32_t*>(dot_products.data),
                          dot_products.strides[0], dot_products.strides[1], bands, a, b, output});
  return check_launch("the kernel that takes out zero points");
}

}  // namespace cuactor::detail
