#include <unordered_set>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/outputs.hpp>
#include <cuactor/messages/graph/view_id.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/region_index.hpp>

namespace cuactor::detail {
namespace {

/// Follows what the graph does to one output, in the order of recording.
class FirstWrites {
 public:
  void read(const Layout& view) {
    index_.insert(view, read_.size());
    read_.push_back(&view);
  }
  void write(const Layout& view) {
    if (!index_.any_near(view, [&](std::size_t id) { return may_overlap(*read_[id], view); })) {
      unread_.push_back(&view);
    }
  }
  /// The views that it writes before it has read any of their elements.
  [[nodiscard]] const std::vector<const Layout*>& unread() const { return unread_; }

 private:
  std::vector<const Layout*> read_;
  RegionIndex index_;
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
