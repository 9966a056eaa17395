#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/batching/host_copies.hpp>
#include <cuactor/models/batching/made_up.hpp>
#include <cuactor/models/batching/probe.hpp>
#include <cuactor/models/files/recognize.hpp>

namespace cuactor::detail::ir {
namespace {

/// Short ones first, since those are quick, and make most of a run padding. A model may need more,
/// as one for audio does.
constexpr std::array<Placement::Length, guessed_sizes.size()> probed_lengths{
    {{5, 16}, {24, 64}, {1024, 2048}}};

Placement::Length probed_length_of(const PaddedAxis& axis, Placement::Length wanted) {
  if (axis.lengths.empty() || axis.lengths.back() >= wanted.padded) {
    return wanted;
  }
  return {std::max<std::int64_t>(axis.lengths.back() / 3, 1), axis.lengths.back()};
}

/// The array's start in another shape, with `padding` where that is larger.
HostArray corner_of(const HostArray& array, const Dims& shape, const HostArray* padding) {
  if (shape == array.shape()) {
    return array;
  }
  std::vector<std::byte> bytes(byte_count(array.dtype(), shape));
  copy_corners(
      {{array.bytes().data(), array.shape(), bytes.data(), shape, array.dtype(), padding}});
  return {array.dtype(), shape, std::move(bytes)};
}

/// What rounding may change, as a part of an output's largest element. Other shapes mean other
/// kernels, and f32 may be computed as TF32.
double rounding_allowance(DType output, std::optional<DType> computed) {
  if (!dtypes::floating.contains(output)) {
    return 0;
  }
  if (output == DType::bf16 || computed == DType::bf16) {
    return 8e-2;
  }
  return output == DType::f16 || computed == DType::f16 ? 2e-2 : 4e-3;
}

/// The first pair of elements that differ by more than that.
std::optional<std::pair<double, double>> first_difference(const HostArray& plain,
                                                          const HostArray& padded,
                                                          double allowance) {
  const std::vector<double> left = plain.to_reals();
  const std::vector<double> right = padded.to_reals();
  double largest = 0;
  for (const double value : left) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  const auto [first, second] = std::ranges::mismatch(left, right, [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= allowance * largest;
  });
  return first == left.end() ? std::nullopt : std::optional(std::pair(*first, *second));
}

/// Compares a run with the same run padded along one axis, and gives the outputs' axes to cut.
Result<std::vector<AxisPlace>> compare_padded(ModelBatcher& model, const RunValues& inputs,
                                              const ModelOutputs& plain, const PaddedAxis& axis,
                                              Placement::Length length) {
  const BatchRules& rules = model.rules();
  Shapes shapes = rules.shapes_of(inputs);
  axis.set_length(shapes, length.padded);
  RunValues longer;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const ValueId id = model.session()->file().graph.inputs[index];
    longer[id] = value_on_host(
        corner_of(*inputs.at(id)->host, shapes[index], &rules.padding().values[index]));
  }
  const Result<RunResult> padded = model.run_aside(Goal::host_outputs, std::move(longer));
  CUACTOR_TRY(padded);

