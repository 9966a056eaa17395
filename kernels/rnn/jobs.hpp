#pragma once

// The RNN's own kernels, for the host and CUDA alike. A job has `count()` independent items, and
// `apply<T>(index)` computes one. S is the number of steps, B the batch, D the number of
// directions, H the hidden size and G the number of gates.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/kernels/rnn/cells.hpp>

namespace cuactor::detail::rnn {

using Position = std::array<std::int64_t, 3>;

/// Where a row-major index lies in a shape [any, middle, inner].
CUACTOR_HOST_DEVICE inline Position position_of(std::int64_t index, std::int64_t middle,
                                                std::int64_t inner) {
  const std::int64_t row = index / inner;
  return {row / middle, row % middle, index % inner};
}

/// A tensor of up to three axes, lined up from the right. It is false if there is none.
class Strided {
 public:
  Strided() = default;
  Strided(const TensorView& view) : data_(view.present ? view.data : nullptr) {
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      strides_[strides_.size() - view.rank() + axis] = view.strides[axis];
    }
  }

  CUACTOR_HOST_DEVICE explicit operator bool() const { return data_ != nullptr; }

  /// The element that is `along` further on in its row.
  template <class T>
  [[nodiscard]] CUACTOR_HOST_DEVICE T& at(const Position& at, std::int64_t along = 0) const {
    return static_cast<T*>(
        data_)[(at[0] * strides_[0]) + (at[1] * strides_[1]) + ((at[2] + along) * strides_[2])];
  }

 private:
  void* data_ = nullptr;
  Position strides_{};
};

/// Lengths are only ever compared with a time, which clamps them.
CUACTOR_HOST_DEVICE inline bool is_padding(const Strided& lengths, std::int64_t time,
                                           std::int64_t sample) {
  return lengths && time >= lengths.at<std::int32_t>({0, 0, sample});
}

/// Copies [S, B, N], with zeros in place of the padding.
struct CopyWithoutPadding {
  Position shape;
  Strided lengths;
  Strided from;
  Strided to;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const {
    return shape[0] * shape[1] * shape[2];
  }
  template <class T>
  CUACTOR_HOST_DEVICE void apply(std::int64_t index) const {
    const Position at = position_of(index, shape[1], shape[2]);
    to.at<T>(at) = is_padding(lengths, at[0], at[1]) ? convert<T>(0.0F) : from.at<T>(at);
  }
};

/// What both passes know of a layer. An item is a unit: a position in [D, B, H].
struct Layer {
  RnnCell cell;
  std::int64_t steps;
  std::int64_t batch;
  std::int64_t directions;
  std::int64_t hidden;
  Strided lengths;
  std::int64_t number;
  /// Of the dropout on this layer's output: the least random word that keeps its element.
  std::uint64_t threshold;
  double scale;
  std::uint64_t seed;
  std::uint64_t offset;
  const Reseeding* reseeding;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t units() const {
    return directions * batch * hidden;
  }

  /// Where a unit's step lies in [S, B, D * width]. The second direction starts from the end, and
  /// so idles through a short sequence's padding first.
  [[nodiscard]] CUACTOR_HOST_DEVICE Position in_sequence(const Position& unit, std::int64_t step,
                                                         std::int64_t width) const {
    return {unit[0] == 0 ? step : steps - 1 - step, unit[1], (unit[0] * width) + unit[2]};
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE bool idles(const Position& unit, std::int64_t step) const {
    return step >= steps || is_padding(lengths, in_sequence(unit, step, 0)[0], unit[1]);
  }

  /// The mask is that of a `DropoutForward` over [layers, S, B, D * H].
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real dropped(Real value, const Position& at) const {
    if (threshold == 0) {
      return value;
    }
    const auto index = static_cast<std::uint64_t>(
        (((((number * steps) + at[0]) * batch) + at[1]) * directions * hidden) + at[2]);
    const PhiloxWords words = philox(seed, index / 4, offset, reseeding);
    // A computed subscript would take the words out of a GPU's registers.
    const std::uint32_t even = index % 4 < 2 ? words[0] : words[2];
    const std::uint32_t odd = index % 4 < 2 ? words[1] : words[3];
    return value * static_cast<Real>((index % 2 == 0 ? even : odd) >= threshold ? scale : 0);
  }
};

/// The gates' terms, each with its bias.
template <class Real>
struct Terms {
  Gates<Real> of_input;
  Gates<Real> of_state;
};

/// One step of a layer, in all its directions. `carry` and `notes` hold `Accumulator<T>`.
struct ForwardStep {
  Layer layer;
  std::int64_t step;
  Strided from_input;  ///< [S, B, D * G * H]
  Strided from_state;  ///< [D, B, G * H]
  std::array<Strided, 2> bias_ih;
  std::array<Strided, 2> bias_hh;
  Strided h;         ///< [D, B, H], updated
  Strided carry;     ///< The same, for a gated cell
  Strided y;         ///< [S, B, D * H]
  Strided previous;  ///< [D, B, H], optional: gets the old h, or 0 while idle
  Strided notes;     ///< [D, B, notes * H], with `previous`

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return layer.units(); }

