#pragma once

// Which query sees which key, and the arithmetic of one score, for the host and CUDA alike.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuactor/kernels/attention/parameters.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/kernels/core/kernel.hpp>

// For what few requests need, and a kernel would otherwise repeat for each score of a tile.
#ifdef __CUDACC__
#define CUACTOR_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define CUACTOR_OUT_OF_LINE
#endif

namespace cuactor::detail::attention {

using Slot = AttentionSlot;

inline bool is_given(const Arguments& arguments, std::size_t slot) {
  return slot < arguments.tensors.size() && arguments.tensors[slot].present;
}

template <class Real>
inline constexpr Real hidden = -std::numeric_limits<Real>::infinity();

/// Positions along a sequence. It is empty unless `end` is past `begin`.
template <class Index>
struct BasicSpan {
  Index begin;
  Index end;

  [[nodiscard]] constexpr Index size() const { return end > begin ? end - begin : 0; }
  [[nodiscard]] constexpr bool holds(Index index) const { return index >= begin && index < end; }
  [[nodiscard]] constexpr BasicSpan within(BasicSpan other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  /// At most `count` of these positions, from `first` on.
  [[nodiscard]] constexpr BasicSpan piece(Index first, Index count) const {
    return {first, std::min(first + count, end)};
  }
};
using Span = BasicSpan<std::int64_t>;

/// The scores of one batch entry that no length or mask hides.
template <class Index>
struct BasicBand {
  using Positions = BasicSpan<Index>;

  Index queries;
  Index keys;
  /// The least and the most that a key's position may exceed its query's.
  Index least;
  Index most;

  [[nodiscard]] constexpr bool holds(Index query, Index key) const {
    return query < queries && key < keys && key - query >= least && key - query <= most;
  }
  /// The keys that any of these queries sees.
  [[nodiscard]] constexpr Positions keys_of(Positions some) const {
    some = some.within({0, queries});
    return some.size() == 0 ? Positions{0, 0}
                            : Positions{some.begin + least, some.end + most}.within({0, keys});
  }
  /// The queries that see any of these keys.
  [[nodiscard]] constexpr Positions queries_of(Positions some) const {
    some = some.within({0, keys});
    return some.size() == 0 ? Positions{0, 0}
                            : Positions{some.begin - most, some.end - least}.within({0, queries});
  }
  /// Whether there are queries, and each sees a key.
  [[nodiscard]] constexpr bool has_no_empty_row() const {
    return queries > 0 && queries_of({0, keys}).size() == queries;
  }
};
using Band = BasicBand<std::int64_t>;

/// A tensor as [batch, heads, rows, columns]. Axes of size one have a stride of zero, and so
/// broadcast.
struct Operand {
  /// Null if it is left out.
  void* data = nullptr;
  DType dtype = DType::f32;
  std::array<std::int64_t, 4> shape{1, 1, 1, 1};
  std::array<std::int64_t, 4> strides{};
  /// Whether every row divides into aligned pieces of four elements (two for f64).
  bool in_vectors = false;
  /// The same for pieces of eight elements, aligned to their size or to 16 bytes.
  bool in_pieces = false;

  /// The tensor's axes become those from `first_axis` on.
  static Operand of(const TensorView& tensor, std::size_t first_axis = 0) {
    Operand operand;
    if (tensor.present) {
      operand.data = tensor.data;
      operand.dtype = tensor.dtype;
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        operand.shape[first_axis + axis] = tensor.shape[axis];
        operand.strides[first_axis + axis] = tensor.shape[axis] > 1 ? tensor.strides[axis] : 0;
      }
      const auto& steps = operand.strides;
      const auto divides_into = [&](std::int64_t width) {
        return steps[3] == 1 &&
               tensor.alignment() >= std::min(vector_bytes, width * size_of(tensor.dtype)) &&
               (steps[0] | steps[1] | steps[2] | operand.columns()) % width == 0;
      };
      operand.in_vectors = divides_into(tensor.dtype == DType::f64 ? 2 : 4);
      operand.in_pieces = divides_into(8);
    }
    return operand;
  }

  [[nodiscard]] constexpr std::int64_t columns() const { return shape[3]; }
  [[nodiscard]] constexpr std::int64_t at(std::int64_t batch, std::int64_t head, std::int64_t row,
                                          std::int64_t column = 0) const {
    return (batch * strides[0]) + (head * strides[1]) + (row * strides[2]) + (column * strides[3]);
  }

