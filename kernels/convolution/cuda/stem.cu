// One block's work in the convolution of few channels. See stem.hpp.
//
// A matrix instruction does not care in which order its 16 products and its 8 columns are numbered.
// So each thread supplies a whole quad, in one load, and receives the sums of 8 neighbouring
// filters, for one store.

#include <bit>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/convolution/cuda/stem.hpp>

namespace cuactor::detail {
namespace {

constexpr unsigned stem_threads = 128;

/// A tensor over three spatial axes, whose offsets fit 32 bits.
struct StemTensor {
  explicit StemTensor(const TensorView& tensor) : data(tensor.data) {
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      strides[axis] = static_cast<unsigned>(tensor.strides[axis]);
    }
  }

  [[nodiscard]] __device__ unsigned offset(unsigned outer, unsigned channel, uint3 point) const {
    return (outer * strides[0]) + (channel * strides[1]) + (point.x * strides[2]) +
           (point.y * strides[3]) + (point.z * strides[4]);
  }

  void* data;
  std::array<unsigned, max_spatial_rank + 2> strides{};
};

/// Numbers the points of equal boxes in row-major order.
struct StemBox {
  struct Place {
    unsigned box;
    uint3 point;
  };

  [[nodiscard]] __device__ Place place(unsigned index) const {
    const auto [line, column] = sizes[2].divide(index);
    const auto [plane, row] = sizes[1].divide(line);
    const auto [box, depth] = sizes[0].divide(plane);
    return {box, {depth, row, column}};
  }
  [[nodiscard]] __device__ unsigned index(unsigned box, uint3 point) const {
    return (((((box * sizes[0].value()) + point.x) * sizes[1].value()) + point.y) *
            sizes[2].value()) +
           point.z;
  }

  std::array<Divisor, max_spatial_rank> sizes;
};

/// Points are unsigned, so that one in the padding before x is past its end too.
struct StemProblem {
  StemTensor x;
  StemTensor w;
  StemTensor y;
  const void* bias;
  std::int64_t bias_stride;
  uint3 inputs;
  uint3 outputs;
  uint3 before;
  uint3 stride;
  uint3 dilation;
  StemBox window;
  StemBox patch;
  /// The tiles of an image.
  StemBox grid;
  Divisor pitch;
  Divisor bank_sets;
  unsigned channels;
  unsigned filters;
  unsigned terms;
  unsigned patch_quads;
  unsigned tiles;
  unsigned tile_width_bits;
  unsigned block_filters;
  /// The blocks that share the tiles.
  unsigned blocks;
  bool stores_packs;
  CheapActivation activation;
};

/// Where a quad lies in x or w, and how many of its channels do.
struct QuadSource {
  unsigned offset;
  int channels;
};

/// The block's `to[index] = the quad at source(index)`. Many loads are under way at once.
template <class Source>
__device__ __forceinline__ void gather_quads(uint2* to, unsigned count, const StemTensor& tensor,
                                             const Source& source) {
  constexpr int batch = 6;
  const auto* from = static_cast<const std::uint16_t*>(tensor.data);
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < count; first += batch * stem_threads) {
    unsigned values[batch][4];
    static_for<batch>([&](int item) {
      const QuadSource quad = source(min(first + (item * stem_threads), count - 1));
      static_for<4>([&](int channel) {
        values[item][channel] =
            channel < quad.channels ? from[quad.offset + (channel * tensor.strides[1])] : 0;
      });
    });
    static_for<batch>([&](int item) {
      if (const unsigned index = first + (item * stem_threads); index < count) {
        const unsigned* quad = values[item];
        to[index] = {quad[0] | (quad[1] << 16U), quad[2] | (quad[3] << 16U)};
      }
    });
  }
}

template <class T>
class StemBlock {
 public:
  __device__ StemBlock(const StemProblem& problem, uint2* shared)
      : p_(problem),
        weights_(shared),
        patch_(weights_ + (p_.block_filters * p_.pitch.value())),
        bias_(reinterpret_cast<float*>(patch_ + p_.patch_quads + 1)),
        term_places_(reinterpret_cast<unsigned*>(bias_ + p_.block_filters)),
        first_filter_(p_.bank_sets.divide(blockIdx.x).remainder * p_.block_filters) {}

  __device__ __forceinline__ void run() {
    place_terms();
    follow_earlier_kernels();
    gather_weights();
#pragma unroll 1
    for (unsigned tile = p_.bank_sets.divide(blockIdx.x).quotient; tile < p_.tiles;
         tile += p_.blocks) {
      auto [image, corner] = p_.grid.place(tile);
      corner.y *= stem_sites >> p_.tile_width_bits;
      corner.z <<= p_.tile_width_bits;
      gather_patch(image, corner);
      __syncthreads();
#pragma unroll 1
      for (unsigned bank = 0; bank < p_.block_filters && first_filter_ + bank < p_.filters;
           bank += stem_bank_filters) {
        Sums sums{};
        multiply(bank, sums);
        store(image, corner, first_filter_ + bank + (threadIdx.x % 4 * thread_filters), sums);
      }
      __syncthreads();
    }
  }