  /// For a unit's first few gates. A branch between two loads would make a GPU wait for each in
  /// turn, so what is not wanted or not there is loaded from some other place, and not used.
  template <class T>
  [[nodiscard]] CUACTOR_HOST_DEVICE Terms<Accumulator<T>> terms_of(const Position& unit,
                                                                   int few) const {
    using Real = Accumulator<T>;
    const Position in_gates = layer.in_sequence(unit, step, gate_count(layer.cell) * layer.hidden);
    const auto terms = [&](const Strided& products, const Position& at, const Strided& bias) {
      const Strided readable = bias ? bias : from_state;
      Gates<Real> gates{};
      static_for<most_gates>([&](int gate) {
        const std::int64_t along = gate < few ? gate * layer.hidden : 0;
        const Real added = widen(readable.at<T>(unit, along));
        gates[gate] = widen(products.at<T>(at, along)) + (bias ? added : Real{0});
      });
      return gates;
    };
    return {terms(from_input, in_gates, bias_ih[unit[0]]),
            terms(from_state, unit, bias_hh[unit[0]])};
  }

  template <class T>
  CUACTOR_HOST_DEVICE void apply(std::int64_t index) const {
    using Real = Accumulator<T>;
    const Position unit = position_of(index, layer.batch, layer.hidden);
    const Position in_y = layer.in_sequence(unit, step, layer.hidden);
    const Real carried = carry ? carry.at<Real>(unit) : Real{0};
    const T old_h = h.at<T>(unit);
    const Terms<Real> terms = terms_of<T>(unit, gate_count(layer.cell));
    const bool idle = layer.idles(unit, step);
    if (previous) {
      previous.at<T>(unit) = idle ? convert<T>(0.0F) : old_h;
    }
    if (idle) {
      y.at<T>(in_y) = convert<T>(0.0F);
      return;
    }
    const Advanced<Real> next = advance<Real>(layer.cell, terms.of_input, terms.of_state, carried);
    h.at<T>(unit) = convert<T>(next.h);
    y.at<T>(in_y) = convert<T>(layer.dropped(next.h, in_y));
    if (carry) {
      carry.at<Real>(unit) = next.carry;
    }
    static_for<most_notes>([&](int note) {
      if (notes && note < note_count(layer.cell)) {
        notes.at<Real>(unit, note * layer.hidden) = next.notes[note];
      }
    });
  }
};

/// All steps of a layer with their products, which a GPU may run as one kernel.
struct ForwardSteps {
  /// Its `from_state` is not used.
  ForwardStep first;
  Strided weight_hh;  ///< [D, G * H, H], with aligned rows that zeros fill up to whole vectors
  /// From one step's `previous` and `notes` to the next's, in elements.
  std::int64_t previous_stride;
  std::int64_t notes_stride;
};

