// The two passes, which both backends run. A layer takes one product for the inputs of all steps.
// Each step then takes one product and one kernel, for both directions together, or two of each
// for a GRU that resets before its product. A GPU runs all steps of a small layer as one kernel
// instead.
//
// cuBLASLt has its fast kernels only for rows that are a multiple of 16 bytes. So a step's product
// takes in the gaps that an `Arena` leaves after each row, and those of its factors hold zeros.

#include <algorithm>
#include <array>
#include <vector>

#include <cuactor/kernels/rnn/jobs.hpp>
#include <cuactor/kernels/rnn/problem.hpp>
#include <cuactor/kernels/rnn/rnn.hpp>
#include <cuactor/kernels/rnn/schedule.hpp>

namespace cuactor::detail {
namespace rnn {
namespace {

class Network : Sizes {
 public:
  Network(const Operands& operands, Arena& workspace, Schedule& schedule)
      : Sizes(operands.given(), operands[Slot::x].shape, operands.weight(0, Part::weight_hh).shape,
              operands[Slot::x].dtype),
        operands_(operands),
        workspace_(workspace),
        schedule_(schedule),
        saved_(static_cast<std::size_t>(layers)) {
    if (operands[Slot::saved].present) {
      Arena arena(operands[Slot::saved].data);
      saved_ = lay_out_saved(arena);
    }
  }

  void forward() {
    const TensorView h = loaded(Slot::h0, dtype);
    const TensorView carry =
        is_gated(cell) ? loaded(cell == RnnCell::lstm ? Slot::c0 : Slot::h0, real) : absent();
    // One serves all layers, since a layer is done with its input before its first step.
    const TensorView between = layers > 1 && !operands_[Slot::saved].present
                                   ? workspace_.take(dtype, output_shape())
                                   : absent();
    const std::size_t used = workspace_.used();
    // A row of a product depends on its own row of x alone, so the padding does no harm here.
    TensorView x = aligned_x(absent());
    for (std::int64_t layer = 0; has_steps() && layer < layers; ++layer) {
      const TensorView& kept = saved(layer).output.present ? saved(layer).output : between;
      const TensorView& y = layer + 1 == layers ? operands_[Slot::y] : kept;
      forward_layer(layer, x, y, of_layer(h, layer), of_layer(carry, layer));
      workspace_.rewind(used);
      x = y;
    }
    schedule_.copy(h, operands_[Slot::hn]);
    schedule_.copy(carry, operands_[Slot::cn]);
  }

  void backward() {
    const TensorView dh = loaded(Slot::hn, real);
    const TensorView dc = cell == RnnCell::lstm ? loaded(Slot::cn, real) : absent();
    const TensorView between = layers > 1 ? workspace_.take(dtype, output_shape()) : absent();
    const std::size_t used = workspace_.used();
    for (std::int64_t layer = layers; layer-- > 0;) {
      const TensorView dfrom_input = workspace_.take(dtype, {steps, batch, directions * gates});
      const TensorView dfrom_state =
          directions == 1 && cell != RnnCell::gru
              ? as_batch(dfrom_input)
              : workspace_.take(dtype, {directions, steps, batch, gates});
      if (has_steps()) {
        zero_gaps(dfrom_state);
        backward_steps(layer, layer + 1 == layers ? operands_[Slot::y] : between,
                       of_layer(dh, layer), of_layer(dc, layer), dfrom_input, dfrom_state);
      }
      if (operands_.given().gradient_sets > 0) {
        weight_gradients(layer, dfrom_input, dfrom_state);
      }
      if (layer > 0) {
        input_gradient(layer, dfrom_input, between);
      } else if (operands_[Slot::dx].present) {
        x_gradient(dfrom_input);
      }
      workspace_.rewind(used);
    }
    schedule_.copy(dh, operands_[Slot::h0]);
    schedule_.copy(dc, operands_[Slot::c0]);
  }