 private:
  static constexpr int thread_sites = 8;
  static constexpr int thread_filters = 8;
  /// For each two sites and two filters.
  using Sums = float4[thread_sites / 2][thread_filters / 2];

  /// A term that only fills up the last step reads the quad of zeros behind the patch.
  __device__ void place_terms() const {
    for (unsigned term = threadIdx.x; term < p_.pitch.value(); term += stem_threads) {
      const auto [quad, tap] = p_.window.place(term);
      const uint3 point{tap.x * p_.dilation.x, tap.y * p_.dilation.y, tap.z * p_.dilation.z};
      term_places_[term] = term < p_.terms ? p_.patch.index(quad, point) : p_.patch_quads;
    }
    if (threadIdx.x == 0) {
      patch_[p_.patch_quads] = {};
    }
  }

  __device__ __forceinline__ void gather_weights() const {
    gather_quads(weights_, p_.block_filters * p_.pitch.value(), p_.w, [&](unsigned index) {
      // Row 8 j + 2 t + e of a bank is column 2 t + e of instruction j, whose sums go to the
      // threads with a lane of t modulo 4. They are to get the filters from 8 t on.
      const auto [row, term] = p_.pitch.divide(index);
      const unsigned filter =
          first_filter_ + (row / 32 * 32) + (row / 2 % 4 * 8) + (row / 8 % 4 * 2) + (row % 2);
      const auto [quad, tap] = p_.window.place(term);
      return QuadSource{p_.w.offset(filter, quad * 4, tap),
                        filter < p_.filters ? channels_from(quad) : 0};
    });
    for (unsigned index = threadIdx.x; index < p_.block_filters; index += stem_threads) {
      const unsigned filter = first_filter_ + index;
      bias_[index] = p_.bias != nullptr && filter < p_.filters
                         ? widen(static_cast<const T*>(p_.bias)[filter * p_.bias_stride])
                         : 0;
    }
  }

  __device__ __forceinline__ void gather_patch(unsigned image, uint3 corner) const {
    const uint3 start{(corner.x * p_.stride.x) - p_.before.x,
                      (corner.y * p_.stride.y) - p_.before.y,
                      (corner.z * p_.stride.z) - p_.before.z};
    gather_quads(patch_, p_.patch_quads, p_.x, [&](unsigned index) {
      const auto [quad, within] = p_.patch.place(index);
      const uint3 point{start.x + within.x, start.y + within.y, start.z + within.z};
      const bool inside =
          (point.x < p_.inputs.x) & (point.y < p_.inputs.y) & (point.z < p_.inputs.z);
      return QuadSource{p_.x.offset(image, quad * 4, point), inside ? channels_from(quad) : 0};
    });
  }

  /// Not above zero for a quad past the last.
  [[nodiscard]] __device__ int channels_from(unsigned quad) const {
    return static_cast<int>(p_.channels - (quad * 4));
  }

  /// Where one of this thread's sites lies in the tile.
  [[nodiscard]] __device__ uint3 site_of(unsigned number) const {
    const unsigned site = (threadIdx.x / 32 * 64) + (number * 8) + (threadIdx.x % 32 / 4);
    return {0, site >> p_.tile_width_bits, site & ((1U << p_.tile_width_bits) - 1)};
  }

  __device__ __forceinline__ void multiply(unsigned bank, Sums& sums) const {
    const float* bias = bias_ + bank + (threadIdx.x % 4 * thread_filters);
    static_for<thread_filters / 2>([&](int column) {
      const float even = bias[2 * column];
      const float odd = bias[(2 * column) + 1];
      static_for<thread_sites / 2>([&](int row) { sums[row][column] = {even, odd, even, odd}; });
    });
    unsigned corners[thread_sites];
    static_for<thread_sites>([&](int number) {
      const uint3 site = site_of(number);
      corners[number] = p_.patch.index(0, {0, site.y * p_.stride.y, site.z * p_.stride.z});
    });
    const uint2* weights = weights_ + ((bank + (threadIdx.x % 32 / 4)) * p_.pitch.value());
#pragma unroll 1
    for (unsigned step = 0; step < p_.terms; step += stem_step_terms) {
      const unsigned term = step + (threadIdx.x % 4);
      const unsigned place = term_places_[term];
      uint2 w[thread_filters / 2];
      static_for<thread_filters / 2>(
          [&](int column) { w[column] = weights[(column * 8 * p_.pitch.value()) + term]; });
      static_for<thread_sites / 2>([&](int row) {
        const uint2 upper = patch_[min(corners[2 * row] + place, p_.patch_quads)];
        const uint2 lower = patch_[min(corners[(2 * row) + 1] + place, p_.patch_quads)];
        static_for<thread_filters / 2>([&](int column) {
          multiply_matrices<T>(sums[row][column], {upper.x, lower.x, upper.y, lower.y}, w[column]);
        });
      });
    }
  }