/// For `gru_reset_before`, what comes between a step's two products: h times the reset gate.
struct ResetStep {
  /// The step that follows. Its `from_state` does not have the new gate yet.
  ForwardStep forward;
  Strided reset_h;  ///< [D, B, H]

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return forward.count(); }

  template <class T>
  CUACTOR_HOST_DEVICE void apply(std::int64_t index) const {
    using Real = Accumulator<T>;
    const Position unit = position_of(index, forward.layer.batch, forward.layer.hidden);
    Real product = 0;
    if (!forward.layer.idles(unit, forward.step)) {
      const Terms<Real> terms = forward.terms_of<T>(unit, 1);
      product = Curves<Real>::sigmoid(terms.of_input[0] + terms.of_state[0]) *
                forward.carry.at<Real>(unit);
    }
    reset_h.at<T>(unit) = convert<T>(product);
  }
};

/// The gradient of a `ForwardStep`. Step -1 only completes `dh`, for the initial state. `dh`, `dc`
/// and `notes` hold `Accumulator<T>`.
struct BackwardStep {
  Layer layer;
  std::int64_t step;
  Strided dy;           ///< [S, B, D * H], optional
  Strided notes;        ///< [D, B, notes * H]
  Strided from_later;   ///< [D, B, H]: the later step's `dfrom_state` times weight_hh
  Strided dh;           ///< [D, B, H], updated: the rest of h's gradient
  Strided dc;           ///< The same, for an LSTM
  Strided dfrom_input;  ///< [S, B, D * G * H]
  Strided dfrom_state;  ///< [D, B, G * H]; may be a step of `dfrom_input` where they are equal

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return layer.units(); }

  template <class T>
  CUACTOR_HOST_DEVICE void apply(std::int64_t index) const {
    using Real = Accumulator<T>;
    const Position unit = position_of(index, layer.batch, layer.hidden);
    // All loads come first, so that a GPU waits for them together.
    const Position in_y = layer.in_sequence(unit, step < 0 ? 0 : step, layer.hidden);
    Real gradient = dh.at<Real>(unit);
    const Real carried = dc ? dc.at<Real>(unit) : Real{0};
    Notes<Real> noted{};
    static_for<most_notes>([&](int note) {
      noted[note] = notes.at<Real>(unit, note < note_count(layer.cell) ? note * layer.hidden : 0);
    });
    const T later = from_later.at<T>(unit);
    const Real upstream = dy ? widen(dy.at<T>(in_y)) : Real{0};

    if (!layer.idles(unit, step + 1)) {
      gradient += widen(later);
    }
    Retreated<Real> result{};
    if (step >= 0 && !layer.idles(unit, step)) {
      result = retreat<Real>(layer.cell, noted, gradient + layer.dropped(upstream, in_y), carried);
      gradient = dc ? Real{0} : result.dcarry;
      if (dc) {
        dc.at<Real>(unit) = result.dcarry;
      }
    }
    dh.at<Real>(unit) = gradient;
    if (step >= 0) {
      store_gates<T>(unit, step, 0, result);
    }
  }

  /// For any step, whose `dfrom_state` lies `distance` elements after this one's.
  template <class T>
  CUACTOR_HOST_DEVICE void store_gates(const Position& unit, std::int64_t of_step,
                                       std::int64_t distance,
                                       const Retreated<Accumulator<T>>& result) const {
    const Position in_gates =
        layer.in_sequence(unit, of_step, gate_count(layer.cell) * layer.hidden);
    static_for<most_gates>([&](int gate) {
      if (gate < gate_count(layer.cell)) {
        dfrom_input.at<T>(in_gates, gate * layer.hidden) = convert<T>(result.dx[gate]);
        dfrom_state.at<T>(unit, distance + (gate * layer.hidden)) = convert<T>(result.dh[gate]);
      }
    });
  }
};

/// The gradient of `ForwardSteps`.
struct BackwardSteps {
  /// That of step 0. Its `from_later` is not used.
  BackwardStep first;
  Strided weight_hh;
  /// From one step's `notes` and `dfrom_state` to the next's, in elements.
  std::int64_t notes_stride;
  std::int64_t dfrom_state_stride;
};

/// Defined for the jobs above.
template <class Job>
Result<void> run_on_cuda(DeviceStream& stream, DType dtype, const Job& job);

}  // namespace cuactor::detail::rnn