  /// Calls `function` with a typed pointer to the first element. `Real` is the dtype's accumulator,
  /// so that code above this is compiled for two types rather than four.
  template <class Real, class Function>
  CUACTOR_HOST_DEVICE void visit(const Function& function) const {
    if constexpr (std::is_same_v<Real, double>) {
      function(static_cast<double*>(data));
    } else if (dtype == DType::f16) {
      function(static_cast<Half*>(data));
    } else if (dtype == DType::bf16) {
      function(static_cast<BFloat16*>(data));
    } else {
      function(static_cast<float*>(data));
    }
  }
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real get(std::int64_t index) const {
    Real value = 0;
    visit<Real>([&](const auto* elements) { value = widen(elements[index]); });
    return value;
  }
  template <class Real>
  CUACTOR_HOST_DEVICE void set(std::int64_t index, Real value) const {
    visit<Real>([&]<class T>(T* elements) { elements[index] = convert<T>(value); });
  }
};

/// One query of one head.
struct Query {
  std::int64_t batch;
  std::int64_t head;
  std::int64_t position;
};

/// What the backward pass makes of one score.
template <class Real>
struct ScoreGradient {
  /// What multiplied the key's value.
  Real weight;
  /// The gradient by the score, and so by the bias.
  Real slope;
};

struct Problem {
  explicit Problem(const Arguments& arguments)
      : given(arguments.parameters<AttentionParameters>()),
        reseeding(arguments.reseeding),
        backward(arguments.tensors.size() == Slot::count) {
    const auto operand = [&](std::size_t slot) {
      if (slot >= arguments.tensors.size()) {
        return Operand{};
      }
      const TensorView& tensor = arguments.tensors[slot];
      const bool by_score = slot == Slot::bias || slot == Slot::boolean_mask || slot == Slot::dbias;
      return Operand::of(tensor, by_score ? 4 - tensor.rank() : 0);
    };
    std::size_t slot = 0;
    for (Operand* each : {&q, &k, &v, &y, &log_sum_exp, &bias, &query_lengths, &key_lengths,
                          &boolean_mask, &dy, &dq, &dk, &dv, &dbias}) {
      *each = operand(slot++);
    }
    caps_or_masks = boolean_mask.data != nullptr || given.soft_cap != 0;
    batches = q.shape[0];
    heads = q.shape[1];
    key_heads = k.shape[1];
    group = key_heads == 0 ? 0 : heads / key_heads;
    queries = q.shape[2];
    keys = k.shape[2];
    given.before = std::min(given.before, queries + keys);
    given.after = std::min(given.after, queries + keys);
    least_kept = dropout_threshold(given.dropout);
    kept_factor = dropout_scale(given.dropout);
  }

  [[nodiscard]] constexpr bool is_empty() const {
    return std::min({batches, heads, queries, keys, q.columns(), v.columns()}) == 0;
  }
  [[nodiscard]] constexpr std::int64_t rows() const { return batches * heads * queries; }
  /// Whether the bias or the boolean mask differs between the queries that share a key head.
  [[nodiscard]] constexpr bool bias_varies_by_row() const {
    const auto varies = [&](const Operand& tensor) {
      return tensor.strides[2] != 0 || (tensor.strides[1] != 0 && group > 1);
    };
    return varies(bias) || varies(boolean_mask);
  }
  /// The query with this place in row-major order.
  [[nodiscard]] constexpr Query query(std::int64_t row) const {
    return {row / queries / heads, row / queries % heads, row % queries};
  }

  template <class Index = std::int64_t>
  [[nodiscard]] constexpr BasicBand<Index> band_for(std::type_identity_t<Index> query_length,
                                                    std::type_identity_t<Index> key_length) const {
    const Index shift = given.anchor == Anchor::bottom_right ? key_length - query_length : 0;
    return {query_length, key_length, shift - static_cast<Index>(given.before),
            shift + static_cast<Index>(given.after)};
  }
  /// Reads the lengths, and so runs where the tensors are.
  template <class Index = std::int64_t>
  [[nodiscard]] CUACTOR_HOST_DEVICE BasicBand<Index> band(std::int64_t batch) const {
    const auto length = [&](const Operand& lengths, Index size) {
      const auto* values = static_cast<const std::int32_t*>(lengths.data);
      const Index value = values == nullptr ? size : values[lengths.at(batch, 0, 0)];
      return value < 0 ? 0 : std::min(value, size);
    };
    return band_for<Index>(length(query_lengths, static_cast<Index>(queries)),
                           length(key_lengths, static_cast<Index>(keys)));
  }

