#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/precision/exactness.hpp>
#include <cuactor/models/precision/roles.hpp>
#include <cuactor/models/precision/value_fits.hpp>
#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {
namespace {

/// A cast is moved before at most this many steps, since that is done by recursion.
constexpr int most_steps_after_cast = 16;

/// What a narrow value is for, where that changes its cast.
enum class NarrowUse : std::uint8_t {
  any,
  /// It is added to an attention's scores, so what would overflow is brought into range.
  mask,
  /// It is the x of a convolution, which wants it channels-last.
  image,
};

NarrowUse use_of_input(const Node& node, std::size_t input) {
  if (input == 0 && role_of(node) == Role::convolution) {
    return NarrowUse::image;
  }
  return is_score_mask(node, input) ? NarrowUse::mask : NarrowUse::any;
}

/// The inputs that can be cast in place of a step's output, at no greater cost. Several views of
/// one value then share a cast, narrow weights need none, and a mask of two numbers is born narrow.
std::vector<std::size_t> inputs_to_cast_instead(const Segment& segment, const Step& step) {
  const Node& node = step.node;
  if (role_of(node) == Role::view && step.reads[0] && std::ranges::count(step.reads, true) == 1) {
    return {0};
  }
  const bool chooses_between_constants = is_builtin(node, "Where") &&
                                         segment.values[node.inputs[1]].is_constant &&
                                         segment.values[node.inputs[2]].is_constant;
  return chooses_between_constants || is_builtin(node, "cuactor.Join")
             ? roundable_inputs(segment, step)
             : std::vector<std::size_t>();
}

std::vector<Exactness> exactness_in(const Segment& segment, const PrecisionPlan& plan) {
  std::vector<Exactness> exactness(segment.values.size());
  for (const Port& port : segment.outputs) {
    exactness[port.in_segment] = std::max(exactness[port.in_segment], plan.exactness[port.in_file]);
  }
  for (auto index = segment.order.rbegin(); index != segment.order.rend(); ++index) {
    pass_exactness_back(segment.steps[*index].node, exactness);
  }
  return exactness;
}

/// Goes through a segment's steps in order, and adds each again with narrow inputs, or with inputs
/// that are cast back. The old steps stay, and nothing needs them in the end.
class Narrowing {
 public:
  Narrowing(SegmentBuilder& builder, const PrecisionPlan& plan)
      : builder_(&builder),
        segment_(&builder.segment()),
        plan_(&plan),
        fits_(*segment_, plan),
        exactness_(exactness_in(*segment_, plan)),
        forms_(segment_->values.size()) {}

  void run() {
    for (const std::size_t index : segment_->order) {
      current_ = &segment_->steps[index];
      if (!should_narrow(*current_) || !try_narrow(*current_)) {
        keep(*current_);
      }
    }
    for (Port& port : segment_->outputs) {
      port.in_segment = plain(port.in_segment);
    }
    schedule(*segment_);
  }

 private:
  /// The values that stand for one of the original segment. Each is made when it is first needed.
  struct Forms {
    /// In the original dtype.
    ValueId plain = no_value;
    ValueId narrow = no_value;
    /// Narrow, with what would overflow brought into range.
    ValueId mask = no_value;
    /// Whether its own step gives it narrow, so that the plain form takes a cast.
    bool is_born_narrow = false;
  };

  bool should_narrow(const Step& step) {
    const Role role = role_of(step.node);
    if (role == Role::f32 || role == Role::power || must_be_exact(step.node, exactness_)) {
      return false;
    }
    const std::vector<std::size_t> inputs = roundable_inputs(*segment_, step);
    if (inputs.empty()) {
      return false;
    }
    Fit worst = fits_.of_bounds(step);
    bool has_narrow_input = false;
    for (const std::size_t index : inputs) {
      worst = std::max(worst, fits_.of_input(step, index));
      has_narrow_input = has_narrow_input || forms_[step.node.inputs[index]].is_born_narrow;
    }
    if (role > Role::lookup) {
      return worst <= Fit::unknown;
    }
    const Value& first = segment_->values[step.node.inputs[inputs[0]]];
    const bool is_embedding = role == Role::lookup && first.is_constant && first.shape.size() > 1;
    return worst == Fit::fits && (has_narrow_input || is_embedding);
  }

  /// False if the operator does not take narrow inputs.
  bool try_narrow(const Step& step) {
    Node node = with_narrow_inputs(step, roundable_inputs(*segment_, step), [&](std::size_t index) {
      return narrow(step.node.inputs[index], use_of_input(step.node, index));
    });
    try {
      note_outputs(step, builder_->add_node(std::move(node), step.position));
      return true;
    } catch (const Exception&) {
      return false;
    }
  }

