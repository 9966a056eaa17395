#include <unordered_set>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/outputs.hpp>
#include <cuactor/messages/graph/view_id.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/element_set.hpp>

namespace cuactor::detail {
namespace {

/// Follows what the graph does to one output, in the order of recording.
class FirstWrites {
 public:
  void read(const Layout& view) { latest_reads_.push_back(&view); }
  void write(const Layout& view) {
    for (const Layout* earlier : std::exchange(latest_reads_, {})) {
      read_.insert(*earlier);
    }
    if (!read_.intersects(view)) {
      unread_.push_back(&view);
    }
  }
  /// The views that it writes before it has read any of their elements.
  [[nodiscard]] const std::vector<const Layout*>& unread() const { return unread_; }

 private:
  ElementSet read_;
  /// Those since the last write. Most outputs get no further write, and so never need the set.
  std::vector<const Layout*> latest_reads_;
  std::vector<const Layout*> unread_;
};

std::map<std::size_t, FirstWrites> find_first_writes(
    const GraphDefinition& definition, const std::map<std::size_t, TensorRef>& outputs) {
  std::map<std::size_t, FirstWrites> found;
  std::unordered_set<ViewId, ViewId::Hash> read;
  std::unordered_set<ViewId, ViewId::Hash> written;
  for (const GraphNode& node : definition.nodes) {
    for (const bool reads : {true, false}) {
      node.for_each_use([&](const GraphNode::Use& use, const TensorView& tensor) {
        if (!outputs.contains(use.buffer) || reads == (use.role.access == Access::write)) {
          return;
        }
        const ViewId view{definition.buffers[use.buffer].storage.get(), tensor.layout()};
        if (reads && read.insert(view).second) {
          found[use.buffer].read(tensor);
        } else if (!reads && written.insert(view).second) {
          found[use.buffer].write(tensor);
        }
      });
    }
  }
  return found;
}

}  // namespace

std::vector<Future<void>> allocate_outputs(SubmitQueue& stream, const GraphDefinition& definition,
                                           const std::map<std::size_t, TensorRef>& outputs) {
  std::map<std::size_t, FirstWrites> writes = find_first_writes(definition, outputs);
  std::vector<Future<void>> allocations;
  allocations.reserve(outputs.size());
  for (const auto& [buffer, whole] : outputs) {
    allocations.push_back(send_allocation(stream, whole, false));
    for (const Layout* view : writes[buffer].unread()) {
      send_mark(stream, "Graph", {.storage = whole.storage, .layout = *view},
                invalid("it has not been replayed yet"));
    }
    whole.storage->leave_recording();
  }
  return allocations;
}

}  // namespace cuactor::detail
