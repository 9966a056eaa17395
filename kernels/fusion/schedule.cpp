#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/schedule.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/norm/norm.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

class Scheduler {
 public:
  Scheduler(std::span<const FusionNode> nodes, std::span<const TensorView> tensors)
      : nodes_(nodes), tensors_(tensors) {
    // A node's place has the node's number.
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      schedule.places.push_back(place_for(index));
    }
    const std::vector<bool> needed = needed_nodes(nodes);
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      if (needed[index]) {
        add_steps(index);
      }
    }
    schedule.steps.insert(schedule.steps.end(), last_steps_.begin(), last_steps_.end());
  }

  Schedule schedule;

 private:
  [[nodiscard]] Schedule::Place in_workspace(const Dims& shape, Format format) const {
    return {{Layout::packed(shape, format), nullptr, tensors_[0].dtype}};
  }

  [[nodiscard]] Schedule::Place place_for(std::size_t index) const {
    std::size_t tensor = nodes_[index].tensor;
    for (const FusionNode& user : nodes_) {
      if (tensor == FusionNode::none && user.operation == FusionOperation::output &&
          user.operands[0] == index && user.in_place == 0) {
        tensor = user.tensor;
      }
    }
    return tensor == FusionNode::none ? in_workspace(nodes_[index].shape, format_for(nodes_[index]))
                                      : Schedule::Place{tensors_[tensor], tensor};
  }

  /// The format that a node's kernel writes fastest: mostly that of its operands.
  [[nodiscard]] Format format_for(const FusionNode& node) const {
    if (node.operation == FusionOperation::matmul ||
        (node.operation == FusionOperation::norm && node.norm.is_trailing())) {
      return Format::row_major;
    }
    std::vector<const Layout*> neighbours;
    for (const std::size_t operand : node.operands) {
      if (operand != FusionNode::none && nodes_[operand].shape.size() == node.shape.size()) {
        neighbours.push_back(&schedule.places[operand].view);
      }
    }
    for (const TensorView& tensor : tensors_) {
      if (tensor.shape == node.shape) {
        neighbours.push_back(&tensor);
      }
    }
    for (const Layout* neighbour : neighbours) {
      if (const std::optional<Format> format = nearest_format(*neighbour)) {
        return *format;
      }
    }
    return Format::row_major;
  }

  std::size_t spare_like(std::size_t place) {
    const Layout& layout = schedule.places[place].view;
    schedule.places.push_back(
        in_workspace(layout.shape, nearest_format(layout).value_or(Format::row_major)));
    return schedule.places.size() - 1;
  }

  void add_output(std::size_t index) {
    const FusionNode& node = nodes_[index];
    std::size_t source = node.operands[0];
    if (schedule.places[source].tensor == node.tensor) {
      return;
    }
    // Inputs are overwritten last, and by then no step may read one.
    if (node.in_place != 0 && nodes_[source].operation == FusionOperation::input) {
      const std::size_t spare = spare_like(source);
      schedule.steps.push_back({"copy", &copy_kernel, {std::exchange(source, spare), spare}, {}});
    }
    (node.in_place != 0 ? last_steps_ : schedule.steps)
        .push_back({"copy", &copy_kernel, {source, index}, {}});
  }

  void add_steps(std::size_t y) {
    const FusionNode& node = nodes_[y];
    const auto [a, b, c] = node.operands;
    const auto step = [&](const Kernel& kernel, std::vector<std::size_t> places,
                          std::vector<std::byte> parameters) {
      schedule.steps.push_back({name_of(node), &kernel, std::move(places), std::move(parameters)});
    };
    switch (node.operation) {
      case FusionOperation::input:
        return;
      case FusionOperation::output:
        return add_output(y);
      case FusionOperation::convolution:
        return step(conv_forward_kernel, {a, b, y, FusionNode::none, FusionNode::none},
                    bytes_of(node.convolution));
      case FusionOperation::matmul:
        return step(matmul_kernel, {a, b, y, FusionNode::none}, bytes_of(MatmulParameters{}));
      case FusionOperation::norm: {
        std::vector<std::size_t> places(NormSlot::count, FusionNode::none);
        places[NormSlot::x] = a;
        places[NormSlot::scale] = b;
        places[NormSlot::bias] = c;
        places[NormSlot::y] = y;
        return step(norm_kernel, std::move(places), bytes_of(node.norm));
      }
      case FusionOperation::elementwise:
        return step(elementwise_kernel,
                    elementwise::arity_of(node.formula.op.signature) == 1 ? std::vector{a, y}
                                                                          : std::vector{a, b, y},
                    bytes_of(node.formula));
      case FusionOperation::sum:
        return step(reduce_kernel, {a, y}, bytes_of(node.sum));
    }
  }

  std::span<const FusionNode> nodes_;
  std::span<const TensorView> tensors_;
  std::vector<Schedule::Step> last_steps_;
};

/// Gives each place in the workspace the first gap that fits it, from its first step to its last.
Result<void> share_workspace(Schedule& schedule) {
  struct Lease {
    std::size_t place;
    std::size_t begin;
    std::size_t end;
  };
  std::vector<std::size_t> last_step(schedule.places.size());
  for (std::size_t step = 0; step < schedule.steps.size(); ++step) {
    for (const std::size_t place : schedule.steps[step].places) {
      if (place != FusionNode::none) {
        last_step[place] = step;
      }
    }
  }
  std::vector<Lease> leases;  // in the order of their addresses
  for (std::size_t step = 0; step < schedule.steps.size(); ++step) {
    for (const std::size_t place : schedule.steps[step].places) {
      if (place == FusionNode::none || schedule.places[place].tensor != FusionNode::none ||
          std::ranges::count(leases, place, &Lease::place) > 0) {
        continue;
      }
      const std::size_t bytes = aligned_size(schedule.places[place].view.bytes());
      std::size_t begin = 0;
      auto next = leases.begin();
      for (; next != leases.end() && next->begin < begin + bytes; ++next) {
        begin = next->end;
      }
      leases.insert(next, {place, begin, begin + bytes});
      schedule.places[place].offset = begin;
      schedule.bytes = std::max(schedule.bytes, begin + bytes);
      if (schedule.bytes > beyond_any_device) {
        return failure(ErrorCode::out_of_memory, "its intermediate values take at least {} bytes",
                       schedule.bytes);
      }
    }
    std::erase_if(leases, [&](const Lease& lease) { return last_step[lease.place] == step; });
  }
  return {};
}

}  // namespace

Result<Schedule> Schedule::of(std::span<const FusionNode> nodes,
                              std::span<const TensorView> tensors) {
  Schedule schedule = Scheduler(nodes, tensors).schedule;
  CUACTOR_TRY(share_workspace(schedule));
  return schedule;
}

}  // namespace cuactor::detail
