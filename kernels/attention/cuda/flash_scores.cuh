#pragma once

// From a tile of products to the softmax's input, and dropout. The block first puts the bias and
// the dropout mask in shared memory, as [rows, keys]. From there a thread can read them for a tile
// of scores or for its transpose.

#include <cuactor/kernels/attention/cuda/flash_job.cuh>

namespace cuactor::detail::attention::flash {

inline constexpr float log2_e = 1.44269504F;

/// `std::exp2` in one instruction. Results below 2⁻¹²⁶ become 0.
__device__ inline float fast_exp2(float x) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}
__device__ inline float fast_exp(float x) {
  return fast_exp2(x * log2_e);
}

/// Sets `bit` if `value` exceeds `limit`. The compiler would take three instructions for this.
__device__ inline void set_if_above(std::uint32_t& bits, std::uint32_t bit, std::uint32_t value,
                                    std::uint32_t limit) {
  asm("{.reg .pred above; setp.gt.u32 above, %1, %2; @above or.b32 %0, %0, %3;}"
      : "+r"(bits)
      : "r"(value), "r"(limit), "r"(bit));
}

/// Which weights of a tile dropout keeps, a bit for each.
class alignas(16) KeptBits {
 public:
  /// Each thread draws 32 keys of one row, so that all four words of each Philox block are used.
  template <class T>
  __device__ void draw(const Place<T>& job, const Corner& corner) {
    const FlashProblem& p = job.p;
    const int row = thread() % tile_rows;
    const int word = thread() / tile_rows;
    const int key = corner.key + (32 * word);
    if (!corner.live.holds(corner.row + row) || key >= p.keys) {
      return;
    }
    const std::uint64_t index = p.weight_index(job.query(corner.row + row), key);
    const Reseeding added = p.reseeding == nullptr ? Reseeding{} : *p.reseeding;
    const auto most_dropped = static_cast<std::uint32_t>(p.least_kept - 1);
    const auto bits_from = [&]<std::size_t count>(std::uint64_t block) {
      const auto random =
          philox_blocks<count>(p.given.seed + added.seed, block, p.given.offset + added.offset);
      std::uint32_t bits = 0;
      static_for<4 * count>(
          [&](int n) { set_if_above(bits, 1U << n, random[n / 4][n % 4], most_dropped); });
      return bits;
    };
    std::uint32_t bits = bits_from.template operator()<8>(index / 4);
    if (const auto skipped = static_cast<unsigned>(index % 4); skipped != 0) {
      bits = __funnelshift_r(bits, bits_from.template operator()<1>((index / 4) + 8), skipped);
    }
    words_[word][row] = bits;
  }

  /// For an element of the thread's `Scores`.
  template <bool by_keys>
  [[nodiscard]] __device__ bool keeps(int half, int column) const {
    if constexpr (by_keys) {
      const std::uint32_t word = words_[first_row_of_warp() / 32][own_column() + column];
      return (word & (1U << (own_row(half) % 32))) != 0;
    } else {
      const std::uint32_t word = words_[column / 32][own_row(half)] >> own_column();
      return (word & (1U << (column % 32))) != 0;
    }
  }

 private:
  std::uint32_t words_[tile_rows / 32][tile_rows];
};

/// Calls `function(drops)`. With a copy of its code for each case, no branch keeps its exponentials
/// from overlapping with its products. The code for f32 is too large to have twice.
template <class T, class Function>
__device__ void branch_on_dropout(const FlashProblem& p, const Function& function) {
  if constexpr (is_f32<T>) {
    function(p.least_kept != 0);
  } else if (p.least_kept != 0) {
    function(std::true_type{});
  } else {
    function(std::false_type{});
  }
}

/// Inlined, this would be a large part of every kernel's code.
template <class Bits>
__device__ __noinline__ void gather_bias(const Problem& p, Query query, int key, Bits hiding,
                                         Bits* to) {
  p.bias_piece(query, key, hiding).store(to);
}

/// A tile of the bias, with minus infinity where the boolean mask hides a key. Elements that the
/// lengths hide may hold anything.
template <class T>
class BiasTile {
 public:
  static constexpr int pitch = tile_rows + piece;

  /// `room` has space for both stages.
  __device__ BiasTile(const FlashProblem& p, T* room, int stage)
      : elements_(room + (stage * p.bias_rows * pitch)), rows_(p.bias_rows) {}

  /// The part for one of the block's tiles of rows.
  [[nodiscard]] __device__ BiasTile part(int tile) const {
    BiasTile later = *this;
    later.elements_ += rows_ == 1 ? 0 : tile * tile_rows * pitch;
    return later;
  }

