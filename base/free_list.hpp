#pragma once

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include <cuactor/base/per_process.hpp>
#include <cuactor/base/sanitizers.hpp>

namespace cuactor::detail {

/// Spare objects of one type, which has a `Node* next`. Each thread has a few, and threads exchange
/// whole batches, so that a lock is taken once in a hundred uses.
template <class Node>
class FreeList {
 public:
  static Node* take() {
    if (local.head == nullptr && !refill()) {
      return new Node;
    }
    Node* node = std::exchange(local.head, local.head->next);
    --local.count;
    // Another core wrote the next one last.
    for (std::size_t line = 0; local.head != nullptr && line < sizeof(Node); line += 64) {
      __builtin_prefetch(reinterpret_cast<const char*>(local.head) + line, 1);
    }
    return node;
  }

  static void give(Node* node) noexcept {  // NOLINT(bugprone-exception-escape)
    if (local.count == 0 && !is_in_use()) {
      delete node;
      return;
    }
    if (local.count == batch_size) {
      spill();
    }
    node->next = std::exchange(local.head, node);
    ++local.count;
  }

 private:
  static constexpr std::size_t batch_size = 128;
  static constexpr std::size_t most_batches = 192;

  struct Local {
    Node* head = nullptr;
    std::size_t count = 0;
    bool thread_has_ended = false;
  };
  struct Depot {
    Depot() { batches.reserve(most_batches); }
    std::mutex mutex;
    std::vector<Node*> batches;
  };
  struct Sweeper {
    ~Sweeper() { destroy(std::exchange(local, {.thread_has_ended = true}).head); }
  };

  static bool is_in_use() {
#if CUACTOR_ASAN
    return false;  // It would hide a use after free.
#else
    if (!local.thread_has_ended) {
      thread_local const Sweeper sweeper;
    }
    return !local.thread_has_ended;
#endif
  }

  static bool refill() {
    if (!is_in_use()) {
      return false;
    }
    Depot& depot = per_process<Depot>();
    const std::scoped_lock lock(depot.mutex);
    if (depot.batches.empty()) {
      return false;
    }
    local = {depot.batches.back(), batch_size};
    depot.batches.pop_back();
    return true;
  }

  static void spill() {
    Node* batch = std::exchange(local, {}).head;
    Depot& depot = per_process<Depot>();
    if (const std::scoped_lock lock(depot.mutex); depot.batches.size() < most_batches) {
      depot.batches.push_back(std::exchange(batch, nullptr));
    }
    destroy(batch);
  }

  static void destroy(Node* node) {
    while (node != nullptr) {
      delete std::exchange(node, node->next);
    }
  }

  static constinit thread_local Local local;
};

template <class Node>
constinit thread_local typename FreeList<Node>::Local FreeList<Node>::local{};

}  // namespace cuactor::detail
