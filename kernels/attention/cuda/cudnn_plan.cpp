// Runs cuDNN's attention, with copies around it for the tensors that it cannot take, and repairs
// after it.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/attention/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/attention/cudnn_settings.hpp>
#include <cuactor/kernels/cudnn/cuda/attention.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>

namespace cuactor::detail::attention {
namespace {

/// The caller's tensor with four axes. A bias is repeated for every query and key.
TensorView with_four_axes(const Problem& p, const Arguments& arguments, std::size_t slot) {
  TensorView tensor = arguments.tensors[slot];
  if (slot == Slot::log_sum_exp) {
    tensor.shape.push_back(1);
    tensor.strides.push_back(1);
  } else if (slot == Slot::bias) {
    tensor.shape = {p.bias.shape[0], p.bias.shape[1], p.queries, p.keys};
    tensor.strides = Dims(p.bias.strides);
  }
  return tensor;
}

class CudnnPlan final : public Plan {
 public:
  CudnnPlan(DType dtype, const CudnnSettings& settings) : graph_(dtype), settings_(settings) {}

  Result<void> build(Context& context, const Arguments& arguments) {
    const Problem p(arguments);
    own_bytes_ = settings_.repairs ? aligned_size(repair_bytes(p)) : 0;
    const auto input = [&](std::size_t slot) { return graph_.input(admit(p, arguments, slot)); };
    CudnnAttention nodes{.q = input(Slot::q),
                         .k = input(Slot::k),
                         .v = input(Slot::v),
                         .scale = static_cast<float>(p.given.scale),
                         .bottom_right = settings_.bottom_right,
                         .before = settings_.before,
                         .after = settings_.after};
    if (is_given(arguments, Slot::boolean_mask)) {
      nodes.bias = graph_.input(made_bias(p));
    } else if (is_given(arguments, Slot::bias)) {
      nodes.bias = input(Slot::bias);
    }
    if (settings_.lengths) {
      const Dims shape{p.batches, 1, 1, 1};
      nodes.lengths = {graph_.input(scratch(Slot::query_lengths, shape, DType::i32)),
                       graph_.input(scratch(Slot::key_lengths, shape, DType::i32))};
    }
    const Dims rows{p.batches, p.heads, p.queries, 1};
    if (p.backward) {
      const auto y = input(Slot::y);
      const auto dy = input(Slot::dy);
      const auto saved = graph_.input(scratch(Slot::log_sum_exp, rows, DType::f32));
      std::size_t slot = Slot::dq;
      for (const auto gradient : add_attention_gradients(graph_, nodes, y, dy, saved,
                                                         context.plan_options().deterministic)) {
        graph_.output(gradient, admit(p, arguments, slot++));
      }
    } else {
      const TensorView y = admit(p, arguments, Slot::y);
      TensorView saved{.present = false};
      if (arguments.tensors[Slot::log_sum_exp].present) {
        saved = admit(p, arguments, Slot::log_sum_exp);
      } else if (nodes.bias) {
        // The repairs judge a row by it.
        saved = scratch(Slot::log_sum_exp, rows, DType::f32);
      }
      add_attention(graph_, nodes, y, saved);
    }
    CUACTOR_TRY(graph_.build(context, {.takes_zeros = !settings_.lengths}));
    passed_over = graph_.timing_notes();
    return {};
  }