  __device__ void start_loading(const Place<T>& job, const Corner& corner) const {
    const FlashProblem& p = job.p;
    const int column = thread() % pieces * piece;
    const int key = corner.key + column;
    const int first = thread() / pieces;
    const int end = key < p.keys ? std::min(rows_, corner.live.end - corner.row) : 0;
    const auto place = [&](int row) {
      return reinterpret_cast<Bits*>(elements_ + (row * pitch) + column);
    };
    const auto index_in = [&](const Operand& tensor, int row) {
      const Query query = job.query(corner.row + row);
      return tensor.at(query.batch, query.head, query.position) + key;
    };
    const auto copy_bias = [&](int row, std::int64_t index) {
      const T* from = static_cast<const T*>(p.bias.data) + index;
      static_for<piece / full_width<T>>([&](int n) {
        start_copy<16>(shared_address(place(row) + (n * full_width<T>)), from + (n * full_width<T>),
                       true);
      });
    };
    if (p.bias_source == BiasSource::bias_pieces && p.group == 1) {
      // The rows are evenly spaced, which saves most of the arithmetic.
      std::int64_t index = index_in(p.bias, first);
#pragma unroll 1
      for (int row = first; row < end; row += rows_at_once) {
        copy_bias(row, index);
        index += rows_at_once * p.bias.strides[2];
      }
      return;
    }
#pragma unroll 1
    for (int row = first; row < end; row += rows_at_once) {
      if (p.bias_source == BiasSource::mask_pieces) {
        const auto* flags = static_cast<const Boolean*>(p.boolean_mask.data);
        start_copy<piece>(shared_address(place(row)), flags + index_in(p.boolean_mask, row), true);
      } else if (p.bias_source == BiasSource::bias_pieces) {
        copy_bias(row, index_in(p.bias, row));
      } else {
        gather_bias(p, job.query(corner.row + row), key, Bits{hiding}, place(row));
      }
    }
  }

  /// Turns the flags that this thread has copied into a bias, in place.
  __device__ void settle(const FlashProblem& p) const {
    if (p.bias_source != BiasSource::mask_pieces) {
      return;
    }
#pragma unroll 1
    for (int row = thread() / pieces; row < rows_; row += rows_at_once) {
      T* place = elements_ + (row * pitch) + (thread() % pieces * piece);
      as_bias(*reinterpret_cast<const uint2*>(place)).store(reinterpret_cast<Bits*>(place));
    }
  }

  /// Padding leaves most tiles all zeros, or all hidden. These find that for a tile of one row, and
  /// the whole warp must call them.
  [[nodiscard]] __device__ bool adds_nothing() const { return is_row_of(0); }
  [[nodiscard]] __device__ bool hides_all() const { return is_row_of(hiding); }

  /// Makes each score into `combine(score, bias)`.
  template <bool by_keys, class Combine>
  __device__ void apply(Scores& scores, const Combine& combine) const
    requires is_f32<T>
  {
    const int row_pitch = rows_ == 1 ? 0 : pitch;
    scores.for_each([&](int half, int column, float& score) {
      const int own = own_row(half);
      const int partner = own_column() + column;
      score = combine(
          score, elements_[by_keys ? (partner * row_pitch) + own : (own * row_pitch) + partner]);
    });
  }
  template <bool by_keys, class Combine>
  __device__ void apply(Scores& scores, const Combine& combine) const
    requires(!is_f32<T>)
  {
    const int row_pitch = rows_ == 1 ? 0 : pitch;
    const auto add = [&](float& low, float& high, unsigned pair) {
      low = combine(low, widen(T::from_bits(static_cast<Bits>(pair))));
      high = combine(high, widen(T::from_bits(static_cast<Bits>(pair >> 16U))));
    };
    static_for<tile_rows / step_size>([&](int step) {
      const int row = by_keys ? step * step_size : first_row_of_warp();
      const int key = by_keys ? first_row_of_warp() : step * step_size;
      constexpr Order order = by_keys ? Order::across_first : Order::down_first;
      const uint4 bias =
          load_square<order, by_keys>(elements_ + (row * row_pitch) + key, row_pitch);
      float4& left = scores.blocks[2 * step];
      float4& right = scores.blocks[(2 * step) + 1];
      add(left.x, left.y, bias.x);
      add(left.z, left.w, bias.y);
      add(right.x, right.y, bias.z);
      add(right.z, right.w, bias.w);
    });
  }

 private:
  static constexpr int pieces = tile_rows / piece;
  static constexpr int rows_at_once = threads / pieces;
  using Bits = std::conditional_t<is_f32<T>, std::uint32_t, std::uint16_t>;
  /// Minus infinity.
  static constexpr auto hiding =
      static_cast<Bits>(is_f32<T> ? 0xFF800000U : (std::is_same_v<T, Half> ? 0xFC00U : 0xFF80U));