  /// The softmax's input, from the product of a query and a key.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real score(const Band& seen, const Query& query,
                                               std::int64_t key, Real product) const {
    if (!seen.holds(query.position, key)) {
      return hidden<Real>;
    }
    const Real scaled = product * static_cast<Real>(given.scale);
    return bias.data == nullptr ? scaled : scaled + bias_at<Real>(query, key);
  }
  /// The same for a forward pass that `caps_or_masks`. It stands apart so that others pay nothing.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real capped_or_masked_score(const Band& seen,
                                                                const Query& query,
                                                                std::int64_t key,
                                                                Real product) const {
    if (!seen.holds(query.position, key) ||
        (boolean_mask.data != nullptr && !lets_see(query, key))) {
      return hidden<Real>;
    }
    const Real scaled = product * static_cast<Real>(given.scale);
    const Real capped = given.soft_cap == 0 ? scaled : soft_capped(scaled);
    return bias.data == nullptr ? capped : capped + bias_at<Real>(query, key);
  }
  template <class Real>
  [[nodiscard]] CUACTOR_OUT_OF_LINE Real bias_at(Query query, std::int64_t key) const {
    return bias.get<Real>(bias.at(query.batch, query.head, query.position, key));
  }
  template <class Real>
  [[nodiscard]] CUACTOR_OUT_OF_LINE Real soft_capped(Real scaled) const {
    const auto cap = static_cast<Real>(given.soft_cap);
    return cap * std::tanh(scaled / cap);
  }
  /// What the boolean mask holds. There must be one.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool lets_see(const Query& query, std::int64_t key) const {
    const auto* flags = static_cast<const Boolean*>(boolean_mask.data);
    return widen(flags[boolean_mask.at(query.batch, query.head, query.position, key)]) != 0;
  }

  /// The bias of eight keys from `first` on, as `Bits` of the dtype's size, with `hiding` where the
  /// boolean mask hides a key. It is 0 past the last key, and if there is no bias.
  template <class Bits>
  [[nodiscard]] CUACTOR_HOST_DEVICE AlignedVector<Bits, 8> bias_piece(Query query,
                                                                      std::int64_t first,
                                                                      Bits hiding) const {
    const auto* elements = static_cast<const Bits*>(bias.data);
    AlignedVector<Bits, 8> bits{};
    static_for<8>([&](int component) {
      const std::int64_t key = first + component;
      if (key < keys) {
        const Bits added = elements == nullptr
                               ? 0
                               : elements[bias.at(query.batch, query.head, query.position, key)];
        const bool seen = boolean_mask.data == nullptr || lets_see(query, key);
        bits.values[component] = seen ? added : hiding;
      }
    });
    return bits;
  }

  /// What dropout multiplies a weight by.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real kept(const Query& query, std::int64_t key) const {
    if (least_kept == 0) {
      return 1;
    }
    return random_word(query, key) >= least_kept ? static_cast<Real>(kept_factor) : 0;
  }
  /// A weight's place in the dropout mask.
  [[nodiscard]] constexpr std::uint64_t weight_index(const Query& query, std::int64_t key) const {
    const std::int64_t row = (((query.batch * heads) + query.head) * queries) + query.position;
    return (static_cast<std::uint64_t>(row) * keys) + key;
  }
  [[nodiscard]] CUACTOR_OUT_OF_LINE std::uint32_t random_word(Query query, std::int64_t key) const {
    const std::uint64_t index = weight_index(query, key);
    const PhiloxWords words = philox(given.seed, index / 4, given.offset, reseeding);
    // A computed subscript would take the words out of a GPU's registers.
    const std::uint32_t low = index % 2 == 0 ? words[0] : words[1];
    const std::uint32_t high = index % 2 == 0 ? words[2] : words[3];
    return index % 4 < 2 ? low : high;
  }

  /// `dy_v` is the product of the query's dy with the key's value, and `dy_y` that with its own y.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE ScoreGradient<Real> gradient(const Query& query,
                                                                 std::int64_t key, Real its_score,
                                                                 Real log_sum, Real dy_v,
                                                                 Real dy_y) const {
    if (its_score == hidden<Real> || log_sum == hidden<Real>) {
      return {0, 0};
    }
    const Real probability = std::exp(its_score - log_sum);
    const Real factor = kept<Real>(query, key);
    return {probability * factor, probability * ((factor * dy_v) - dy_y)};
  }

  /// With bounds that are safe to add to a position.
  AttentionParameters given;
  const Reseeding* reseeding;
  bool backward;
  /// Whether there is a soft cap or a boolean mask.
  bool caps_or_masks;
  Operand q, k, v, y, log_sum_exp, bias, query_lengths, key_lengths, boolean_mask;
  Operand dy, dq, dk, dv, dbias;
  std::int64_t batches, heads, key_heads, queries, keys;
  /// Heads per key head.
  std::int64_t group;
  /// The least random word that keeps its weight.
  std::uint64_t least_kept;
  double kept_factor;
};

/// What to take from a row's scores before `exp`, given the largest so far.
template <class Real>
constexpr Real shift_for(Real largest) {
  return largest == hidden<Real> ? 0 : largest;
}

}  // namespace cuactor::detail::attention
