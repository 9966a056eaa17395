#pragma once

// One block's work in a tiled convolution. See tiled.hpp.

#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/attention/cuda/split_tf32.cuh>
#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/convolution/cuda/tiled.hpp>

namespace cuactor::detail {

/// Positions are unsigned, so that one in the padding before x is past its end too.
struct TiledProblem {
  struct Axis {
    unsigned input;
    Divisor output;
    unsigned before;
    unsigned stride;
    unsigned dilation;
  };

  const void* x;
  const void* w;
  const void* bias;
  const void* residual;
  void* y;
  Axis down;
  Axis across;
  Divisor channels;
  Divisor window_width;
  Divisor filter_tiles;
  Divisor parts;
  unsigned sites;
  unsigned filters;
  unsigned depth;
  unsigned part_slices;
  /// The sites of one image, and whether y has each filter's together, as channels first does.
  Divisor image_sites;
  bool planar;
  /// Whether y is channels last, in whole packs.
  bool stores_packs;
  CheapActivation activation;
};

inline constexpr unsigned tile_threads = 128;

/// Shared memory holds a few slices, each with a row for every site and then every filter. Later it
/// holds the sums.
template <unsigned sites>
struct TileRoom {
  static constexpr unsigned stages = sites == 64 ? 4 : 3;
  static constexpr unsigned row_bytes = slice_bytes;
  static constexpr unsigned stage_bytes = (sites + tile_filters) * row_bytes;
  static constexpr unsigned sums_pitch = tile_filters + 8;

  static constexpr std::size_t bytes(unsigned slices) {
    return std::max<std::size_t>((slices < stages ? slices : stages) * stage_bytes,
                                 sites * sums_pitch * sizeof(float));
  }
  /// Each row has its packs in another order, so that a column of them covers all banks.
  __device__ static unsigned place(unsigned row, unsigned byte) {
    return (row * row_bytes) + (byte ^ ((row % 8) * 16));
  }
};

/// Its four warps take a quarter each. `run` channels are loaded at a time.
template <class T, unsigned sites, unsigned run>
class ConvTile {
 public:
  using Room = TileRoom<sites>;

  /// Touches no tensor. `corners` is shared, with room for each site.
  __device__ ConvTile(const TiledProblem& problem, uint4* corners, float* shared)
      : p_(problem),
        corners_(corners),
        sums_(shared),
        stages_(static_cast<unsigned>(__cvta_generic_to_shared(shared))) {
    const auto [tile, part] = p_.parts.divide(blockIdx.x);
    const auto [site_tile, filter_tile] = p_.filter_tiles.divide(tile);
    part_ = part;
    first_site_ = site_tile * sites;
    first_filter_ = filter_tile * tile_filters;
    begin_ = part * p_.part_slices * slice_depth;
    end_ = min(p_.depth, begin_ + (p_.part_slices * slice_depth));
    if (threadIdx.x < sites) {
      // Rows past the last site repeat it, and are never stored.
      corners[threadIdx.x] = corner_of(min(first_site_ + threadIdx.x, p_.sites - 1));
    }
    __syncthreads();
  }

  /// Hides the weights' way from memory behind the kernel before.
  __device__ void prefetch_weights() const {
    const unsigned filter = first_filter_ + threadIdx.x;
    if (run == width && first_site_ == 0 && threadIdx.x < tile_filters && filter < p_.filters &&
        begin_ < end_) {
      prefetch_packs(static_cast<const T*>(p_.w) + (filter * p_.depth) + begin_, end_ - begin_);
    }
  }

  __device__ __forceinline__ void compute() {
#pragma unroll 1
    for (unsigned stage = 0; stage < Room::stages; ++stage) {
      load_slice(begin_ + (stage * slice_depth), stage);
    }
    // Early, so that the products hide their latency. Those of f32 leave no registers for that.
    if constexpr (!splits) {
      load_terms();
    }
    unsigned stage = 0;
#pragma unroll 1
    for (unsigned at = begin_; at < end_; at += slice_depth) {
      await_copy_groups<Room::stages - 1>();
      __syncthreads();
      if constexpr (splits) {
        multiply_split_slice(stage);
      } else {
        multiply_slice(at, stage);
      }
      __syncthreads();
      load_slice(at + (Room::stages * slice_depth), stage);
      stage = stage + 1 == Room::stages ? 0 : stage + 1;
    }
    share_sums();
    if constexpr (splits) {
      load_terms();
    }
    meet_cluster(static_cast<int>(p_.parts.value()));
    if (p_.stores_packs) {
      finish();
    } else {
      finish_elements();
    }
    leave_cluster(static_cast<int>(p_.parts.value()));
  }

