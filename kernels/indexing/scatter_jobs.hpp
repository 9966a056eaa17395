#pragma once

// The passes of a scatter. scatter.hpp says which of them run.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/addressing.hpp>

namespace cuactor::detail {

/// For each slot, which lookups select it. Only the entries of selected slots are ever touched.
struct SlotTally {
  /// The number of the last such lookup, which is called the slot's owner. Null if no two lookups
  /// select the same slot.
  std::int64_t* owners = nullptr;
  /// How many there are. Null too if nothing is reduced.
  std::int64_t* counts = nullptr;
};

/// Enters one lookup in the tally, or first clears its slot there.
struct TallyJob {
  [[nodiscard]] std::int64_t count() const { return steps.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto [lookup, in_indices, group] = steps.at(index);
    const Lookups::Target target = lookups.find(in_indices, group);
    if (!target.is_good) {
      return;
    }
    if (clears) {
      tally.owners[target.slot] = 0;
    } else {
      atomic_unsigned_max(tally.owners + target.slot, lookup);
    }
    if (tally.counts != nullptr && clears) {
      tally.counts[target.slot] = 0;
    } else if (tally.counts != nullptr) {
      atomic_add<std::int64_t>(tally.counts + target.slot, 1);
    }
  }

  OffsetCalculator<3> steps;
  Lookups lookups;
  SlotTally tally;
  bool clears;
};

/// Finds where each update, or each chunk of them, goes.
struct ScatterSteps {
  struct Step {
    bool is_good = false;
    bool is_owner = false;
    std::int64_t in_updates = 0;
    std::int64_t in_destination = 0;
    /// The number of the step that its slot's owner takes to the same element.
    std::int64_t owners_step = 0;
    /// How many updates go to that element, if that is counted.
    std::int64_t updates = 1;
  };

  [[nodiscard]] std::int64_t count() const { return steps.count(); }
  [[nodiscard]] CUACTOR_HOST_DEVICE Step at(std::int64_t index) const {
    const auto [number, in_updates, in_destination, in_indices, lookup, group] = steps.at(index);
    const Lookups::Target target = lookups.find(in_indices, group);
    if (!target.is_good) {
      return {};
    }
    const std::int64_t owner = tally.owners == nullptr ? lookup : tally.owners[target.slot];
    return {.is_good = true,
            .is_owner = owner == lookup,
            .in_updates = in_updates,
            .in_destination = in_destination + target.offset,
            .owners_step = number + ((owner - lookup) * steps_between_lookups),
            .updates = tally.counts == nullptr ? 1 : tally.counts[target.slot]};
  }

  /// In row-major order, so the first offset is the index itself.
  OffsetCalculator<6> steps;
  std::int64_t steps_between_lookups;
  Lookups lookups;
  SlotTally tally;
};

/// Without a reduction, each owner's slice replaces the destination's.
struct ReplaceJob : ScatterSteps {
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    if (const Step step = at(index); step.is_owner) {
      mover.move(step.in_destination, step.in_updates, chunks);
    }
  }

  ChunkMover mover;
  Chunks chunks;
};

/// A mean is a sum here. The minimum and maximum do not depend on the order, even for -0 and 0.
template <AtomicElement Real>
CUACTOR_HOST_DEVICE Real scatter_combine(ScatterReduction reduction, Real a, Real b) {
  if (reduction == ScatterReduction::min || reduction == ScatterReduction::max) {
    bool b_is_less = b < a;
    if constexpr (Floating<Real>) {
      if (std::isnan(a) || std::isnan(b)) {
        return std::isnan(a) ? a : b;
      }
      b_is_less = b_is_less || (b == a && std::signbit(b));
    }
    return b_is_less == (reduction == ScatterReduction::min) ? b : a;
  }
  using Term = std::conditional_t<Floating<Real>, Real, std::uint64_t>;
  const auto left = static_cast<Term>(a);
  const auto right = static_cast<Term>(b);
  return static_cast<Real>(reduction == ScatterReduction::multiply ? left * right : left + right);
}

