#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/messages/graph/arena.hpp>
#include <cuactor/messages/graph/graph_recording.hpp>
#include <cuactor/messages/graph/outputs.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {
namespace {

constinit std::atomic<std::uint64_t> recordings{0};

constexpr RequestKind zeroing{.name = "Alloc", .check = nullptr, .kernel = &fill_kernel};

class Branch final : public QueueProxy {
 public:
  Branch(SubmitQueue& stream, std::shared_ptr<Recording> recording, std::size_t number)
      : QueueProxy(stream), recording_(std::move(recording)), number_(number) {}

  static std::size_t number_of(SubmitQueue& branch) { return static_cast<Branch&>(branch).number_; }

  void enqueue(std::unique_ptr<Box> box) override { box->record(*this); }
  Recording* recording() override { return recording_.get(); }

 private:
  std::shared_ptr<Recording> recording_;
  std::size_t number_;
};

}  // namespace

GraphRecording::GraphRecording() : id_(++recordings) {}

std::shared_ptr<SubmitQueue> GraphRecording::add_branch(SubmitQueue& stream) {
  const std::scoped_lock lock(mutex_);
  return std::make_shared<Branch>(stream, shared_from_this(), definition_.branches++);
}

Result<void> GraphRecording::check_open() const {
  return ended_ ? invalid("its Recorder's recording has ended") : Result<void>{};
}

std::size_t GraphRecording::index_of(const std::shared_ptr<Storage>& storage) {
  const auto [entry, is_new] = indices_.try_emplace(storage.get(), definition_.buffers.size());
  if (is_new) {
    definition_.buffers.push_back({.storage = storage});
  }
  return entry->second;
}

std::size_t GraphRecording::append(GraphNode node) {
  const auto [last, is_first] = last_nodes_.try_emplace(node.branch, definition_.nodes.size());
  if (!is_first) {
    if (std::ranges::find(node.after, last->second) == node.after.end()) {
      node.after.push_back(last->second);
    }
    last->second = definition_.nodes.size();
  }
  definition_.nodes.push_back(std::move(node));
  return last->second;
}

Result<void> GraphRecording::add(SubmitQueue& branch, const Box& request) {
  GraphNode node{.name = request.name(),
                 .kind = request.has_work() ? request.kind() : nullptr,
                 .branch = Branch::number_of(branch),
                 .arguments = request.arguments(),
                 .label = request.label()};
  const std::scoped_lock lock(mutex_);
  CUACTOR_TRY(check_open());
  node.request = request.kind() == &zeroing ? 0 : ++requests_;
  for (const Operand& operand : request.operands()) {
    node.uses.push_back({operand.role, operand.storage ? index_of(operand.storage) : 0});
  }
  append(std::move(node));
  return {};
}

// The graphs of one branch run one after another, so they can all use the same inner branches. Each
// branch has a workspace, and a graph may be sent thousands of times.
const std::vector<std::size_t>& GraphRecording::inner_branches(std::size_t branch,
                                                               std::size_t count) {
  std::vector<std::size_t>& branches = inner_branches_[branch];
  while (branches.size() < count) {
    branches.push_back(definition_.branches++);
  }
  return branches;
}

Result<void> GraphRecording::add_graph(SubmitQueue& branch, const GraphDefinition& inner,
                                       const CompiledGraph* compiled) {
  const std::scoped_lock lock(mutex_);
  CUACTOR_TRY(check_open());
  std::vector<std::size_t> buffers;
  for (const GraphBuffer& buffer : inner.buffers) {
    buffers.push_back(buffer.storage ? index_of(buffer.storage) : definition_.buffers.size());
    if (!buffer.storage) {
      definition_.buffers.push_back(buffer);
    }
  }
  for (const GraphDownload& download : inner.downloads) {
    definition_.downloads.push_back({buffers[download.buffer], download.dtype});
  }

  const std::size_t request = ++requests_;
  const std::size_t outer = Branch::number_of(branch);
  const std::size_t start = append({.name = "Graph", .request = request, .branch = outer});
  const std::vector<std::size_t>& branches = inner_branches(outer, inner.branches);
  const std::size_t first_round =
      std::exchange(rounds_[compiled], rounds_[compiled] + inner.rounds);
  for (GraphNode node : inner.nodes) {
    if (node.kind != nullptr && node.kind->draws) {
      node.round += first_round;
      definition_.rounds = std::max(definition_.rounds, node.round + 1);
    }
    node.request = request;
    node.branch = branches[node.branch];
    for (std::size_t index = 0; index < node.uses.size(); ++index) {
      if (node.arguments.tensors[index].present) {
        node.uses[index].buffer = buffers[node.uses[index].buffer];
      }
    }
    for (std::size_t& earlier : node.after) {
      earlier += start + 1;
    }
    if (node.after.empty()) {
      node.after = {start};
    }
    append(std::move(node));
  }
  GraphNode finish{.name = "end of Graph", .request = request, .branch = outer};
  for (const std::size_t used : std::span(branches).first(inner.branches)) {
    if (const auto last = last_nodes_.find(used);
        last != last_nodes_.end() && last->second > start) {
      finish.after.push_back(last->second);
    }
  }
  append(std::move(finish));
  return {};
}