  std::vector<AxisPlace> cuts;
  for (std::size_t index = 0; index < plain.size(); ++index) {
    const HostArray before = plain[index];
    const HostArray after = padded->on_host[index];
    const std::string name = printable_name(plain.names()[index]);
    Dims cut = after.shape();
    for (std::size_t place = 1; place < std::min(cut.size(), before.shape().size()); ++place) {
      if (cut[place] == length.padded && before.shape()[place] == length.own) {
        cut[place] = length.own;
        cuts.push_back({index, place});
      }
    }
    if (cut != before.shape()) {
      return invalid(
          "the output {} changes from the shape {} to {}, and only an axis that is as "
          "long as the padded one can be cut back",
          name, before.shape(), after.shape());
    }
    const double allowance =
        rounding_allowance(before.dtype(), model.session()->program().options().dtype);
    if (const auto values = first_difference(before, corner_of(after, cut, nullptr), allowance)) {
      return invalid(
          "an element of the output {} changes from {:.6g} to {:.6g}, so the model does "
          "not ignore its padding; it needs a mask, or other values to pad with",
          name, values->first, values->second);
    }
  }
  return cuts;
}

bool has_only_padded_axes(const BatchRules& rules) {
  const auto is_settled = [&](const Axis& axis) {
    return axis.size || std::ranges::count(rules.padding().axes, axis.name, &PaddedAxis::name) > 0;
  };
  return std::ranges::all_of(rules.session()->file().inputs, [&](const TensorInfo& input) {
    return input.axes && !input.axes->empty() &&
           std::all_of(input.axes->begin() + 1, input.axes->end(), is_settled);
  });
}

using FoundCuts = std::optional<OutputCuts>;

/// Nothing if the model refuses these inputs even without padding.
Result<FoundCuts> probe_inputs(ModelBatcher& model, const RunValues& inputs,
                               Placement::Length wanted) {
  const Result<RunResult> plain = model.run_aside(Goal::host_outputs, inputs);
  if (!plain) {
    return is_device_failure(plain.error()) ? Result<FoundCuts>(plain.error()) : FoundCuts();
  }
  OutputCuts cuts;
  for (const PaddedAxis& axis : model.rules().padding().axes) {
    const Placement::Length length = probed_length_of(axis, wanted);
    Result<std::vector<AxisPlace>> places =
        compare_padded(model, inputs, plain->on_host, axis, length);
    if (!places) {
      return within(fmt::format("when {} is padded from {} to {}", printable_name(axis.name),
                                length.own, length.padded),
                    places.error());
    }
    cuts.places.push_back(std::move(*places));
  }
  if (has_only_padded_axes(model.rules())) {
    cuts.probed.emplace();
    for (const HostArray& output : plain->on_host) {
      cuts.probed->push_back(output.shape());
    }
  }
  return FoundCuts(std::move(cuts));
}

Result<FoundCuts> probe_shapes(ModelBatcher& model, Shapes shapes, Placement::Length wanted) {
  const BatchRules& rules = model.rules();
  for (const PaddedAxis& axis : rules.padding().axes) {
    axis.set_length(shapes, probed_length_of(axis, wanted).own);
  }
  const auto probe = [&](MadeUp style) {
    return probe_inputs(model, made_up_inputs(rules, shapes, style), wanted);
  };
  Result<FoundCuts> cuts = probe(MadeUp::positive);
  if (cuts && !*cuts) {
    return probe(MadeUp::main_alone);
  }
  // A maximum over positive values does not notice zeros.
  if (cuts && std::ranges::any_of(rules.session()->file().inputs, [](const TensorInfo& input) {
        return dtypes::floating.contains(input.dtype);
      })) {
    CUACTOR_TRY(probe(MadeUp::negative));
  }
  return cuts;
}

void try_proof_of_rows(BatchRules& rules, const std::vector<InputShape>& given) {
  for (const std::int64_t guess : guessed_sizes) {
    // A reason may hold only for one guess. But a size of 1 hides much, and so overrules none.
    if (guess == 1 && rules.proofs().why_not_batched()) {
      return;
    }
    const std::optional<MadeUpShapes> made = made_up_shapes(rules, given, guess);
    if (!made || std::ranges::any_of(made->shapes, &Dims::empty)) {
      continue;
    }
    if (rules.proofs().prove(made->shapes, {2}) || !made->has_guess) {
      return;
    }
  }
}

Result<void> probe_padding(ModelBatcher& model, const std::vector<InputShape>& given) {
  BatchRules& rules = model.rules();
  for (std::size_t attempt = 0; attempt < probed_lengths.size() && model.check_caller();
       ++attempt) {
    if (const auto made = made_up_shapes(rules, given, guessed_sizes[attempt])) {
      Result<FoundCuts> cuts = probe_shapes(model, made->shapes, probed_lengths[attempt]);
      CUACTOR_TRY(cuts);
      if (*cuts) {
        rules.start_padding(std::move(**cuts));
        return {};
      }
    }
  }
  model.session()->device().log().warn(
      fmt::format("{}: its padding could not be checked with made-up inputs, so no run is padded "
                  "until warm_up is given shapes that it accepts",
                  printable_name(model.session()->file().name)));
  return {};
}

}  // namespace

bool is_device_failure(const Error& error) {
  return error.code == ErrorCode::device_lost || error.code == ErrorCode::shut_down ||
         error.code == ErrorCode::out_of_memory;
}

Result<void> probe_batching(ModelBatcher& model, const std::vector<InputShape>& given) {
  return guarded([&]() -> Result<void> {
    BatchRules& rules = model.rules();
    if (!rules.proofs().has_rows()) {
      return {};
    }
    try_proof_of_rows(rules, given);
    if (rules.padding().axes.empty() || rules.is_padding() || model.why_not_batched()) {
      return {};
    }
    return probe_padding(model, given);
  });
}

}  // namespace cuactor::detail::ir
