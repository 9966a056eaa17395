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
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& group) {
    const std::int64_t row = job % to.rows;
    auto line = lines.line(job / to.rows, row < to.lines ? row : to.lines - 1);
    // `share` would unroll this long body.
#pragma unroll 1
    for (std::int64_t number = group.first(); number < packs; number += group.size()) {
      const BytePack pack = lines.pack(line, number);
      line.summary.add(pack);
      to.packs[(job * packs) + number] = pack;
    }
    line.summary.sum = group.reduce(line.summary.sum, Sum{});
    if (group.leads()) {
      to.summaries[job] = line.summary;
    }
  });
}

/// A job that turns one of cuBLASLt's dot products into an element of y.
struct ZeroPointCorrection {
  const std::uint32_t* dot_products;
  PackedLines a;
  PackedLines b;
  IntegerOutput output;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t row = index / b.rows;
    const std::int64_t column = index % b.rows;
    if (column < b.lines) {
      output.store(a.summaries[row], b.summaries[(row / a.rows * b.rows) + column],
                   dot_products[index]);
    }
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
                                          const IntegerProduct<Lines>& product,
                                          const PackedLines& a, const PackedLines& b) {
  const auto pack_side = [&](const Lines& lines, const PackedLines& to) {
    // Where a line's bytes lie apart, the next line's usually lie beside them.
    const ThreadGrouping grouping =
        ThreadGrouping::of({.jobs = product.batches * to.rows,
                            .job_distance = lines.step() == 1 ? INT64_MAX : 1,
                            .items = product.packs(),
                            .item_distance = bytes_per_pack});
    launch_kernel(stream, pack_integer_lines<Lines>, {grouping.blocks(), grouping.threads()}, lines,
                  to, product.packs(), grouping);
  };
  pack_side(product.a, a);
  pack_side(product.b, b);
  return check_launch("the kernel that packs an integer product");
}

template struct IntegerLaunches<MatrixLines>;
template struct IntegerLaunches<ConvLines>;

Result<void> take_out_zero_points(DeviceStream& stream, const TensorView& dot_products,
                                  const PackedLines& a, const PackedLines& b,
                                  const IntegerOutput& output) {
  const auto* sums = static_cast<const std::uint32_t*>(dot_products.data);
  for_each_on_cuda(stream, dot_products.count(), ZeroPointCorrection{sums, a, b, output});
  return check_launch("the kernel that takes out zero points");
}

}  // namespace cuactor::detail
