#include <algorithm>
#include <bit>

#include <cuactor/actors/auto_graph/segment.hpp>
#include <cuactor/actors/state/ordering.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 29U);
}

std::uint64_t signature_of(const Box& box) {
  const Arguments& arguments = box.arguments();
  std::uint64_t hash = mix(reinterpret_cast<std::uintptr_t>(box.kind()),
                           arguments.custom_plan ? arguments.custom_plan->identity() : 0);
  for (const TensorView& tensor : arguments.tensors) {
    hash = mix(hash, static_cast<std::uint64_t>(tensor.dtype));
    for (const std::int64_t size : tensor.shape) {
      hash = mix(hash, static_cast<std::uint64_t>(size));
    }
  }
  return hash;
}

bool can_be_captured(const Box& box) {
  if (box.purpose() == Purpose::allocation) {
    return box.arguments().tensors[0].count() > 0;
  }
  return box.has_work() &&
         (!box.arguments().custom_plan || box.arguments().custom_plan->identity() != 0);
}

// Without marks there are none to read or clear, so nothing depends on how the others turn out.
bool may_join(const Box& box, std::uint64_t generation) {
  return can_be_captured(box) && std::ranges::all_of(box.operands(), [&](const Operand& operand) {
           return !operand.storage || operand.storage->is_sound_in(generation);
         });
}

/// The first place from `start` on at which enough requests could be captured, or a place before
/// which there is none.
std::size_t next_start(const std::deque<Queued>& backlog, std::size_t start) {
  const std::size_t end = std::min(backlog.size(), longest_segment);
  for (std::size_t next = start; next < end && next < start + shortest_segment; ++next) {
    start = can_be_captured(*backlog[next].box) ? start : next + 1;
  }
  return start;
}

}  // namespace

void find_segment(const std::deque<Queued>& backlog, std::size_t limit, std::uint64_t generation,
                  AutoGraphSegment& segment) {
  segment.boxes.clear();
  const std::size_t most = std::bit_floor(std::min({backlog.size(), limit, longest_segment}));
  // Dependencies first: until they have finished, another thread may be changing the marks.
  for (auto next = backlog.begin(); segment.boxes.size() < most &&
                                    (segment.boxes.empty() || have_finished(next->dependencies)) &&
                                    may_join(*next->box, generation);
       ++next) {
    segment.boxes.push_back(next->box.get());
  }
  if (segment.boxes.size() < shortest_segment) {
    segment.skip = next_start(backlog, std::max<std::size_t>(segment.boxes.size(), 1));
    segment.boxes.clear();
    return;
  }

  // A request that cannot join is an end that recurs. Otherwise the least hash makes one.
  const std::size_t least = segment.boxes.size() < most
                                ? segment.boxes.size()
                                : std::max(shortest_segment, (most / 2) + 1);
  std::size_t length = 0;
  std::uint64_t pattern = 0;
  std::uint64_t previous = 0;
  std::uint64_t best = UINT64_MAX;
  for (std::size_t count = 1; count <= segment.boxes.size(); ++count) {
    const std::uint64_t signature = signature_of(*segment.boxes[count - 1]);
    pattern = mix(pattern, signature);
    if (const std::uint64_t cut = mix(previous * 3, signature); count >= least && cut <= best) {
      best = cut;
      length = count;
      segment.pattern = pattern;
    }
    previous = signature;
  }
  segment.boxes.resize(length);
}

}  // namespace cuactor::detail
