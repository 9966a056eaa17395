#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

namespace cuactor {

/// When to give a request up. Its future then fails at once, it never runs, and what it was to
/// write is marked. Neither option affects a request that has started, or one that is being
/// recorded.
struct SendOptions {
  /// Gives `deadline_exceeded`.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// Gives `cancelled`.
  std::stop_token stop{};
};

namespace detail {

class SubmitQueue;

enum class WhenFull : std::uint8_t { wait, refuse };

/// Takes one request in a stream's place, and passes it on under the caller's options.
class SendScope {
 public:
  SendScope(SubmitQueue& stream, const SendOptions& options, WhenFull when_full);
  ~SendScope();
  SendScope(const SendScope&) = delete;
  SendScope& operator=(const SendScope&) = delete;

  [[nodiscard]] SubmitQueue& queue() const;
  /// If not, the request's future has failed.
  [[nodiscard]] bool accepted() const;

 private:
  class Proxy;

  SubmitQueue* stream_;
  /// Null for a stream of a recording.
  std::unique_ptr<Proxy> proxy_;
};

}  // namespace detail
}  // namespace cuactor
