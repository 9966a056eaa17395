#pragma once

// The passes of a scatter. scatter.hpp says which of them run.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/stored_type.hpp>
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
    const Step step = at(index);
    if (!takes_part(step)) {
      return;
    }
    // Only f32, f16 and bf16 take batches, since each batch size adds to the build's time.
    constexpr int batch = std::is_same_v<Real, float> ? 4 : 1;
    if (batch > 1 && parts.count % batch == 0) {
      reduce_parts<batch>(step, index);
    } else {
      reduce_parts<1>(step, index);
    }
  }

  ScatterPass pass;
  ScatterReduction reduction;
  DType dtype;
  void* updates;
  void* destination;
  /// One for each step, part after part. In the direct pass, it is the destination itself.
  Real* totals;
  RowParts parts;

 private:
  template <int batch>
  CUACTOR_HOST_DEVICE void reduce_parts(Step step, std::int64_t index) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int part = 0; part < parts.count; part += batch) {
      reduce<batch>(step, index + (part * steps.count()));
      step.in_updates += batch * parts.dense;
      step.in_destination += batch * parts.indexed;
      step.owners_step += batch * steps.count();
    }
  }

  /// Takes an element from each of `batch` parts, and loads all before it uses any. `index` is
  /// the first one's place among the totals.
  template <int batch>
  CUACTOR_HOST_DEVICE void reduce(const Step& step, std::int64_t index) const {
    Real values[batch];
    if (pass == ScatterPass::finish) {
      static_for<batch>([&](int part) { values[part] = totals[index + (part * steps.count())]; });
    } else {
      load(updates, step.in_updates, parts.dense, values);
    }
    if (pass == ScatterPass::direct || pass == ScatterPass::accumulate) {
      const bool direct = pass == ScatterPass::direct;
      Real* joined = totals + (direct ? step.in_destination : step.owners_step);
      const std::int64_t spacing = direct ? parts.indexed : steps.count();
      return static_for<batch>(
          [&](int part) { combine_atomically(joined + (part * spacing), values[part]); });
    }
    if (pass == ScatterPass::start) {
      Real old[batch];
      load(destination, step.in_destination, parts.indexed, old);
      static_for<batch>(
          [&](int part) { values[part] = scatter_combine(reduction, old[part], values[part]); });
      if (step.updates > 1) {
        return static_for<batch>(
            [&](int part) { totals[index + (part * steps.count())] = values[part]; });
      }
    }
    static_for<batch>([&](int part) { values[part] = finished(values[part], step.updates + 1); });
    visit_stored<Real>(dtype, destination, [&](auto* elements) {
      static_for<batch>([&](int part) {
        store_wrapped(elements + step.in_destination + (part * parts.indexed), values[part]);
      });
    });
  }

  template <int batch>
  CUACTOR_HOST_DEVICE void load(void* data, std::int64_t first, std::int64_t spacing,
                                Real (&values)[batch]) const {
    visit_stored<Real>(dtype, data, [&](const auto* elements) {
      static_for<batch>(
          [&](int part) { values[part] = convert<Real>(elements[first + (part * spacing)]); });
    });
  }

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
      return is_mean ? (total / terms) - (total % terms < 0 ? 1 : 0) : total;
    }
  }
};

}  // namespace cuactor::detail
