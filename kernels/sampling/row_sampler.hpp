#pragma once

// Picks one row's token without sorting the row, on the host and on CUDA alike.
//
// Each question has the form: with the tokens in some order, at which one does a running sum pass a
// target? In the order of falling logits, a running count finds the cut of top-k, and a running
// mass that of top-p. In the order of the vocabulary, a running mass and a random target make the
// draw. Each is answered by radix selection: sum the tokens into 256 bins, go on with the one bin
// that holds the target, and repeat.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/order_key.hpp>
#include <cuactor/kernels/sampling/token_batch.hpp>
#include <cuactor/kernels/sampling/token_mass.hpp>

namespace cuactor::detail {

inline constexpr std::uint32_t tally_bins = 256;
inline constexpr std::uint32_t tally_bits = 8;
inline constexpr std::int32_t no_token = -1;

/// One pass over a row, which sums some of its tokens into bins.
struct Tally {
  /// Calls `add(bin, amount)` if the token takes part. `position_bin` is the bin of its position.
  template <class Add>
  CUACTOR_HOST_DEVICE void count(float logit, std::uint32_t position_bin, const Add& add) const {
    const std::uint32_t key = order_key(logit);
    if (key >= least_key && key <= most_key) {
      add(bin_tokens > 0 ? position_bin : (~key >> key_shift) % tally_bins,
          by_mass ? mass(logit) : 1);
    }
  }

  /// The tokens that take part have a key from the first to the second.
  std::uint32_t least_key;
  std::uint32_t most_key;
  /// Whether a token adds its mass, or else one.
  bool by_mass;
  TokenMass mass;
  /// They also lie in [begin, end).
  std::uint32_t begin;
  std::uint32_t end;
  /// If not zero, each bin takes this many neighbouring tokens.
  std::uint32_t bin_tokens = 0;
  /// Otherwise a token's bin is this digit of its key, with the highest digit first.
  std::uint32_t key_shift = 0;
};

/// A token with its logit, as one number. The highest is the first token with the highest logit.
struct RankedToken {
  CUACTOR_HOST_DEVICE static RankedToken of(std::uint32_t key, std::uint32_t token) {
    return {(std::uint64_t{key} << 32U) | ~token};
  }
  /// The logit's `order_key`.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint32_t key() const {
    return static_cast<std::uint32_t>(rank >> 32U);
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint32_t token() const {
    return ~static_cast<std::uint32_t>(rank);
  }

  std::uint64_t rank = 0;
};

/// A `Team` is the threads that share a row, all of which make the same calls and get the same
/// answers. `best(row)` gives the highest `RankedToken`. `sum(row, tally)` gives
/// the running sum at the end of each bin, which is good until the next call.
template <class Team>
class RowSampler {
 public:
  CUACTOR_HOST_DEVICE static std::int32_t pick(Team& team, const LogitRow& row) {
    const RankedToken best = team.best(row);
    const std::uint32_t highest = best.key();
    if (!row.has_valid_settings() || highest < order_key(-FLT_MAX) ||
        highest > order_key(FLT_MAX)) {
      return no_token;
    }
    return static_cast<std::int32_t>(row.temperature == 0 ? best.token()
                                                          : RowSampler(team, row, highest).pick());
  }

 private:
  /// Where a running sum passes its target.
  struct Crossing {
    /// A bin, or a key.
    std::uint32_t at;
    /// The sum of all that comes earlier.
    std::uint64_t before;
  };

  CUACTOR_HOST_DEVICE RowSampler(Team& team, const LogitRow& row, std::uint32_t highest)
      : team_(&team),
        row_(&row),
        kept_{.least_key = order_key(-FLT_MAX),
              .most_key = highest,
              .by_mass = true,
              .mass = {from_order_key(highest), row.temperature, row.vocabulary},
              .begin = 0,
              .end = row.vocabulary} {}

  CUACTOR_HOST_DEVICE std::uint32_t pick() {
    if (row_->top_k > 0 && row_->top_k < row_->vocabulary) {
      apply_top_k();
    }
    if (row_->top_p < 1) {
      apply_top_p();
    }
    return select_position();
  }

  /// Keeps all that ties with the kth logit.
  CUACTOR_HOST_DEVICE void apply_top_k() {
    Tally counted = kept_;
    counted.least_key = 0;
    counted.by_mass = false;
    const std::uint32_t cut = select_key(counted).at;
    kept_.least_key = cut > kept_.least_key ? cut : kept_.least_key;
  }