void GraphRecording::adopt(SubmitQueue& branch, const TensorRef& tensor, bool zeroed) {
  tensor.storage->set_recording(id_, weak_from_this());
  {
    const std::scoped_lock lock(mutex_);
    const Result<void> open = check_open();
    tensor.storage->set_ready(Futures::settled(open ? open : within("Alloc", open.error())));
    if (!open) {
      return;
    }
    const std::size_t buffer = index_of(tensor.storage);
    definition_.buffers[buffer].bytes =
        static_cast<std::size_t>(tensor.layout.count()) * size_of(tensor.dtype);
    made_[buffer] = {.layout = tensor.layout, .dtype = tensor.dtype};
  }
  if (zeroed) {
    TensorRef whole = tensor;
    submit_call(branch, zeroing, {Field{{"the tensor", Access::write}, &whole}}, FillParameters{});
  }
}

void GraphRecording::add_download(const TensorRef& snapshot) {
  const std::scoped_lock lock(mutex_);
  if (check_open() && snapshot.storage) {
    definition_.downloads.push_back({index_of(snapshot.storage), snapshot.dtype});
  }
}

Future<void> GraphRecording::add_event(SubmitQueue& branch,
                                       const std::shared_ptr<EventState>& event, bool timed) {
  if (timed) {
    return Futures::settled(Result<void>(
        refuse({ErrorCode::unsupported,
                "record: an event in a graph only orders its streams, and cannot be timed"})));
  }
  const std::scoped_lock lock(mutex_);
  const Result<void> open = check_open();
  if (open) {
    event_nodes_[event] =
        append({.name = "record", .request = ++requests_, .branch = Branch::number_of(branch)});
  }
  return Futures::settled(open ? open : within("record", open.error()));
}

bool GraphRecording::add_wait(SubmitQueue& branch, const std::shared_ptr<EventState>& event) {
  const std::scoped_lock lock(mutex_);
  const auto found = event_nodes_.find(event);
  if (found == event_nodes_.end()) {
    return false;
  }
  append({.name = "wait",
          .request = ++requests_,
          .branch = Branch::number_of(branch),
          .after = {found->second}});
  return true;
}

bool GraphRecording::uses(const Storage& storage) {
  const std::scoped_lock lock(mutex_);
  return indices_.contains(&storage);
}

Result<void> GraphRecording::status() {
  const std::scoped_lock lock(mutex_);
  return check_open();
}

void GraphRecording::fail(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) {
    failure_ = error;
  }
}

Error GraphRecording::refuse(const Error& error) {
  const std::scoped_lock lock(mutex_);
  Error numbered = with_request_number(error, ended_ ? 0 : ++requests_);
  if (!failure_) {
    failure_ = numbered;
  }
  return numbered;
}

Result<Recorded> GraphRecording::end(SubmitQueue& stream) {
  Recorded recorded;  // Outlives the lock, since it may hold the user's own objects.
  std::unique_lock lock(mutex_);
  ended_ = true;
  event_nodes_.clear();
  recorded.definition = std::exchange(definition_, {});
  if (failure_) {
    return *failure_;
  }
  std::map<std::size_t, TensorRef> outputs;
  for (const auto& [buffer, whole] : std::exchange(made_, {})) {
    if (std::shared_ptr<Storage>& storage = recorded.definition.buffers[buffer].storage;
        storage.use_count() == 1) {
      storage.reset();
    } else {
      outputs.emplace(buffer, whole).first->second.storage = storage;
    }
  }
  lock.unlock();  // What follows may wait for room, and a refusal takes the lock.
  recorded.allocations = allocate_outputs(stream, recorded.definition, outputs);
  link_branches(recorded.definition);
  lay_out_arena(recorded.definition);
  return recorded;
}

}  // namespace cuactor::detail
