#pragma once

// What a block works on. The queries of all heads that share a key head are the rows of one matrix:
// row r is query r / group of the group's head r % group. So a key is loaded once for all of them,
// which is what makes decoding fast.

#include <cuactor/kernels/attention/cuda/flash_tiles.cuh>
#include <cuactor/kernels/attention/problem.hpp>
#include <cuactor/kernels/common/divisor.hpp>

namespace cuactor::detail::attention::flash {

/// How the bias and the boolean mask become one tile that is added to the scores.
enum class BiasSource : std::uint8_t { none, bias_pieces, mask_pieces, single_elements };

/// A problem that is not empty, and whose rows, keys and blocks can be counted in 28 bits.
struct FlashProblem : Problem {
  /// A block owns `tiles` tiles of rows.
  FlashProblem(const Arguments& arguments, int tiles)
      : Problem(arguments),
        by_group(group),
        by_key_heads(key_heads),
        row_blocks(divide_up(queries * group, std::int64_t{tiles} * tile_rows)),
        key_blocks(divide_up(keys, tile_rows)),
        scale(static_cast<float>(given.scale)),
        kept_scale(static_cast<float>(kept_factor)),
        head_size(static_cast<int>(q.columns())),
        value_size(static_cast<int>(v.columns())),
        has_lengths(is_given(arguments, Slot::query_lengths) ||
                    is_given(arguments, Slot::key_lengths)),
        scale_keeps_order(given.scale >= 1e-30 && given.scale <= 1e30) {
    const bool has_bias = is_given(arguments, Slot::bias);
    const bool has_mask = is_given(arguments, Slot::boolean_mask);
    if (!has_bias && !has_mask) {
      return;
    }
    bias_rows = bias_varies_by_row() ? tiles * tile_rows : 1;
    bias_source = BiasSource::single_elements;
    if (has_bias != has_mask && (has_bias ? bias : boolean_mask).in_pieces) {
      bias_source = has_bias ? BiasSource::bias_pieces : BiasSource::mask_pieces;
    }
  }

  Divisor by_group;
  Divisor by_key_heads;
  /// The blocks that own one key head's rows, or its keys.
  Divisor row_blocks;
  Divisor key_blocks;
  float scale;
  float kept_scale;
  int head_size;
  int value_size;
  bool has_lengths;
  /// Whether the largest product makes the largest score, and minus infinity stays what it is.
  bool scale_keeps_order;
  BiasSource bias_source = BiasSource::none;
  /// The rows of a block's tile of the bias. A padding mask needs only one.
  int bias_rows = 0;
};

/// Where a block's rows or keys are. This much is known before any tensor is read.
template <class T>
struct Place {
  /// The block has tile `number` of all key heads' tiles, which have `size` rows or keys each.
  __device__ Place(const FlashProblem& problem, unsigned number, const Divisor& tiles, int size,
                   bool last_first)
      : p(problem) {
    const Divisor::Division in_head = tiles.divide(number);
    const Divisor::Division in_batch = p.by_key_heads.divide(in_head.quotient);
    batch = static_cast<int>(in_batch.quotient);
    key_head = static_cast<int>(in_batch.remainder);
    first =
        static_cast<int>(last_first ? tiles.value() - 1 - in_head.remainder : in_head.remainder) *
        size;
  }

  [[nodiscard]] __device__ Query query(int row) const {
    const Divisor::Division parts = p.by_group.divide(row);
    return {batch, (key_head * p.by_group.value()) + parts.remainder, parts.quotient};
  }

  /// These give a function from a row or key, and a column, to its address in the tensor.
  [[nodiscard]] __device__ auto query_rows(const Operand& tensor) const {
    T* start = head_of(tensor, key_head * p.by_group.value());
    return [this, start, &tensor](int row, int column) {
      const Divisor::Division parts = p.by_group.divide(row);
      return row_of(tensor, start + column + (parts.remainder * tensor.strides[1]), parts.quotient);
    };
  }
  [[nodiscard]] __device__ auto key_rows(const Operand& tensor) const {
    T* start = head_of(tensor, key_head);
    return [start, &tensor](int key, int column) { return row_of(tensor, start + column, key); };
  }

  /// The keys that any of the rows from `from` to `last` sees.
  [[nodiscard]] __device__ Range keys_of(const BasicBand<int>& band, int from, int last) const {
    const auto position = [&](int row) { return static_cast<int>(query(row).position); };
    const Range keys = band.keys_of({position(from), position(last) + 1});
    return keys.size() == 0 ? Range{0, 0} : keys;
  }
  /// The rows that see any of the keys from `from` to `last`.
  [[nodiscard]] __device__ Range rows_of(const BasicBand<int>& band, int from, int last) const {
    const Range queries = band.queries_of({from, last + 1});
    return queries.size() == 0 ? Range{0, 0}
                               : Range{queries.begin * group(), queries.end * group()};
  }
  [[nodiscard]] __device__ int group() const { return static_cast<int>(p.by_group.value()); }

  const FlashProblem& p;
  int batch;
  int key_head;
  /// The first row or key that the block owns.
  int first;

 private:
  [[nodiscard]] __device__ T* head_of(const Operand& tensor, unsigned head) const {
    return static_cast<T*>(tensor.data) + tensor.at(static_cast<unsigned>(batch), head, 0);
  }
  /// Rows are less than 4 GiB apart, which makes this one instruction.
  __device__ static T* row_of(const Operand& tensor, T* start, unsigned row) {
    const auto pitch = static_cast<unsigned>(tensor.strides[2] * sizeof(T));
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(start) + (std::uint64_t{row} * pitch));
  }
};

/// Where a tile of scores lies. Only the rows in `live` matter.
struct Corner {
  int row;
  int key;
  Range live;
};

/// A block owns `tiles` tiles of rows and goes through their keys, or `by_keys` owns a tile of keys
/// and goes through the rows that see them. What it goes through are its partners.
template <class T, bool by_keys, int tiles = 1>
struct Job : Place<T> {
  using Place<T>::p;
  using Place<T>::first;

  // Under a causal mask the last rows and the first keys have the most work, so they go first.
  __device__ explicit Job(const FlashProblem& problem)
      : Place<T>(problem, blockIdx.x, by_keys ? problem.key_blocks : problem.row_blocks,
                 tiles * tile_rows, !by_keys) {
    const BasicBand<int> band = problem.band<int>(this->batch);
    const auto partners_of = [&](int from, int last) {
      return by_keys ? this->rows_of(band, from, last) : this->keys_of(band, from, last);
    };
    live = {0, by_keys ? band.keys : band.queries * this->group()};
    partners = partners_of(first, first_of(tiles) - 1);
    static_for<tiles>([&](int tile) {
      static_for<2>([&](int half) {
        const int own = first_of(tile) + own_row(half);
        seen[tile][half] = partners_of(own, own);
      });
    });
  }

  [[nodiscard]] __device__ int first_of(int tile) const { return first + (tile * tile_rows); }
  [[nodiscard]] __device__ Corner corner(int first_partner, int tile = 0) const {
    return by_keys ? Corner{first_partner, first, partners}
                   : Corner{first_of(tile), first_partner, live};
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

  /// The rows or keys of its kind that are within their length.
  Range live;
  Range partners;
  /// The partners of the thread's two rows or keys in each tile.
  Range seen[tiles][2];
};

}  // namespace cuactor::detail::attention::flash