  /// Lets the step compute in its original dtypes.
  void keep(const Step& step) {
    Node node = step.node;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (step.reads[index]) {
        node.inputs[index] = plain(node.inputs[index]);
      }
    }
    if (node.inputs == step.node.inputs) {
      note_outputs(step, step.node.outputs);
    } else {
      note_outputs(step, builder_->add_node(std::move(node), step.position));
    }
  }

  void note_outputs(const Step& step, const std::vector<ValueId>& outputs) {
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const ValueId old = step.node.outputs[index];
      if (old == no_value || segment_->values[old].known) {
        continue;
      }
      Forms& forms = forms_[old];
      forms.is_born_narrow = segment_->values[outputs[index]].dtype != segment_->values[old].dtype;
      (forms.is_born_narrow ? forms.narrow : forms.plain) = outputs[index];
    }
  }

  [[nodiscard]] bool is_narrow_weight(ValueId id) const {
    return plan_->narrow_weights.contains(segment_->values[id].initializer);
  }

  ValueId plain(ValueId id) {
    const Value& value = segment_->values[id];
    Forms& forms = forms_[id];
    if (forms.plain != no_value) {
      return forms.plain;
    }
    if (forms.is_born_narrow || is_narrow_weight(id)) {
      forms.plain = cast(narrow(id), value.dtype);
    } else if (value.is_constant && value.producer != no_step) {
      keep(segment_->steps[value.producer]);
    } else {
      forms.plain = id;
    }
    return forms.plain;
  }

  ValueId narrow(ValueId id, NarrowUse use = NarrowUse::any, int depth = 0) {
    Forms& forms = forms_[id];
    const bool as_mask = use == NarrowUse::mask && !forms.is_born_narrow && !is_narrow_weight(id);
    ValueId& form = as_mask ? forms.mask : forms.narrow;
    if (form != no_value) {
      return form;
    }
    Value value = segment_->values[id];
    if (is_narrow_weight(id)) {
      value.dtype = plan_->dtype;
      return form = builder_->add_value(std::move(value));
    }
    if (value.producer != no_step && depth < most_steps_after_cast) {
      const Step& step = segment_->steps[value.producer];
      if (const auto rounded = inputs_to_cast_instead(*segment_, step); !rounded.empty()) {
        Node node = with_narrow_inputs(step, rounded, [&](std::size_t index) {
          return narrow(step.node.inputs[index], as_mask ? use : NarrowUse::any, depth + 1);
        });
        return form = builder_->add_node(std::move(node), step.position)[0];
      }
    }
    return form = cast(plain(id), plan_->dtype, use);
  }

  /// The step's node, with what `narrow_input` gives for the inputs in `rounded`, which is sorted.
  template <class NarrowInput>
  Node with_narrow_inputs(const Step& step, const std::vector<std::size_t>& rounded,
                          const NarrowInput& narrow_input) {
    Node node = step.node;
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (std::ranges::binary_search(rounded, index)) {
        node.inputs[index] = narrow_input(index);
      } else if (step.reads[index]) {
        node.inputs[index] = plain(node.inputs[index]);
      }
    }
    return node;
  }

  /// It is named after the step that first needs it.
  ValueId cast(ValueId id, DType to, NarrowUse use = NarrowUse::any) {
    Node node{.type = "Cast",
              .domain = std::string(own_domain),
              .opset = 1,
              .inputs = {id},
              .outputs = {0},
              .attributes = {{"dtype", static_cast<std::int64_t>(to)}},
              .op = find_operator(own_domain, "Cast", 1)};
    if (use == NarrowUse::mask) {
      node.attributes.set("limit", largest_fitting(to));
    } else if (use == NarrowUse::image) {
      node.attributes.set("channels_last", 1);
    }
    if (current_ != nullptr) {
      node.names = current_->node.names;
    }
    return builder_->add_node(std::move(node), current_ != nullptr ? current_->position : 0)[0];
  }

  SegmentBuilder* builder_;
  Segment* segment_;
  const PrecisionPlan* plan_;
  ValueFits fits_;
  std::vector<Exactness> exactness_;
  /// By the numbers of the original segment.
  std::vector<Forms> forms_;
  const Step* current_ = nullptr;
};

}  // namespace

void narrow_precision(SegmentBuilder& builder, const PrecisionPlan& plan) {
  if (plan.dtype != DType::f32) {
    Narrowing(builder, plan).run();
  }
}

}  // namespace cuactor::detail::ir
