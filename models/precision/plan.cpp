#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/models/precision/exactness.hpp>
#include <cuactor/models/precision/roles.hpp>
#include <cuactor/models/precision/value_fits.hpp>

namespace cuactor::detail::ir {
namespace {

/// The largest finite magnitude in a tensor of f32.
Result<double> stored_magnitude(const StoredTensor& stored) {
  constexpr std::size_t elements_at_once = 32768;
  const std::size_t count = stored.bytes.size() / sizeof(float);
  std::vector<float> piece;
  float largest = 0;
  for (std::size_t done = 0; done < count; done += piece.size()) {
    piece.resize(std::min(count - done, elements_at_once));
    CUACTOR_TRY(stored.bytes.read(done * sizeof(float), std::as_writable_bytes(std::span(piece))));
    for (const float element : piece) {
      const float magnitude = std::abs(element);
      if (magnitude > largest && magnitude <= std::numeric_limits<float>::max()) {
        largest = magnitude;
      }
    }
  }
  return double{largest};
}

/// Goes through the uses of every value of a file, from the last node to the first.
class UseSurvey {
 public:
  explicit UseSurvey(const ModelFile& file)
      : exactness(file.value_names.size()), needs_f32(file.value_names.size()) {
    visit(file.graph);
  }

  std::vector<Exactness> exactness;
  /// Whether a value has any use but as the weights of a narrow step.
  std::vector<bool> needs_f32;

 private:
  void visit(const Graph& graph) {
    for (const ValueId output : graph.outputs) {
      needs_f32[output] = true;
    }
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const auto& [name, attribute] : node->attributes.all()) {
        if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
          visit_subgraph(**subgraph, *node);
        }
      }
      pass_exactness_back(*node, exactness);
      for (std::size_t index = 0; index < node->inputs.size(); ++index) {
        if (node->inputs[index] != no_value && !takes_narrow_weights(*node, index)) {
          needs_f32[node->inputs[index]] = true;
        }
      }
    }
  }

  void visit_subgraph(const Graph& subgraph, const Node& owner) {
    if (must_be_exact(owner, exactness)) {
      for (const ValueId output : subgraph.outputs) {
        exactness[output] = Exactness::product;
      }
    }
    visit(subgraph);
  }

  [[nodiscard]] bool takes_narrow_weights(const Node& node, std::size_t input) const {
    if (must_be_exact(node, exactness)) {
      return false;
    }
    switch (role_of(node)) {
      case Role::view:
        return std::ranges::none_of(node.outputs,
                                    [&](ValueId id) { return id != no_value && needs_f32[id]; });
      case Role::lookup:
        return input == 0;
      case Role::product:
      case Role::convolution:
      case Role::recurrent:
        return is_factor(node, input);
      default:
        return false;
    }
  }
};

}  // namespace

Result<PrecisionPlan> plan_precision(const ModelFile& file, DType dtype) {
  if (dtype == DType::f32) {
    return PrecisionPlan{};
  }
  if (dtype != DType::f16 && dtype != DType::bf16) {
    return invalid("dtype is {}, but must be f32, f16 or bf16", to_string(dtype));
  }
  UseSurvey survey(file);
  PrecisionPlan plan{.dtype = dtype, .exactness = std::move(survey.exactness)};
  for (const auto& [id, stored] : file.initializers) {
    if (stored.dtype != DType::f32 || stored.bytes.size() <= most_known_elements * sizeof(float)) {
      continue;
    }
    const Result<double> magnitude = stored_magnitude(stored);
    if (!magnitude) {
      return magnitude.error();
    }
    plan.magnitudes[id] = *magnitude;
    if (!survey.needs_f32[id] && stored.shape.size() > 1 &&
        fit_of_magnitude(*magnitude, dtype) == Fit::fits) {
      plan.narrow_weights.insert(id);
    }
  }
  return plan;
}

}  // namespace cuactor::detail::ir
