#pragma once

// What a block works on. The queries of all heads that share a key head are the rows of one matrix:
// row r is query r / group of the group's head r % group. So a key is loaded once for all of them,
// which is what makes decoding fast.

#include <cuactor/kernels/attention/cuda/flash_tiles.cuh>
#include <cuactor/kernels/attention/problem.hpp>
#include <cuactor/kernels/common/divisor.hpp>

namespace cuactor::detail::attention::flash {

/// Whether each row divides into aligned pieces.
inline bool in_pieces(const Operand& tensor) {
  const auto& steps = tensor.strides;
  return steps[3] == 1 && (steps[0] | steps[1] | steps[2] | tensor.columns()) % piece == 0 &&
         reinterpret_cast<std::uintptr_t>(tensor.data) %
                 std::min(vector_bytes, piece * size_of(tensor.dtype)) ==
             0;
}

/// How the bias and the boolean mask become one tile that is added to the scores.
enum class BiasSource : std::uint8_t { none, bias_pieces, mask_pieces, single_elements };

/// A problem that is not empty, and whose rows, keys and blocks can be counted in 30 bits.
struct FlashProblem : Problem {
  explicit FlashProblem(const Arguments& arguments)
      : Problem(arguments),
        by_group(group),
        by_key_heads(key_heads),
        row_tiles(divide_up(queries * group, tile_rows)),
        key_tiles(divide_up(keys, tile_rows)),
        scale(static_cast<float>(given.scale)),
        kept_scale(static_cast<float>(kept_factor)) {
    const bool has_bias = is_given(arguments, Slot::bias);
    const bool has_mask = is_given(arguments, Slot::boolean_mask);
    if (!has_bias && !has_mask) {
      return;
    }
    const auto varies_by_row = [&](const Operand& tensor) {
      return tensor.strides[2] != 0 || (tensor.strides[1] != 0 && group > 1);
    };
    bias_rows = varies_by_row(bias) || varies_by_row(boolean_mask) ? tile_rows : 1;
    bias_source = BiasSource::single_elements;
    if (has_bias != has_mask && in_pieces(has_bias ? bias : boolean_mask)) {
      bias_source = has_bias ? BiasSource::bias_pieces : BiasSource::mask_pieces;
    }
  }

  Divisor by_group;
  Divisor by_key_heads;
  /// Of one key head.
  Divisor row_tiles;
  Divisor key_tiles;
  float scale;
  float kept_scale;
  BiasSource bias_source = BiasSource::none;
  /// The rows of a tile of the bias. A padding mask needs only one.
  int bias_rows = 0;
};

/// A block owns a tile of rows and goes through their keys, or `by_keys` owns a tile of keys and
/// goes through the rows that see them. What it goes through are its partners.
template <class T, bool by_keys>
struct Job {
  __device__ explicit Job(const FlashProblem& problem) : p(problem) {
    const Divisor& tiles = by_keys ? p.key_tiles : p.row_tiles;
    const Divisor::Division in_head = tiles.divide(blockIdx.x);
    const Divisor::Division in_batch = p.by_key_heads.divide(in_head.quotient);
    batch = static_cast<int>(in_batch.quotient);
    key_head = static_cast<int>(in_batch.remainder);
    // Under a causal mask the last rows and the first keys have the most work, so they go first.
    first = static_cast<int>(by_keys ? in_head.remainder : tiles.value() - 1 - in_head.remainder) *
            tile_rows;
    const Band band = p.band(batch);
    live = {0, static_cast<int>(by_keys ? band.keys : band.queries * p.group)};
    partners = partners_of(band, first, first + tile_rows - 1);
    static_for<2>([&](int half) {
      seen[half] = partners_of(band, first + own_row(half), first + own_row(half));
    });
  }

  [[nodiscard]] __device__ Query query(int row) const {
    const Divisor::Division parts = p.by_group.divide(row);
    return {batch, (key_head * p.by_group.value()) + parts.remainder, parts.quotient};
  }

  /// These give a function from an index to its row's address in the tensor.
  [[nodiscard]] __device__ auto query_rows(const Operand& tensor) const {
    T* start = static_cast<T*>(tensor.data) + tensor.at(batch, query(0).head, 0);
    return [this, start, &tensor](int row) {
      const Divisor::Division parts = p.by_group.divide(row);
      return start + tensor.at(0, parts.remainder, parts.quotient);
    };
  }
  [[nodiscard]] __device__ auto key_rows(const Operand& tensor) const {
    T* start = static_cast<T*>(tensor.data) + tensor.at(batch, key_head, 0);
    return [start, &tensor](unsigned key) { return start + tensor.at(0, 0, key); };
  }

  /// The partners to go through. Tiles of keys start at a whole piece, for the bias's sake.
  [[nodiscard]] __device__ Range tiled_partners() const {
    return {by_keys ? partners.begin : partners.begin / piece * piece, partners.end};
  }
  [[nodiscard]] __device__ bool warp_has_work() const {
    return first + first_row_of_warp() < live.end;
  }
  /// How many rows or keys the key head has, whatever the lengths.
  [[nodiscard]] __device__ int capacity() const {
    return static_cast<int>(by_keys ? p.keys : p.queries * p.group);
  }

  const FlashProblem& p;
  int batch;
  int key_head;
  /// The first row or key that the block owns.
  int first;
  /// The rows or keys of its kind that are within their length.
  Range live;
  Range partners;
  /// The partners of the thread's two rows or keys.
  Range seen[2];

 private:
  [[nodiscard]] __device__ Range partners_of(const Band& band, int from, int last) const {
    const Span some = by_keys ? band.queries_of({from, last + 1})
                              : band.keys_of({query(from).position, query(last).position + 1});
    const std::int64_t each = by_keys ? p.group : 1;
    return some.size() == 0
               ? Range{0, 0}
               : Range{static_cast<int>(some.begin * each), static_cast<int>(some.end * each)};
  }
};

}  // namespace cuactor::detail::attention::flash
