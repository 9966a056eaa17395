#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <memory_resource>
#include <mutex>

#include <cuactor/actors/state/ordering.hpp>
#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

struct Use {
  AccessHistory* history;
  bool writes;
  std::unique_lock<BufferMutex> lock{};
};

/// Keeps the later of `position` and the entry for its stream.
void keep_latest(std::vector<Position>& positions, Position position) {
  const auto same = std::ranges::find(positions, position.stream, &Position::stream);
  if (same == positions.end()) {
    positions.push_back(position);
  } else {
    same->sequence = std::max(same->sequence, position.sequence);
  }
}

bool has_finished(const Position& request) {
  return StreamRecord::of(*request.stream).events().completed() >= request.sequence;
}

std::string region_of(const Box& mark) {
  return {reinterpret_cast<const char*>(&mark.arguments().tensors[0].layout()), sizeof(Layout)};
}

/// For a request that writes the buffer.
void note_refusal(AccessHistory& history, const Box& box) {
  if (box.purpose() == Purpose::mark) {
    history.refused.insert(region_of(box));
  } else if (!history.refused.empty()) {
    history.refused.clear();
  }
}

}  // namespace

bool have_finished(const std::vector<Position>& requests) {
  return std::ranges::all_of(requests, has_finished);
}

bool repeats_mark(const Box& mark) {
  AccessHistory& history = mark.operands()[0].storage->history();
  const std::scoped_lock lock(history.mutex);
  return history.refused.contains(region_of(mark));
}

std::vector<Position> take_dependencies(const Box& box, Position position) {
  std::array<std::byte, 512> stack;
  std::pmr::monotonic_buffer_resource arena(stack.data(), stack.size(),
                                            std::pmr::new_delete_resource());
  std::pmr::vector<Use> uses(&arena);
  uses.reserve(box.operands().size());
  for (const Operand& operand : box.operands()) {
    if (operand.storage) {
      uses.push_back({.history = &operand.storage->history(), .writes = operand.is_written()});
    }
  }
  // In address order, so that two senders cannot deadlock. Of a buffer's uses one stays: a write,
  // if there is any.
  std::ranges::sort(uses, [](const Use& first, const Use& second) {
    return first.history == second.history ? first.writes && !second.writes
                                           : std::less{}(first.history, second.history);
  });
  uses.erase(std::ranges::unique(uses, {}, &Use::history).begin(), uses.end());
  for (Use& use : uses) {
    use.lock = std::unique_lock(use.history->mutex);
  }

  std::vector<Position> dependencies;
  const auto follow = [&](Position earlier) {
    if (earlier.stream != nullptr && earlier.stream != position.stream) {
      keep_latest(dependencies, earlier);
    }
  };
  for (const Use& use : uses) {
    AccessHistory& history = *use.history;
    follow(history.writer);
    if (use.writes) {
      std::ranges::for_each(history.readers, follow);
      history.readers.clear();
      history.writer = position;
      note_refusal(history, box);
    } else {
      keep_latest(history.readers, position);
    }
  }
  return dependencies;
}

}  // namespace cuactor::detail