 private:
  static constexpr bool splits = std::is_same_v<T, float>;
  static constexpr unsigned slice_depth = slice_bytes / sizeof(T);
  static constexpr int warp_rows = sites / 32;
  static constexpr int warp_columns = tile_filters / 16;
  static constexpr unsigned width = full_width<T>;
  static constexpr unsigned output_lines = tile_threads / (tile_filters / width);
  static constexpr int outputs = sites / output_lines;

  /// Where a site's window starts: its offset in x, its row and its column.
  [[nodiscard]] __device__ uint4 corner_of(unsigned site) const {
    const auto [line, column] = p_.across.output.divide(site);
    const auto [sample, row] = p_.down.output.divide(line);
    const unsigned top = (row * p_.down.stride) - p_.down.before;
    const unsigned left = (column * p_.across.stride) - p_.across.before;
    return {((((sample * p_.down.input) + top) * p_.across.input) + left) * p_.channels.value(),
            top, left, 0};
  }

  /// Always ends a group of copies, which is empty past the part's end.
  __device__ __forceinline__ void load_slice(unsigned slice, unsigned stage) const {
    constexpr unsigned runs = slice_depth / run;
    constexpr unsigned lines = tile_threads / runs;
    if (slice < end_) {
      const unsigned column = (threadIdx.x % runs) * run;
      const unsigned line = threadIdx.x / runs;
      const unsigned at = slice + column;
      const unsigned to =
          stages_ + (stage * Room::stage_bytes) + Room::place(line, column * sizeof(T));
      const auto [tap, channel] = p_.channels.divide(at);
      const auto [tap_row, tap_column] = p_.window_width.divide(tap);
      const unsigned down = tap_row * p_.down.dilation;
      const unsigned across = tap_column * p_.across.dilation;
      const unsigned shift = (((down * p_.across.input) + across) * p_.channels.value()) + channel;
      const bool within = at < end_;
      static_for<sites / lines>([&](unsigned turn) {
        const uint4 corner = corners_[line + (turn * lines)];
        const bool wanted =
            within & (corner.y + down < p_.down.input) & (corner.z + across < p_.across.input);
        start_copy<run * sizeof(T)>(to + (turn * lines * Room::row_bytes),
                                    static_cast<const T*>(p_.x) + (wanted ? corner.x + shift : 0),
                                    wanted);
      });
      static_for<tile_filters / lines>([&](unsigned turn) {
        const unsigned filter = first_filter_ + line + (turn * lines);
        const bool wanted = within & (filter < p_.filters);
        start_copy<run * sizeof(T)>(
            to + ((sites + (turn * lines)) * Room::row_bytes),
            static_cast<const T*>(p_.w) + (wanted ? (filter * p_.depth) + at : 0), wanted);
      });
    }
    end_copy_group();
  }

  __device__ static unsigned warp_site() { return (threadIdx.x / 64) * (sites / 2); }
  __device__ static unsigned warp_filter() { return (threadIdx.x / 32 % 2) * (tile_filters / 2); }

  __device__ __forceinline__ void multiply_slice(unsigned slice, unsigned stage) {
    const unsigned start = stages_ + (stage * Room::stage_bytes);
    const unsigned lane = threadIdx.x % 32;
    const unsigned site = warp_site() + (lane % 16);
    const unsigned filter = sites + warp_filter() + (lane % 8) + (lane / 16 * 8);
    static_for<slice_depth / 16>([&](unsigned step) {
      // With so few channels, much of the last slice may be zeros.
      if (run < width && slice + (step * 16) >= end_) {
        return;
      }
      uint4 w[warp_columns / 2];
      static_for<warp_columns / 2>([&](unsigned pair) {
        w[pair] = load_matrices(
            start + Room::place(filter + (pair * 16), (step * 32) + (lane / 8 % 2 * 16)));
      });
      static_for<warp_rows>([&](unsigned row) {
        const uint4 x =
            load_matrices(start + Room::place(site + (row * 16), (step * 32) + (lane / 16 * 16)));
        static_for<warp_columns / 2>([&](unsigned pair) {
          multiply_matrices<T>(held_[row][2 * pair], x, {w[pair].x, w[pair].y});
          multiply_matrices<T>(held_[row][(2 * pair) + 1], x, {w[pair].z, w[pair].w});
        });
      });
    });
  }