  [[nodiscard]] __device__ bool is_row_of(Bits value) const {
    const auto pair =
        AlignedVector<Bits, 2>::load(reinterpret_cast<const Bits*>(elements_) + (2 * lane()));
    return rows_ == 1 && __all_sync(~0U, pair.values[0] == value && pair.values[1] == value) != 0;
  }

  /// Eight flags as 0 for true and `hiding` for false.
  __device__ static AlignedVector<Bits, piece> as_bias(uint2 flags) {
    AlignedVector<Bits, piece> bias;
    static_for<piece>([&](int n) {
      const unsigned flag = (n < 4 ? flags.x : flags.y) & (0xFFU << (n % 4 * 8));
      bias.values[n] = flag == 0 ? Bits{hiding} : Bits{0};
    });
    return bias;
  }

  T* elements_;
  int rows_;
};

/// The score of a request with a boolean mask, whose hidden keys have a bias of minus infinity.
/// Adding that would not hide a product that is NaN or plus infinity.
__device__ inline float masked_score(float product, float scale, float bias) {
  return fmaf(bias == hidden<float> ? 0 : product, scale, bias);
}

/// Adds the bias to the products with a tile of partners, and hides what the masks hide. It gives
/// the positive factor by which they must still be multiplied to be the scores.
template <bool by_keys, class T>
__device__ float make_scores(Scores& scores, const FlashProblem& p, const Range (&seen)[2],
                             int first_partner, const BiasTile<T>& bias) {
  const float scale = p.scale;
  float factor = 1;
  if (p.bias_source == BiasSource::none || bias.adds_nothing()) {
    if (p.scale_keeps_order) {
      factor = scale;
    } else {
      scores.for_each([&](int, int, float& score) { score *= scale; });
    }
  } else if (!by_keys && p.boolean_mask.data != nullptr) {
    bias.template apply<by_keys>(
        scores, [&](float product, float added) { return masked_score(product, scale, added); });
  } else {
    bias.template apply<by_keys>(
        scores, [&](float product, float added) { return fmaf(product, scale, added); });
  }
  const int origin = first_partner + own_column();
  if (std::max(seen[0].begin, seen[1].begin) > first_partner) {
    scores.for_each([&](int half, int column, float& score) {
      score = column >= seen[half].begin - origin ? score : hidden<float>;
    });
  }
  if (std::min(seen[0].end, seen[1].end) < first_partner + tile_rows) {
    scores.for_each([&](int half, int column, float& score) {
      score = column < seen[half].end - origin ? score : hidden<float>;
    });
  }
  return factor;
}

/// A block's shared memory, for a `Job` with `job_tiles`. The tiles of the bias follow it.
template <class T, int width, int own_tiles, int job_tiles>
struct Room {
  /// What a tile of partners brings.
  struct Stage {
    /// Of k and v, or of q and dy.
    Tile<T, width> tiles[2];
    KeptBits kept[job_tiles];
    /// The backward pass's `RowNote`s.
    float2 notes[tile_rows];
  };

  static std::size_t bytes(const FlashProblem& p) {
    return sizeof(Room) + (2 * sizeof(T) * p.bias_rows * BiasTile<T>::pitch);
  }

  __device__ BiasTile<T> bias(const FlashProblem& p, int stage) {
    return {p, reinterpret_cast<T*>(this + 1), stage};
  }

  /// Starts to load both tiles with q and dy if `of_queries`, and else with k and v.
  template <bool of_queries>
  __device__ static void start_loading(Tile<T, width> (&tiles)[2], const Place<T>& job, int first,
                                       Range live) {
    const FlashProblem& p = job.p;
    if constexpr (of_queries) {
      tiles[0].start_loading(first, live, p.head_size, job.query_rows(p.q));
      tiles[1].start_loading(first, live, p.value_size, job.query_rows(p.dy));
    } else {
      tiles[0].start_loading(first, live, p.head_size, job.key_rows(p.k));
      tiles[1].start_loading(first, live, p.value_size, job.key_rows(p.v));
    }
  }

  /// Starts to fill a stage, but for its notes.
  template <bool by_keys>
  __device__ void fetch(const Job<T, by_keys, job_tiles>& job, int first_partner, int stage) {
    start_loading<by_keys>(stages[stage].tiles, job, first_partner, job.partners);
    if (job.p.bias_source != BiasSource::none) {
      bias(job.p, stage).start_loading(job, job.corner(first_partner));
    }
    if (job.p.least_kept != 0) {
#pragma unroll 1
      for (int tile = 0; tile < job_tiles; ++tile) {
        stages[stage].kept[tile].draw(job, job.corner(first_partner, tile));
      }
    }
  }

  Tile<T, width> own[own_tiles];
  Stage stages[2];
};

}  // namespace cuactor::detail::attention::flash
