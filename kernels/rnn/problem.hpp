#pragma once

// An RNN request's sizes and tensors by name, for its checks and for both passes.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/rnn/cells.hpp>
#include <cuactor/kernels/rnn/views.hpp>

namespace cuactor::detail::rnn {

/// The first tensors of both passes. In the backward pass, y and the states stand for their
/// gradients, and it alone has dx. Then come the weights, and then their gradients.
///
/// `random` is never present, and its two strides are the dropout's seed and offset. As parameters
/// they would be in the plan key, and each training step would build a plan.
enum class Slot : std::uint8_t { random, x, y, lengths, h0, c0, hn, cn, saved, dx };

/// The tensors of one layer and direction.
enum class Part : std::uint8_t { weight_ih, weight_hh, bias_ih, bias_hh };
inline constexpr std::int64_t parts_per_set = 4;

/// What the forward pass leaves of a layer. The first two are in the order of the steps, which for
/// the second direction is not that of time.
struct SavedLayer {
  TensorView notes = absent();     ///< [D, S, B, notes * H]
  TensorView previous = absent();  ///< [D, S, B, H]: the state that each step started from
  TensorView output = absent();    ///< [S, B, D * H], after dropout; not for the last layer
};

struct Sizes {
  Sizes(const RnnParameters& given, const Dims& x, const Dims& first_weight_hh, DType type)
      : cell(given.cell),
        dtype(type),
        real(type == DType::f64 ? DType::f64 : DType::f32),
        layers(given.weight_sets / given.directions),
        directions(given.directions),
        steps(x[0]),
        batch(x[1]),
        input(x[2]),
        hidden(first_weight_hh[1]),
        gates(gate_count(cell) * hidden) {}

  [[nodiscard]] Dims output_shape() const { return {steps, batch, directions * hidden}; }
  [[nodiscard]] Dims state_shape() const { return {layers * directions, batch, hidden}; }

  [[nodiscard]] Dims shape_of(Part part, std::int64_t layer) const {
    if (part == Part::weight_ih) {
      return {gates, layer == 0 ? input : directions * hidden};
    }
    return part == Part::weight_hh ? Dims{gates, hidden} : Dims{gates};
  }

  [[nodiscard]] std::vector<SavedLayer> lay_out_saved(Arena& arena) const {
    std::vector<SavedLayer> saved;
    saved.reserve(static_cast<std::size_t>(layers));
    for (std::int64_t layer = 0; layer < layers; ++layer) {
      saved.push_back({arena.take(real, {directions, steps, batch, note_count(cell) * hidden}),
                       arena.take(dtype, {directions, steps, batch, hidden}),
                       layer + 1 < layers ? arena.take(dtype, output_shape()) : absent()});
    }
    return saved;
  }

  [[nodiscard]] Dims saved_shape() const {
    Arena arena(nullptr);
    static_cast<void>(lay_out_saved(arena));
    return {static_cast<std::int64_t>(arena.used())};
  }

  RnnCell cell;
  DType dtype;
  /// That of `Accumulator<T>`.
  DType real;
  std::int64_t layers;
  std::int64_t directions;
  std::int64_t steps;
  std::int64_t batch;
  std::int64_t input;
  std::int64_t hidden;
  /// The rows of a weight: G * H.
  std::int64_t gates;
};

class Operands {
 public:
  explicit Operands(const Arguments& arguments)
      : tensors_(&arguments.tensors),
        reseeding_(arguments.reseeding),
        given_(arguments.parameters<RnnParameters>()) {}

  [[nodiscard]] const RnnParameters& given() const { return given_; }
  [[nodiscard]] const Reseeding* reseeding() const { return reseeding_; }
  const TensorView& operator[](Slot slot) const {
    return (*tensors_)[static_cast<std::size_t>(slot)];
  }
  /// `set` is `layer * directions + direction`.
  [[nodiscard]] const TensorView& weight(std::int64_t set, Part part) const {
    return gradient(set - given_.weight_sets, part);
  }
  [[nodiscard]] const TensorView& gradient(std::int64_t set, Part part) const {
    return tensors_
        ->end()[((set - given_.gradient_sets) * parts_per_set) + static_cast<std::int64_t>(part)];
  }

 private:
  const std::vector<TensorView>* tensors_;
  const Reseeding* reseeding_;
  RnnParameters given_;
};

}  // namespace cuactor::detail::rnn
