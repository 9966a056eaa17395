#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/messages/sender.hpp>

namespace cuactor {

class Replay;

namespace detail {
class Binding;
class GraphMemory;
class ReplayBox;

Future<Replay> submit(SubmitQueue& queue, Graph& graph);
}  // namespace detail

/// A stream of a graph that is being recorded. See `Sender::record_graph`. Its futures settle at
/// once, and say whether the request was recorded.
class Recorder : public Sender {
 public:
  /// Another stream of the graph. As with real streams, its requests wait for the others' only
  /// where they share a buffer or an event.
  [[nodiscard]] Recorder stream() const;

 private:
  friend Sender;
  explicit Recorder(std::shared_ptr<detail::SubmitQueue> queue) : Sender(std::move(queue)) {}
};

/// Memory that graphs share for their temporaries and workspace, so that they need only as much as
/// the largest. In return, their replays run one after another. It is thread-safe, and copies name
/// the same pool. The memory is given back when the last copy and the last graph are gone.
class GraphPool {
 public:
  /// For graphs of that sender's device. On a `Client`, the memory counts against its limit.
  explicit GraphPool(const Sender& sender);
  // Declared so that a move copies, and no handle is ever empty.
  GraphPool(const GraphPool&) = default;
  GraphPool& operator=(const GraphPool&) = default;
  ~GraphPool() = default;

 private:
  friend Sender;

  std::shared_ptr<detail::GraphMemory> memory_;
};

struct GraphOptions {
  /// Without one, the graph has memory of its own.
  std::optional<GraphPool> pool{};
};

/// The answer to one replay of a graph.
class Replay {
 public:
  /// The values of the graph's download with this number, counted in the order of recording.
  template <Element T>
  [[nodiscard]] Result<std::vector<T>> download(std::size_t number = 0) const {
    const Result<const Download*> found = find(number, dtype_of<T>);
    if (!found) {
      return found.error();
    }
    const std::span values(static_cast<const T*>((*found)->values.get()), (*found)->count);
    return std::vector<T>(values.begin(), values.end());
  }

 private:
  friend detail::ReplayBox;

  struct Download {
    DType dtype;
    std::size_t count;
    std::shared_ptr<void> values;
  };

  [[nodiscard]] Result<const Download*> find(std::size_t number, DType dtype) const;

  std::vector<Download> downloads_;
};

/// Recorded requests, which `send` replays as one, on any stream of their device. It is thread-safe
/// and cheap to copy, and keeps alive all that it needs. Its replays run one after another, also
/// those of its copies and rebound forms.
class Graph {
 public:
  /// No graph. Sending it fails.
  Graph() = default;

  /// The same graph with `other` in place of `recorded`, and of all views within that. Both have
  /// one dtype, one shape and the same strides. `recorded` always means the tensor of the
  /// recording, also after an earlier `rebind`. A mistake shows when the result is sent.
  template <ElementOrAny T>
  [[nodiscard]] Graph rebind(const Tensor<T>& recorded, const Tensor<T>& other) const {
    return rebind(detail::Tensors::ref(recorded), detail::Tensors::ref(other));
  }

  /// Restarts the random numbers of later replays. Replay n from here, counted from 0, adds `seed`
  /// to each request's seed and n * 2^32 to its offset. A new graph starts with a seed of 0.
  void seed(std::uint64_t seed) const;

  /// The requests and their dependencies, in Graphviz's DOT language.
  [[nodiscard]] std::string to_dot() const;

 private:
  friend Sender;
  friend Future<Replay> detail::submit(detail::SubmitQueue& queue, Graph& graph);

  explicit Graph(std::shared_ptr<detail::Binding> binding) : binding_(std::move(binding)) {}
  [[nodiscard]] Graph rebind(const detail::TensorRef& recorded,
                             const detail::TensorRef& other) const;

  std::shared_ptr<detail::Binding> binding_;
};

}  // namespace cuactor
