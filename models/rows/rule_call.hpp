#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models/rows/two_runs.hpp>

namespace cuactor::detail::ir::proof {

/// Why the proof fails.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// `deed` follows the node's name, as in "pads the rows".
  Refusal(const Node& node, std::string_view deed);
};

/// One letter for each axis of an input, as in Einsum. The operator treats each position along a
/// letter by itself, and pairs equal positions of the inputs that share the letter.
using Labels = std::string;
/// In place of a letter, for an axis whose positions it combines, moves or tells apart.
inline constexpr char whole = '-';

/// Different letters, lined up from the right as in broadcasting, but `whole` for those axes.
Labels labels_for(std::size_t rank, const std::vector<std::size_t>& whole_axes = {});
/// All are `whole` but one, whose letter is the same in every such list.
Labels only_axis(std::size_t rank, std::size_t axis);

enum class Run : std::uint8_t { batch, single };

struct Following {
  /// Whether an input of size one along a letter serves all its positions.
  bool broadcasts = false;
  /// The axis where the outputs must have the rows. Without it their shapes decide, which is sound
  /// only while all arguments that decide those shapes are uniform.
  std::optional<std::size_t> axis{};
};

/// A node that both runs have accepted, as its rule sees it. The rule proves a fact of each output,
/// or throws `Refusal`, as these calls do.
class RuleCall {
 public:
  /// It completes `outputs`, which come with their numbers. `verb` is that of the node's `Rule`.
  RuleCall(TwoRuns& runs, const Node& node, std::string_view verb, std::vector<Fact>& outputs);

  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] const Attributes& attributes() const { return node_->attributes; }
  [[nodiscard]] std::int64_t count() const { return runs_->count(); }
  [[nodiscard]] bool has_input(std::size_t index) const;
  [[nodiscard]] bool has_output(std::size_t index) const;
  /// That of the single run. Empty for an input that is left out.
  [[nodiscard]] Dims shape(std::size_t index) const;
  [[nodiscard]] std::size_t rank(std::size_t index) const { return shape(index).size(); }
  [[nodiscard]] const Dims& output_shape(Run run) const;
  /// The axis of input 0 that an attribute names.
  [[nodiscard]] std::size_t axis(std::int64_t if_absent, std::string_view name = "axis") const;

  [[nodiscard]] bool is_data(std::size_t index) const;
  [[nodiscard]] bool is_uniform(std::size_t index) const;
  /// Nothing for an input that is uniform or left out. Refuses one that is not and has no rows.
  std::optional<Rows> rows(std::size_t index);
  /// The elements of a constant input.
  HostArray elements(std::size_t index, Run run = Run::single);
  /// Figures that older opsets have in an attribute, and newer ones in an input.
  std::vector<std::int64_t> figures(std::string_view name, std::size_t index,
                                    Run run = Run::single);

  /// An input without labels must be uniform, unless it is exempt. The rule answers for those.
  void label(std::size_t index, Labels labels);
  void exempt(std::size_t index);
  /// Checks that all inputs have their rows along one letter, and gives the outputs those rows.
  void follow(const Following& how = {});

  /// For an operator with one output. The first refuses unless its shapes are equal. The second
  /// gives the axis that grows with the batch, and refuses unless there is just one.
  void give_uniform();
  [[nodiscard]] std::size_t growing_output_axis() const;
  void give(const Rows& rows) { (*outputs_)[0].rows = rows; }

  [[noreturn]] void refuse(std::string_view deed) const;
  /// With the rule's verb.
  [[noreturn]] void refuse() const;
  [[nodiscard]] const std::string& name(std::size_t index) const;

 private:
  /// The letter along which the rows lie, and how.
  struct Lead {
    char letter = whole;
    std::int64_t size = 1;
    std::optional<std::int64_t> inner{};
  };

  [[nodiscard]] Fact& fact(std::size_t index) const { return runs_->fact(node_->inputs[index]); }
  std::optional<Lead> find_lead();
  void check_uniform_inputs(char letter, bool broadcasts) const;
  void make_uniform(Fact& output) const;
  [[nodiscard]] std::size_t growing_axis_of(const Fact& output) const;

  TwoRuns* runs_;
  const Node* node_;
  std::string_view verb_;
  std::vector<Fact>* outputs_;
  std::vector<Labels> labels_;
  std::vector<bool> is_exempt_;
};

}  // namespace cuactor::detail::ir::proof