  /// The tokens that reach top_p are all those above a cut, and the first few of those at the cut.
  /// The draw falls into one of the two parts, and only that is kept.
  CUACTOR_HOST_DEVICE void apply_top_p() {
    const auto [cut, above] = select_key(kept_);
    const std::uint64_t mass = kept_.mass(from_order_key(cut));
    // It is zero only if the logits change while they are read.
    const std::uint64_t each = mass > 0 ? mass : 1;
    const std::uint64_t ties = ((target_ - above) / each) + 1;
    target_ = draw_below(above + (ties * each));
    has_drawn_ = true;
    if (target_ < above) {
      kept_.least_key = cut + 1;
    } else {
      keep_ties(cut, (target_ - above) / each);
    }
  }

  /// Aims at one of the tokens that have this key, counted from 0.
  CUACTOR_HOST_DEVICE void keep_ties(std::uint32_t key, std::uint64_t which) {
    kept_.least_key = key;
    kept_.most_key = key;
    kept_.by_mass = false;
    target_ = which;
    has_drawn_ = true;
  }

  /// With the highest logit first, the key at which a count reaches top_k, or a mass top_p.
  CUACTOR_HOST_DEVICE Crossing select_key(Tally tally) {
    // The low bits of a 16-bit logit's key are zero.
    const std::uint32_t digits =
        row_->dtype == DType::bf16 ? 2 : (row_->dtype == DType::f16 ? 3 : 4);
    Crossing found{};
    for (std::uint32_t digit = 0; digit < digits; ++digit) {
      tally.key_shift = 32 - ((digit + 1) * tally_bits);
      const std::uint64_t* sums = team_->sum(*row_, tally);
      if (digit == 0) {
        target_ = (tally.by_mass ? mass_for_top_p(sums[tally_bins - 1])
                                 : static_cast<std::uint64_t>(row_->top_k)) -
                  1;
      }
      const Crossing bin = find_bin(sums, target_ - found.before);
      found = {found.at | ((tally_bins - 1 - bin.at) << tally.key_shift),
               found.before + bin.before};
      tally.least_key = found.at > tally.least_key ? found.at : tally.least_key;
      tally.most_key = found.at | ((1U << tally.key_shift) - 1);
    }
    return found;
  }

  /// In the vocabulary's order, the kept token at which the sum passes the draw.
  CUACTOR_HOST_DEVICE std::uint32_t select_position() {
    Tally tally = kept_;
    while (tally.end - tally.begin > 1) {
      tally.bin_tokens = ((tally.end - tally.begin - 1) / tally_bins) + 1;
      const std::uint64_t* sums = team_->sum(*row_, tally);
      if (!has_drawn_) {
        target_ = draw_below(sums[tally_bins - 1]);
        has_drawn_ = true;
      }
      const Crossing bin = find_bin(sums, target_);
      target_ -= bin.before;
      const std::uint32_t begin = tally.begin + (bin.at * tally.bin_tokens);
      tally.begin = begin < tally.end ? begin : tally.end - 1;
      tally.end = begin + tally.bin_tokens < tally.end ? begin + tally.bin_tokens : tally.end;
    }
    return tally.begin;
  }

  /// The first bin whose running sum is above `target`.
  CUACTOR_HOST_DEVICE static Crossing find_bin(const std::uint64_t* sums, std::uint64_t target) {
    Crossing found{};
    for (std::uint32_t step = tally_bins / 2; step > 0; step /= 2) {
      if (const std::uint64_t sum = sums[found.at + step - 1]; sum <= target) {
        found = {found.at + step, sum};
      }
    }
    return found;
  }

  /// At least 1, so that the most likely token always stays.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint64_t mass_for_top_p(std::uint64_t total) const {
    const double mass = std::ceil(static_cast<double>(total) * row_->top_p);
    return mass < 1 ? 1 : static_cast<std::uint64_t>(mass);
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint64_t draw_below(std::uint64_t total) const {
    const double fraction = static_cast<double>(row_->random >> 11U) * 0x1p-53;
    const auto drawn = static_cast<std::uint64_t>(fraction * static_cast<double>(total));
    return drawn < total ? drawn : total - 1;
  }

  Team* team_;
  const LogitRow* row_;
  /// The tokens that can still be picked.
  Tally kept_;
  /// What the running sum of the present selection must pass.
  std::uint64_t target_ = 0;
  bool has_drawn_ = false;
};

}  // namespace cuactor::detail