  /// Splitting is most of the instructions here, so this does without `split`'s test for overflow:
  /// a product that is rounded towards zero stays finite.
  __device__ static attention::flash::SplitFloat split_one(unsigned bits) {
    const float value = __uint_as_float(bits);
    const unsigned high = __float_as_uint(__fmul_rz(value, 0x1.0018p0F)) & 0xFFFFE000U;
    return {high, __float_as_uint(value - __uint_as_float(high))};
  }

  /// Tensor cores cut their sums off, and in a long sum those errors would add up. So they get only
  /// two steps at a time of the high parts' sum, and ordinary additions, which round, do the rest.
  __device__ __forceinline__ void multiply_split_slice(unsigned stage) {
    namespace tf32 = attention::flash;
    const unsigned start = stages_ + (stage * Room::stage_bytes);
    const unsigned lane = threadIdx.x % 32;
    const unsigned site = warp_site() + (lane % 16);
    const unsigned filter = sites + warp_filter() + (lane % 8);
    const auto split = [](uint4 bits) {
      return tf32::SplitOperand{
          {split_one(bits.x), split_one(bits.y), split_one(bits.z), split_one(bits.w)}};
    };
#pragma unroll 1
    for (unsigned half = 0; half < 2; ++half) {
      tf32::SplitOperand w[warp_columns];
      static_for<warp_columns>([&](unsigned column) {
        w[column] = split(load_matrices(
            start + Room::place(filter + (column * 8), (half * 64) + (lane / 8 * 16))));
      });
      static_for<warp_rows>([&](unsigned row) {
        tf32::SplitSums sums[warp_columns];
        static_for<warp_columns>([&](int column) { sums[column] = {{}, low_[row][column]}; });
        static_for<2>([&](unsigned step) {
          const tf32::SplitOperand x =
              split(load_matrices(start + Room::place(site + (row * 16), (half * 64) + (step * 32) +
                                                                             (lane / 16 * 16))));
          static_for<warp_columns>([&](int column) {
            tf32::multiply_split(sums[column], x, w[column].values[2 * step],
                                 w[column].values[(2 * step) + 1]);
          });
        });
        static_for<warp_columns>([&](int column) {
          float4& held = held_[row][column];
          const float4& high = sums[column].high;
          held = {held.x + high.x, held.y + high.y, held.z + high.z, held.w + high.w};
          low_[row][column] = sums[column].low;
        });
      });
    }
  }

  __device__ __forceinline__ void share_sums() const {
    const unsigned lane = threadIdx.x % 32;
    float* first =
        sums_ + ((warp_site() + (lane / 4)) * Room::sums_pitch) + warp_filter() + (lane % 4 * 2);
    static_for<warp_rows>([&](unsigned row) {
      static_for<warp_columns>([&](unsigned column) {
        const float4 sums =
            splits ? attention::flash::SplitSums{held_[row][column], low_[row][column]}.joined()
                   : held_[row][column];
        float* to = first + (row * 16 * Room::sums_pitch) + (column * 8);
        *reinterpret_cast<float2*>(to) = {sums.x, sums.y};
        *reinterpret_cast<float2*>(to + (8 * Room::sums_pitch)) = {sums.z, sums.w};
      });
    });
  }

  __device__ static unsigned output_column() {
    return threadIdx.x % (tile_filters / width) * width;
  }

  /// Calls `function(turn, row of the tile, offset in y)` for the packs that this thread writes.
  template <class Function>
  __device__ __forceinline__ void for_each_output(const Function& function) const {
    const unsigned filter = first_filter_ + output_column();
    const unsigned line = threadIdx.x / (tile_filters / width);
    static_for<outputs>([&](unsigned turn) {
      const unsigned row = (((turn * output_lines) + line) * p_.parts.value()) + part_;
      if (row < sites && first_site_ + row < p_.sites && filter < p_.filters) {
        function(turn, row, ((first_site_ + row) * p_.filters) + filter);
      }
    });
  }