  __device__ __forceinline__ void store(unsigned image, uint3 corner, unsigned filter,
                                        const Sums& sums) const {
    static_for<thread_sites>([&](int number) {
      const uint3 site = site_of(number);
      const uint3 point{corner.x, corner.y + site.y, corner.z + site.z};
      if (filter >= p_.filters || point.y >= p_.outputs.y || point.z >= p_.outputs.z) {
        return;
      }
      typename Pack<T>::Widened values;
      static_for<thread_filters / 2>([&](int column) {
        const float4& four = sums[number / 2][column];
        values[2 * column] = number % 2 == 0 ? four.x : four.z;
        values[(2 * column) + 1] = number % 2 == 0 ? four.y : four.w;
      });
      p_.activation(values);
      T* y = static_cast<T*>(p_.y.data);
      const unsigned offset = p_.y.offset(image, filter, point);
      if (p_.stores_packs) {
        Pack<T>::store(y + offset, values);
        return;
      }
      static_for<thread_filters>([&](int lane) {
        if (filter + lane < p_.filters) {
          y[offset + (lane * p_.y.strides[1])] = convert<T>(values[lane]);
        }
      });
    });
  }

  const StemProblem& p_;
  uint2* weights_;
  uint2* patch_;
  float* bias_;
  unsigned* term_places_;
  unsigned first_filter_;
};

template <class T>
__global__ void __launch_bounds__(stem_threads, stem_blocks_per_multiprocessor)
    convolve_few_channels(const __grid_constant__ StemProblem problem) {
  extern __shared__ __align__(16) uint2 stem_room[];
  StemBlock<T>(problem, stem_room).run();
}

auto stem_kernel_for(DType dtype) {
  return dtype == DType::f16 ? convolve_few_channels<Half> : convolve_few_channels<BFloat16>;
}

/// The last three figures.
uint3 spatial_figures(const Dims& dims) {
  const std::size_t first = dims.size() - max_spatial_rank;
  return {static_cast<unsigned>(dims[first]), static_cast<unsigned>(dims[first + 1]),
          static_cast<unsigned>(dims[first + 2])};
}

}  // namespace

Result<void> prepare_stem(DType dtype, std::size_t shared_bytes) {
  return check(
      cudaFuncSetAttribute(stem_kernel_for(dtype), cudaFuncAttributeMaxDynamicSharedMemorySize,
                           static_cast<int>(shared_bytes)),
      "cudaFuncSetAttribute");
}

Result<void> convolve_stem(DeviceStream& stream, const Convolution& conv,
                           const StemTiling& tiling) {
  const std::int64_t block_filters = tiling.banks_per_block * stem_bank_filters;
  const std::int64_t bank_sets = divide_up(conv.y.shape[1], block_filters);
  StemProblem problem{.x = StemTensor(conv.x),
                      .w = StemTensor(conv.w),
                      .y = StemTensor(conv.y),
                      .bias = conv.bias.present ? conv.bias.data : nullptr,
                      .bias_stride = conv.bias.present ? conv.bias.strides[0] : 0,
                      .inputs = spatial_figures(conv.x.shape),
                      .outputs = spatial_figures(conv.y.shape),
                      .before = spatial_figures(conv.window.before),
                      .stride = spatial_figures(conv.window.stride),
                      .dilation = spatial_figures(conv.window.dilation),
                      .pitch = Divisor(tiling.pitch),
                      .bank_sets = Divisor(bank_sets),
                      .channels = static_cast<unsigned>(conv.x.shape[1]),
                      .filters = static_cast<unsigned>(conv.y.shape[1]),
                      .terms = static_cast<unsigned>(tiling.terms),
                      .patch_quads = static_cast<unsigned>(tiling.patch_quads),
                      .tiles = static_cast<unsigned>(tiling.tiles),
                      .tile_width_bits = static_cast<unsigned>(
                          std::countr_zero(static_cast<std::uint64_t>(tiling.tile[2]))),
                      .block_filters = static_cast<unsigned>(block_filters),
                      .blocks = static_cast<unsigned>(tiling.blocks),
                      .stores_packs = vector_axis(conv.y) == 1U,
                      .activation = CheapActivation::of(conv.activation).value()};
  for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
    problem.window.sizes[axis] = Divisor(conv.window.size[axis]);
    problem.patch.sizes[axis] = Divisor(tiling.patch[axis]);
    problem.grid.sizes[axis] = Divisor(divide_up(conv.y.shape[axis + 2], tiling.tile[axis]));
  }
  launch_kernel(stream, stem_kernel_for(conv.y.dtype),
                {.blocks = static_cast<unsigned>(tiling.blocks * bank_sets),
                 .threads = stem_threads,
                 .shared_bytes = tiling.shared_bytes(),
                 .early = true},
                problem);
  return check_launch("the convolution kernel for few channels");
}

}  // namespace cuactor::detail
