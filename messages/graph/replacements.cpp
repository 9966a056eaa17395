#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <cuactor/messages/graph/replacements.hpp>
#include <cuactor/messages/graph/view_id.hpp>

namespace cuactor::detail {
namespace {

ViewId recorded_view(const Replacement& replacement) {
  return {replacement.recorded.storage.get(), replacement.recorded.layout};
}

}  // namespace

struct Replacements::Node {
  std::shared_ptr<const Replacement> replacement;
  std::size_t call = 0;
  /// By the next bit of the recorded tensor's hash.
  std::array<std::shared_ptr<const Node>, 2> children{};
};

Replacements Replacements::with(Replacement replacement) const {
  const ViewId view = recorded_view(replacement);
  Replacements result = *this;
  std::shared_ptr<const Node>* link = &result.root_;
  for (std::size_t path = ViewId::Hash{}(view);; path = std::rotr(path, 1)) {
    const auto node = *link ? std::make_shared<Node>(**link) : std::make_shared<Node>();
    *link = node;
    if (!node->replacement || recorded_view(*node->replacement) == view) {
      node->replacement = std::make_shared<const Replacement>(std::move(replacement));
      node->call = result.calls_++;
      return result;
    }
    link = &node->children[path % 2];
  }
}

std::vector<const Replacement*> Replacements::in_order() const {
  std::vector<const Node*> nodes;
  if (root_) {
    nodes.push_back(root_.get());
  }
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    for (const std::shared_ptr<const Node>& child : nodes[next]->children) {
      if (child) {
        nodes.push_back(child.get());
      }
    }
  }
  std::ranges::sort(nodes, {}, &Node::call);
  std::vector<const Replacement*> replacements(nodes.size());
  std::ranges::transform(nodes, replacements.begin(),
                         [](const Node* node) { return node->replacement.get(); });
  return replacements;
}

}  // namespace cuactor::detail