 private:
  void forward_layer(std::int64_t layer, const TensorView& x, const TensorView& y,
                     const TensorView& h, const TensorView& carry) {
    const TensorView from_input = workspace_.take(dtype, {steps, batch, directions * gates});
    const TensorView from_state = workspace_.take(dtype, {directions, batch, gates});
    schedule_.multiply(as_matrix(x), transposed(as_matrix(stacked(layer, Part::weight_ih))),
                       as_matrix(from_input));
    const TensorView weight_hh = transposed(padded_weight_hh(layer));
    const auto both = [&](Part part) -> std::array<Strided, 2> {
      return {operands_.weight(layer * directions, part),
              operands_.weight(((layer + 1) * directions) - 1, part)};
    };
    const Layer described = describe(layer);
    const std::array<Strided, 2> bias_ih = both(Part::bias_ih);
    const std::array<Strided, 2> bias_hh = both(Part::bias_hh);
    const bool resets_before = cell == RnnCell::gru_reset_before;
    const TensorView reset_h = resets_before ? workspace_.take(dtype, h.shape) : absent();
    const auto multiply_gates = [&](const TensorView& state, std::int64_t first,
                                    std::int64_t count) {
      schedule_.multiply(state,
                         sliced(sliced(weight_hh, 1, 0, hidden), 2, first * hidden, count * hidden),
                         sliced(from_state, 2, first * hidden, count * hidden));
    };
    const SavedLayer& kept = saved(layer);
    const auto job_of = [&](std::int64_t step) {
      return ForwardStep{.layer = described,
                         .step = step,
                         .from_input = from_input,
                         .from_state = from_state,
                         .bias_ih = bias_ih,
                         .bias_hh = bias_hh,
                         .h = h,
                         .carry = carry,
                         .y = y,
                         .previous = selected(kept.previous, 1, step),
                         .notes = selected(kept.notes, 1, step)};
    };
    const auto step_stride = [](const TensorView& view) {
      return view.present ? view.strides[1] : 0;
    };
    if (schedule_.try_run(dtype,
                          ForwardSteps{job_of(0), transposed(weight_hh), step_stride(kept.previous),
                                       step_stride(kept.notes)})) {
      return;
    }
    for (std::int64_t step = 0; step < schedule_.steps_of(steps); ++step) {
      const ForwardStep job = job_of(step);
      if (resets_before) {
        multiply_gates(h, 0, 2);
        schedule_.run(dtype, ResetStep{job, reset_h});
        multiply_gates(reset_h, 2, 1);
      } else {
        schedule_.multiply(with_gaps(h), weight_hh, with_gaps(from_state));
      }
      schedule_.run(dtype, job);
    }
  }

  void backward_steps(std::int64_t layer, const TensorView& dy, const TensorView& dh,
                      const TensorView& dc, const TensorView& dfrom_input,
                      const TensorView& dfrom_state) {
    const TensorView from_later = workspace_.take(dtype, {directions, batch, hidden});
    const TensorView weight_hh = padded_weight_hh(layer);
    const TensorView& notes = saved(layer).notes;
    const Layer described = describe(layer);
    const auto job_of = [&](std::int64_t step) {
      const std::int64_t stored = std::max<std::int64_t>(step, 0);
      return BackwardStep{.layer = described,
                          .step = step,
                          .dy = dy,
                          .notes = selected(notes, 1, stored),
                          .from_later = from_later,
                          .dh = dh,
                          .dc = dc,
                          .dfrom_input = dfrom_input,
                          .dfrom_state = selected(dfrom_state, 1, stored)};
    };
    if (schedule_.try_run(
            dtype, BackwardSteps{job_of(0), weight_hh, notes.strides[1], dfrom_state.strides[1]})) {
      return;
    }
    const std::int64_t last = operands_[Slot::h0].present ? -1 : 0;
    for (std::int64_t step = schedule_.steps_of(steps) - 1; step >= last; --step) {
      if (step + 1 < steps) {
        schedule_.multiply(with_gaps(selected(dfrom_state, 1, step + 1)), weight_hh,
                           with_gaps(from_later));
      }
      schedule_.run(dtype, job_of(step));
    }
  }

  void weight_gradients(std::int64_t layer, const TensorView& dfrom_input,
                        const TensorView& dfrom_state) {
    // The padding's gradient is 0, but 0 times NaN is not.
    const TensorView x = layer == 0 ? aligned_x(operands_[Slot::lengths]) : saved(layer - 1).output;
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const auto gradient = [&](Part part) {
        return operands_.gradient((layer * directions) + direction, part);
      };
      const TensorView of_input = sliced(as_matrix(dfrom_input), 1, direction * gates, gates);
      const TensorView of_state = as_matrix(selected(dfrom_state, 0, direction));
      const TensorView previous = as_matrix(selected(saved(layer).previous, 0, direction));
      schedule_.multiply(transposed(of_input), as_matrix(x), gradient(Part::weight_ih));
      schedule_.multiply(transposed(of_state), previous, gradient(Part::weight_hh));
      schedule_.sum(of_input, gradient(Part::bias_ih));
      schedule_.sum(of_state, gradient(Part::bias_hh));
    }
  }

  void input_gradient(std::int64_t layer, const TensorView& dfrom_input, const TensorView& dx) {
    schedule_.multiply(as_matrix(dfrom_input), as_matrix(stacked(layer, Part::weight_ih)),
                       as_matrix(dx));
  }