  [[nodiscard]] std::string route() const override {
    const bool repacks = std::ranges::any_of(tensors_, &Bound::copied);
    return fmt::format("cuDNN{}{} ({})", repacks ? ", repacked" : "",
                       settings_.repairs ? ", checked" : "", graph_.engine());
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return own_bytes_ + graph_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    Problem p(arguments);
    std::array<void*, Slot::count> by_slot{};
    std::array<void*, Slot::count> in_order{};
    std::size_t count = 0;
    for (const Bound& tensor : tensors_) {
      void* address =
          tensor.place ? after(workspace, *tensor.place) : arguments.tensors[tensor.slot].data;
      by_slot[tensor.slot] = in_order[count++] = address;
      if (tensor.slot == Slot::boolean_mask) {
        CUACTOR_TRY(enqueue_mask_as_bias(stream, p, address));
      } else if (tensor.copied && !is_output(p, tensor.slot)) {
        const TensorView source = with_four_axes(p, arguments, tensor.slot);
        if (source.shape[3] % cudnn_multiple != 0) {
          CUACTOR_TRY(stream.zero(address, bytes_of(tensor.view)));
        }
        CUACTOR_TRY(enqueue_copy(stream, source, tensor.part(source.shape, address)));
      }
    }
    if (settings_.lengths || p.backward) {
      CUACTOR_TRY(enqueue_safe_inputs(
          stream, p,
          {static_cast<std::int32_t*>(by_slot[Slot::query_lengths]),
           static_cast<std::int32_t*>(by_slot[Slot::key_lengths]),
           p.backward ? static_cast<float*>(by_slot[Slot::log_sum_exp]) : nullptr}));
    }
    CUACTOR_TRY(graph_.run(as_cuda(stream), std::span(in_order).first(count),
                           after(workspace, own_bytes_)));
    for (const Bound& tensor : tensors_) {
      if (tensor.copied && is_output(p, tensor.slot)) {
        const TensorView target = with_four_axes(p, arguments, tensor.slot);
        CUACTOR_TRY(enqueue_copy(stream, tensor.part(target.shape, by_slot[tensor.slot]), target));
      } else if (tensor.slot == Slot::log_sum_exp && !arguments.tensors[tensor.slot].present) {
        p.log_sum_exp = Operand::of(tensor.part(tensor.view.shape, by_slot[tensor.slot]));
      }
    }
    if (settings_.repairs) {
      CUACTOR_TRY(enqueue_repairs(stream, p, workspace));
    }
    return enqueue_bias_gradients(stream, p);
  }

 private:
  /// A tensor of the graph.
  struct Bound {
    std::size_t slot;
    TensorView view;
    /// Where it lies in the workspace, if it is not the caller's tensor.
    std::optional<std::size_t> place{};
    /// Whether it is a copy of the caller's.
    bool copied = false;

    /// Without its padding.
    [[nodiscard]] TensorView part(const Dims& shape, void* address) const {
      return {{shape, view.strides}, address, view.dtype};
    }
  };

  static bool is_output(const Problem& p, std::size_t slot) {
    return p.backward ? slot >= Slot::dq : slot == Slot::y || slot == Slot::log_sum_exp;
  }
  static std::size_t bytes_of(const TensorView& view) {
    return static_cast<std::size_t>(view.shape[0] * view.strides[0]) * size_of(view.dtype);
  }

  /// This and `admit` must be called in the order in which the graph gets the tensors.
  TensorView& scratch(std::size_t slot, const Dims& shape, DType dtype) {
    Bound& tensor =
        tensors_.emplace_back(Bound{slot, {Layout::packed(shape), nullptr, dtype}, own_bytes_});
    own_bytes_ += aligned_size(bytes_of(tensor.view));
    return tensor.view;
  }

  /// Room for what `MaskAsBias` writes.
  TensorView made_bias(const Problem& p) {
    Dims shape = cudnn_bias_shape(p);
    shape[3] = padded(p.keys);
    TensorView& view = scratch(Slot::boolean_mask, shape, p.q.dtype);
    view.shape[3] = p.keys;
    return view;
  }

  TensorView admit(const Problem& p, const Arguments& arguments, std::size_t slot) {
    const TensorView tensor = with_four_axes(p, arguments, slot);
    const bool statistics = slot == Slot::log_sum_exp;
    std::optional<Layout> direct;
    if (!statistics && slot != Slot::bias) {
      direct = direct_layout(tensor);
    } else if (fits_engines(tensor, Format::row_major) &&
               (statistics || p.keys % cudnn_multiple == 0)) {
      direct = Layout::packed(tensor.shape);
    }
    if (direct) {
      return tensors_.emplace_back(Bound{slot, {*direct, nullptr, tensor.dtype}}).view;
    }
    Dims shape = tensor.shape;
    shape[3] = statistics ? 1 : padded(shape[3]);
    TensorView& view = scratch(slot, shape, tensor.dtype);
    tensors_.back().copied = true;
    if (slot == Slot::bias) {
      view.shape = tensor.shape;
    }
    return view;
  }

  CudnnGraph graph_;
  CudnnSettings settings_;
  std::vector<Bound> tensors_;
  /// The start of the workspace: what the repairs need, and then tensors.
  std::size_t own_bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_with_cudnn(Context& context, const Arguments& arguments) {
  const Result<CudnnSettings> settings = cudnn_settings(arguments, cudnnGetVersion());
  CUACTOR_TRY(settings);
  auto plan = std::make_unique<CudnnPlan>(arguments.tensors[Slot::q].dtype, *settings);
  CUACTOR_TRY(plan->build(context, arguments));
  return plan;
}

}  // namespace cuactor::detail::attention
