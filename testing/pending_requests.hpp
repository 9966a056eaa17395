#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/testing/options.hpp>
#include <cuactor/testing/reports.hpp>

namespace cuactor::detail {

/// A request from its place in the order until it has settled.
struct PendingRequest {
  /// Its number is zero for the mark of a refused request, which no test sees.
  testing::RequestRecord record;
  Position position;
  std::vector<Position> dependencies;
  /// Null once it is settling.
  Box* box;
  Generation* generation;
  /// Among all requests, in the order of sending and of running. `ran` is zero until then.
  std::uint64_t sent;
  std::uint64_t ran = 0;

  std::optional<testing::Fault> fault{};
  bool is_held = false;
  /// Whether it counts as launched while it is held.
  bool has_started = false;
  /// Whether the seed has chosen it.
  bool has_turn = false;
  /// For a `step` that waits for it.
  std::shared_ptr<std::optional<testing::RequestRecord>> receipt{};

  [[nodiscard]] StreamRecord& stream() const { return StreamRecord::of(*position.stream); }
  /// Whether it is about to leave, whatever the test does.
  [[nodiscard]] bool is_ending() const;
  [[nodiscard]] bool awaits_plan() const;
  [[nodiscard]] bool is_kept_back() const { return !is_ending() && (is_held || awaits_plan()); }
};

/// The requests of all streams, and who waits for whom. Not thread-safe.
class PendingRequests {
 public:
  PendingRequest& add(PendingRequest item);
  /// Null if there is none.
  PendingRequest* find(Position position);
  void remove(Position position);
  void clear() { streams_.clear(); }

  /// These two are in the order of sending.
  std::vector<PendingRequest*> all();
  /// Each stream's oldest.
  std::vector<PendingRequest*> fronts();
  /// At most `most` of the stream's oldest.
  std::vector<PendingRequest*> oldest(const SubmitQueue& stream, std::size_t most);
  [[nodiscard]] std::size_t count(const SubmitQueue& stream) const;

  /// Whether all that it follows has settled.
  [[nodiscard]] bool is_next(const PendingRequest& item) const;
  /// One that is kept back and that it follows, however indirectly, or itself if it awaits a plan.
  [[nodiscard]] const PendingRequest* obstacle(const PendingRequest& item) const;
  /// Whether nothing more happens unless the test lets it.
  bool is_quiet();

 private:
  /// By sequence number. None is empty.
  using BySequence = std::map<std::uint64_t, PendingRequest>;

  [[nodiscard]] bool has_settled(Position position) const;

  std::map<const SubmitQueue*, BySequence> streams_;
};

}  // namespace cuactor::detail