  void x_gradient(const TensorView& dfrom_input) {
    const TensorView& dx = operands_[Slot::dx];
    const TensorView& lengths = operands_[Slot::lengths];
    if (!lengths.present && has_aligned_rows(dx)) {
      input_gradient(0, dfrom_input, as_packed(dx));
      return;
    }
    const TensorView product = workspace_.take(dtype, dx.shape);
    input_gradient(0, dfrom_input, product);
    schedule_.run(dtype, CopyWithoutPadding{{steps, batch, input}, lengths, product, dx});
  }

  /// x with aligned rows, and with zeros past `lengths`.
  TensorView aligned_x(const TensorView& lengths) {
    const TensorView& x = operands_[Slot::x];
    if (!lengths.present && has_aligned_rows(x)) {
      return as_packed(x);
    }
    const TensorView copy = workspace_.take(dtype, x.shape);
    schedule_.run(dtype, CopyWithoutPadding{{steps, batch, input}, lengths, x, copy});
    return copy;
  }

  /// One weight of all a layer's directions, as [D, G * H, columns] with aligned rows.
  TensorView stacked(std::int64_t layer, Part part) {
    const TensorView& first = operands_.weight(layer * directions, part);
    if (directions == 1 && has_aligned_rows(first)) {
      return as_batch(as_packed(first));
    }
    const TensorView stack = workspace_.take(dtype, {directions, gates, first.shape[1]});
    copy_weights(layer, part, stack);
    return stack;
  }

  /// The same for weight_hh, with zeros that fill both G * H and H up to whole vectors.
  TensorView padded_weight_hh(std::int64_t layer) {
    if (hidden == in_whole_vectors(hidden, dtype)) {
      return stacked(layer, Part::weight_hh);
    }
    const TensorView stack =
        workspace_.take(dtype, {directions, in_whole_vectors(gates, dtype), hidden});
    schedule_.zero(stack);
    copy_weights(layer, Part::weight_hh, sliced(stack, 1, 0, gates));
    return with_gaps(stack);
  }

  void copy_weights(std::int64_t layer, Part part, const TensorView& stack) {
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      schedule_.copy(operands_.weight((layer * directions) + direction, part),
                     selected(stack, 0, direction));
    }
  }

  /// A working copy of a state, or zeros.
  TensorView loaded(Slot slot, DType type) {
    const TensorView state = workspace_.take(type, state_shape());
    if (operands_[slot].present) {
      zero_gaps(state);
      schedule_.copy(operands_[slot], state);
    } else {
      schedule_.zero(state);
    }
    return state;
  }

  /// For a tensor that is yet to be written.
  void zero_gaps(const TensorView& tensor) {
    if (with_gaps(tensor).shape != tensor.shape) {
      schedule_.zero(tensor);
    }
  }

  [[nodiscard]] Layer describe(std::int64_t layer) const {
    const double dropout = layer + 1 < layers ? operands_.given().dropout : 0;
    return {.cell = cell,
            .steps = steps,
            .batch = batch,
            .directions = directions,
            .hidden = hidden,
            .lengths = operands_[Slot::lengths],
            .number = layer,
            .threshold = dropout_threshold(dropout),
            .scale = dropout_scale(dropout),
            .seed = static_cast<std::uint64_t>(operands_[Slot::random].strides[0]),
            .offset = static_cast<std::uint64_t>(operands_[Slot::random].strides[1]),
            .reseeding = operands_.reseeding()};
  }

  [[nodiscard]] bool has_steps() const { return steps > 0 && batch > 0 && hidden > 0; }
  [[nodiscard]] TensorView of_layer(const TensorView& state, std::int64_t layer) const {
    return sliced(state, 0, layer * directions, directions);
  }
  [[nodiscard]] const SavedLayer& saved(std::int64_t layer) const {
    return saved_[static_cast<std::size_t>(layer)];
  }

  Operands operands_;
  Arena& workspace_;
  Schedule& schedule_;
  std::vector<SavedLayer> saved_;
};

template <void (Network::*pass)()>
Result<std::unique_ptr<Plan>> build(Context& context, const Arguments& arguments) {
  return build_pass(
      [](const Arguments& given, Arena& workspace, Schedule& schedule) {
        Network network(Operands(given), workspace, schedule);
        (network.*pass)();
      },
      context, arguments);
}

constexpr Implementation forward{.build = build<&Network::forward>};
constexpr Implementation backward{.build = build<&Network::backward>};

}  // namespace
}  // namespace rnn

const Kernel rnn_forward_kernel{.mock = rnn::forward, .cuda = rnn::forward, .name = "rnn_forward"};
const Kernel rnn_backward_kernel{
    .mock = rnn::backward, .cuda = rnn::backward, .name = "rnn_backward"};

}  // namespace cuactor::detail