  __device__ __forceinline__ void load_terms() {
    if (!p_.stores_packs) {
      return;
    }
    if (const unsigned filter = first_filter_ + output_column();
        p_.bias != nullptr && filter < p_.filters) {
      bias_ = Pack<T>::load(static_cast<const T*>(p_.bias) + filter);
    }
    if (p_.residual != nullptr) {
      for_each_output([&](unsigned turn, unsigned /*row*/, unsigned offset) {
        residual_[turn] = Pack<T>::load(static_cast<const T*>(p_.residual) + offset);
      });
    }
  }

  __device__ __forceinline__ void finish() const {
    const auto bias = bias_.widened();
    const int parts = static_cast<int>(p_.parts.value());
    for_each_output([&](unsigned turn, unsigned row, unsigned offset) {
      using Sums = AlignedVector<float, 4>;
      const auto* own =
          reinterpret_cast<const Sums*>(sums_ + (row * Room::sums_pitch) + output_column());
      typename Pack<T>::Widened y{};
      const auto add = [&](const Sums* from) {
        static_for<width / 4>([&](int quad) {
          const Sums sums = from[quad];
          static_for<4>([&](int lane) { y[(quad * 4) + lane] += sums.values[lane]; });
        });
      };
      if (parts == 1) {
        add(own);
      } else {
#pragma unroll 1
        for (int part = 0; part < parts; part += 2) {
          add(in_block(own, part));
          add(in_block(own, part + 1));
        }
      }
      const auto residual = residual_[turn].widened();
      static_for<width>([&](int lane) { y[lane] = y[lane] + bias[lane] + residual[lane]; });
      p_.activation(y);
      Pack<T>::store(static_cast<T*>(p_.y) + offset, y);
    });
  }

  /// For any other y. A thread takes four neighbouring filters at one site, and a warp's threads
  /// take what lies together in y.
  __device__ __forceinline__ void finish_elements() const {
    constexpr unsigned quads = tile_filters / 4;
    const unsigned parts = p_.parts.value();
    const unsigned filter_stride = p_.planar ? p_.image_sites.value() : 1;
#pragma unroll 2
    for (unsigned job = (part_ * tile_threads) + threadIdx.x; job < sites * quads;
         job += parts * tile_threads) {
      const unsigned row = p_.planar ? job % sites : job / quads;
      const unsigned column = (p_.planar ? job / sites : job % quads) * 4;
      const unsigned filter = first_filter_ + column;
      if (first_site_ + row >= p_.sites || filter >= p_.filters) {
        continue;
      }
      const auto* own = reinterpret_cast<const AlignedVector<float, 4>*>(
          sums_ + (row * Room::sums_pitch) + column);
      std::array<float, 4> y{};
#pragma unroll 1
      for (unsigned part = 0; part < parts; ++part) {
        const auto sums = parts == 1 ? *own : *in_block(own, static_cast<int>(part));
        static_for<4>([&](int lane) { y[lane] += sums.values[lane]; });
      }
      const auto [image, pixel] = p_.image_sites.divide(first_site_ + row);
      const unsigned offset = (image * p_.image_sites.value() * p_.filters) +
                              (pixel * (p_.planar ? 1 : p_.filters)) + (filter * filter_stride);
      const auto add = [&](const void* term, unsigned first, unsigned stride) {
        static_for<4>([&](int lane) {
          if (term != nullptr && filter + lane < p_.filters) {
            y[lane] += widen(static_cast<const T*>(term)[first + (lane * stride)]);
          }
        });
      };
      add(p_.bias, filter, 1);
      add(p_.residual, offset, filter_stride);
      p_.activation(y);
      static_for<4>([&](int lane) {
        if (filter + lane < p_.filters) {
          static_cast<T*>(p_.y)[offset + (lane * filter_stride)] = convert<T>(y[lane]);
        }
      });
    }
  }

  const TiledProblem& p_;
  const uint4* corners_;
  float* sums_;
  unsigned stages_;
  unsigned part_;
  unsigned first_site_;
  unsigned first_filter_;
  /// Of this block's part of the depth.
  unsigned begin_;
  unsigned end_;
  float4 held_[warp_rows][warp_columns]{};
  /// For f32: the sums of the products with a low part.
  float4 low_[warp_rows][warp_columns]{};
  Pack<T> bias_;
  Pack<T> residual_[outputs];
};

}  // namespace cuactor::detail
