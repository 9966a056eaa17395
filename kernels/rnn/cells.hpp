#pragma once

// One hidden unit's step and its gradient, for the host and CUDA alike.

#include <array>
#include <cmath>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/rnn/parameters.hpp>

namespace cuactor::detail::rnn {

inline constexpr int most_gates = 4;
inline constexpr int most_notes = 5;

template <class Real>
using Gates = std::array<Real, most_gates>;
/// What a step leaves for its gradient.
template <class Real>
using Notes = std::array<Real, most_notes>;

CUACTOR_HOST_DEVICE constexpr bool is_gru(RnnCell cell) {
  return cell == RnnCell::gru || cell == RnnCell::gru_reset_before;
}

CUACTOR_HOST_DEVICE constexpr bool is_gated(RnnCell cell) {
  return cell == RnnCell::lstm || is_gru(cell);
}

CUACTOR_HOST_DEVICE constexpr int gate_count(RnnCell cell) {
  if (cell == RnnCell::lstm) {
    return 4;
  }
  return is_gru(cell) ? 3 : 1;
}

CUACTOR_HOST_DEVICE constexpr int note_count(RnnCell cell) {
  return is_gated(cell) ? most_notes : 1;
}

template <class Real>
struct Advanced {
  Real h;
  /// What a gated cell hands on without a product: an LSTM's c, or a GRU's h.
  Real carry;
  Notes<Real> notes;
};

/// `x` and `h` are the gates' terms from the input and from the state, each with its bias. For
/// `gru_reset_before`, the new gate's term is from a state that has been reset already.
template <class Real>
CUACTOR_HOST_DEVICE Advanced<Real> advance(RnnCell cell, const Gates<Real>& x, const Gates<Real>& h,
                                           Real carry) {
  using Curve = Curves<Real>;
  if (cell == RnnCell::lstm) {
    const Real input = Curve::sigmoid(x[0] + h[0]);
    const Real forget = Curve::sigmoid(x[1] + h[1]);
    const Real fresh = std::tanh(x[2] + h[2]);
    const Real output = Curve::sigmoid(x[3] + h[3]);
    const Real c = (forget * carry) + (input * fresh);
    return {output * std::tanh(c), c, {input, forget, fresh, output, carry}};
  }
  if (is_gru(cell)) {
    const Real reset = Curve::sigmoid(x[0] + h[0]);
    const Real update = Curve::sigmoid(x[1] + h[1]);
    const Real fresh = std::tanh(x[2] + ((cell == RnnCell::gru ? reset : Real{1}) * h[2]));
    const Real next = fresh + (update * (carry - fresh));
    return {next, next, {reset, update, fresh, h[2], carry}};
  }
  const Real sum = x[0] + h[0];
  const Real next = cell == RnnCell::relu ? activate(Activation::relu, sum) : std::tanh(sum);
  return {next, 0, {next}};
}

/// The gradients of what `advance` was given.
template <class Real>
struct Retreated {
  Gates<Real> dx;
  Gates<Real> dh;
  Real dcarry;
};

/// `dc` is the gradient of an LSTM's new c.
template <class Real>
CUACTOR_HOST_DEVICE Retreated<Real> retreat(RnnCell cell, const Notes<Real>& notes, Real dh,
                                            Real dc) {
  const auto sigmoid_slope = [](Real y) { return y * (1 - y); };
  const auto tanh_slope = [](Real y) { return 1 - (y * y); };
  if (cell == RnnCell::lstm) {
    const Real input = notes[0];
    const Real forget = notes[1];
    const Real fresh = notes[2];
    const Real output = notes[3];
    const Real carry = notes[4];
    const Real squashed = std::tanh((forget * carry) + (input * fresh));
    const Real total = dc + (dh * output * tanh_slope(squashed));
    const Gates<Real> gates{
        total * fresh * sigmoid_slope(input), total * carry * sigmoid_slope(forget),
        total * input * tanh_slope(fresh), dh * squashed * sigmoid_slope(output)};
    return {gates, gates, total * forget};
  }
  if (cell == RnnCell::gru) {
    const Real reset = notes[0];
    const Real update = notes[1];
    const Real fresh = notes[2];
    const Real recurrent = notes[3];
    const Real carry = notes[4];
    const Real dfresh = dh * (1 - update) * tanh_slope(fresh);
    const Real dreset = dfresh * recurrent * sigmoid_slope(reset);
    const Real dupdate = dh * (carry - fresh) * sigmoid_slope(update);
    return {{dreset, dupdate, dfresh}, {dreset, dupdate, dfresh * reset}, dh * update};
  }
  const Real dsum = cell == RnnCell::relu ? activation_gradient(Activation::relu, notes[0], dh)
                                          : dh * tanh_slope(notes[0]);
  return {{dsum}, {dsum}, 0};
}

}  // namespace cuactor::detail::rnn