enum class ScatterPass : std::uint8_t {
  direct,      ///< Each update goes into the destination atomically, since that holds `Real`.
  start,       ///< Each owner starts a total, or finishes at once if it is alone.
  accumulate,  ///< Each other update goes into its owner's total atomically.
  finish,      ///< Each owner writes its total to the destination.
};

/// One pass of a scatter with a reduction, which is computed in `Real`.
template <AtomicElement Real>
struct ScatterReduceJob : ScatterSteps {
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    Step step = at(index);
    if (!takes_part(step)) {
      return;
    }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int part = 0; part < parts.count; ++part) {
      reduce(step, index + (part * steps.count()));
      step.in_updates += parts.dense;
      step.in_destination += parts.indexed;
      step.owners_step += steps.count();
    }
  }

  /// `index` is the element's place among the totals.
  CUACTOR_HOST_DEVICE void reduce(const Step& step, std::int64_t index) const {
    Real value = pass == ScatterPass::finish ? totals[index] : updates.load<Real>(step.in_updates);
    if (pass == ScatterPass::direct || pass == ScatterPass::accumulate) {
      return combine_atomically(
          totals + (pass == ScatterPass::direct ? step.in_destination : step.owners_step), value);
    }
    if (pass == ScatterPass::start) {
      value = scatter_combine(reduction, destination.load<Real>(step.in_destination), value);
      if (step.updates > 1) {
        totals[index] = value;
        return;
      }
    }
    destination.store(step.in_destination, finished(value, step.updates + 1));
  }

  ScatterPass pass;
  ScatterReduction reduction;
  DType dtype;
  AnyElements updates;
  AnyElements destination;
  /// One for each step, part after part. In the direct pass, it is the destination itself.
  Real* totals;
  RowParts parts;

 private:
  [[nodiscard]] CUACTOR_HOST_DEVICE bool takes_part(const Step& step) const {
    if (pass == ScatterPass::accumulate) {
      return step.is_good && !step.is_owner;
    }
    return step.is_owner && (pass != ScatterPass::finish || step.updates > 1);
  }

  CUACTOR_HOST_DEVICE void combine_atomically(Real* total, Real value) const {
    if (reduction == ScatterReduction::add || reduction == ScatterReduction::mean) {
      return atomic_add(total, value);
    }
    // It goes round again only after another thread has succeeded. Bits are compared, for NaN.
    for (Real seen = *total;;) {
      const Real expected = seen;
      const Real combined = scatter_combine(reduction, expected, value);
      if (atomic_bits(combined) == atomic_bits(expected)) {
        return;
      }
      seen = atomic_compare_exchange(total, expected, combined);
      if (atomic_bits(seen) == atomic_bits(expected)) {
        return;
      }
    }
  }

  /// What the destination gets for a total of so many terms.
  [[nodiscard]] CUACTOR_HOST_DEVICE Real finished(Real total, std::int64_t terms) const {
    const bool is_mean = reduction == ScatterReduction::mean;
    if constexpr (Floating<Real>) {
      return is_mean ? total / static_cast<Real>(terms) : total;
    } else {
      return is_mean ? (total / terms) - (total % terms < 0 ? 1 : 0) : wrapped(total);
    }
  }

  /// Storing a number that the dtype cannot hold would saturate.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t wrapped(std::int64_t total) const {
    switch (dtype) {
      case DType::i8:
        return ((total & 0xff) ^ 0x80) - 0x80;
      case DType::u8:
        return static_cast<std::uint8_t>(total);
      case DType::i32:
        return static_cast<std::int32_t>(total);
      case DType::u32:
        return static_cast<std::uint32_t>(total);
      default:
        return total;
    }
  }
};

}  // namespace cuactor::detail
