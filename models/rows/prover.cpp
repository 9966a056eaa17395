#include <algorithm>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rows/prover.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

/// Goes through the nodes, and proves a fact of each value. Throws `Refusal` where it cannot.
class Prover {
 public:
  explicit Prover(TwoRuns& runs) : runs_(&runs) {}

  void add_input(ValueId id, DType dtype, Dims shape) {
    shape[0] = runs_->count();
    const ValueId batch = runs_->builder().add_value({dtype, shape});
    shape[0] = 1;
    runs_->set_fact(id, {batch, runs_->builder().add_value({dtype, shape}), Rows{0, 1}, true});
  }

  void add_nodes(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const bool reads_data = has_data_input(node);
      check_regardless_of_shapes(node, reads_data);
      check_host_inputs(node);
      if (!node.op->lower) {
        add_branch(node);
      } else {
        add_node(node, reads_data);
      }
    }
  }

  void check_output(ValueId id) {
    Fact& output = runs_->fact(id);
    if (!output.is_uniform() && !output.rows) {
      runs_->compare_elements(output);
    }
    const Dims& shape = runs_->value(output.batch).shape;
    if (!output.is_uniform() && !output.rows) {
      throw Refusal(
          fmt::format("the output {} depends on the batch size or on a row's place in the batch",
                      runs_->name(id)));
    }
    if (!output.rows || output.rows->axis != 0 || shape[0] != runs_->count()) {
      throw Refusal(
          fmt::format("the first axis of the output {} is not the rows: its shape is {} for {} "
                      "rows, and {} for one",
                      runs_->name(id), shape, runs_->count(), runs_->value(output.single).shape));
    }
  }

 private:
  bool has_data_input(const Node& node) {
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (reads_elements(node, index) && runs_->fact(node.inputs[index]).is_data) {
        return true;
      }
    }
    return false;
  }

  /// A run would stop here to download them, and no shape is known beyond that.
  void check_host_inputs(const Node& node) {
    for (const std::size_t index : node.op->host_inputs) {
      if (index >= node.inputs.size() || node.inputs[index] == no_value) {
        continue;
      }
      const Fact& input = runs_->fact(node.inputs[index]);
      if (!runs_->value(input.batch).known || !runs_->value(input.single).known) {
        throw Refusal(node, fmt::format("is steered by {}, which is known only during a run",
                                        runs_->name(node.inputs[index])));
      }
    }
  }

  void add_branch(const Node& node) {
    const Fact condition = runs_->fact(node.inputs[0]);
    const Graph& branch = chosen_branch(node, *runs_->value(condition.single).known);
    if (!condition.is_uniform()) {
      throw Refusal(node, "chooses its branch by the batch size");
    }
    add_nodes(branch);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      runs_->set_fact(node.outputs[index], runs_->fact(branch.outputs[index]));
    }
  }

  Result<std::vector<ValueId>> specialize_in(ValueId Fact::* run, const Node& node) {
    Node local = node;
    for (ValueId& input : local.inputs) {
      input = input == no_value ? no_value : runs_->fact(input).*run;
    }
    SegmentBuilder& builder = runs_->builder();
    const std::size_t steps = builder.segment().steps.size();
    Result<std::vector<ValueId>> outputs = guarded(
        [&] { return Result<std::vector<ValueId>>(builder.add_node(std::move(local), 0)); });
    if (!node.op->has_independent_rows && builder.segment().steps.size() > steps &&
        builder.segment().steps.back().draws) {
      throw Refusal(node, draws_random_numbers);
    }
    return outputs;
  }

  void add_node(const Node& node, bool reads_data) {
    const bool is_uniform = std::ranges::all_of(
        node.inputs, [&](ValueId id) { return id == no_value || runs_->fact(id).is_uniform(); });
    const Result<std::vector<ValueId>> single = specialize_in(&Fact::single, node);
    const Result<std::vector<ValueId>> batch =
        is_uniform ? single : specialize_in(&Fact::batch, node);
    if (!batch && !single) {
      throw Exception(single.error());
    }
    if (!batch || !single) {
      throw Refusal(
          fmt::format("it cannot run {}: {}",
                      batch ? "one row alone" : fmt::format("{} rows at once", runs_->count()),
                      (batch ? single : batch).error().message));
    }

    std::vector<Fact> outputs;
    bool needs_rule = false;
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      Fact& output = outputs.emplace_back(Fact{(*batch)[index], (*single)[index]});
      if (output.is_uniform()) {
        continue;
      }
      if (runs_->value(output.batch).known && runs_->value(output.single).known) {
        runs_->compare_elements(output);
      } else {
        output.is_data = reads_data;
        needs_rule = true;
      }
    }
    if (needs_rule) {
      apply_rule(node, reads_data, outputs);
    }
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      runs_->set_fact(node.outputs[index], outputs[index]);
    }
  }

  /// A constant that no rule explains does no harm until it meets data.
  void apply_rule(const Node& node, bool reads_data, std::vector<Fact>& outputs) {
    const Rule* rule = rule_for(node);
    std::vector<Fact> proved = outputs;
    try {
      if (rule != nullptr) {
        RuleCall call(*runs_, node, rule->verb, proved);
        rule->apply(call);
      }
      outputs = std::move(proved);
    } catch (const Refusal&) {
      if (reads_data) {
        throw;
      }
    }
  }

  TwoRuns* runs_;
};

}  // namespace

void prove(const Sender& device, const ModelFile& file, const ValueMap& initializers,
           const std::vector<Dims>& shapes) {
  // It takes two rows to tell the batch axis from the others.
  TwoRuns runs(device, file, initializers, std::max<std::int64_t>(shapes[0][0], 2));
  Prover prover(runs);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    prover.add_input(file.graph.inputs[index], file.inputs[index].dtype, shapes[index]);
  }
  prover.add_nodes(file.graph);
  for (const ValueId id : file.graph.outputs) {
    prover.check_output(id);
  }
}

}  // namespace cuactor::detail::ir::proof
