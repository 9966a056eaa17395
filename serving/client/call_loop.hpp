#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail::serving {

/// One unary call of the protocol's service.
struct OutgoingCall {
  std::shared_ptr<grpc::Channel> channel{};
  /// Such as "ModelInfer".
  std::string_view method{};
  grpc::ByteBuffer request{};
  std::optional<Clock::time_point> deadline{};
  /// While no node is ready it waits, where otherwise it would fail.
  bool waits_for_node = false;
};

/// How its last attempt ended.
struct CallOutcome {
  grpc::Status status{};
  grpc::ByteBuffer response{};
  /// The exact error, which only cuactor's servers send.
  std::optional<ErrorCode> code{};
  bool has_answer_header = false;
};

/// The one thread, `cuactor-remote`, on which all of a process's remote models make their calls and
/// hear of their ends. So their state needs no lock. It lasts as long as the process.
///
/// gRPC's callback API would spare us the thread. But that API's own threads sleep for 100 ms after
/// each idle second, which would delay the calls of a client that has few.
class CallLoop {
 public:
  static CallLoop& of_process();
  /// Starts the thread, unless it runs. It must have succeeded before any other use.
  Result<void> start();

  /// From any thread. The task must be brief, and must not throw.
  void post(Task task);
  void post_after(Clock::duration pause, Task task);

  /// Only from the loop's thread, which also calls `done`. The result can cancel the call.
  std::weak_ptr<grpc::ClientContext> call(const OutgoingCall& outgoing,
                                          std::function<void(CallOutcome)> done);

 private:
  void run();
  void run_posted();

  /// Each of its tags is a `Task`, or this loop for `wakeup_`.
  grpc::CompletionQueue queue_;
  std::mutex mutex_;
  bool has_thread_ = false;
  std::deque<Task> posted_;
  std::optional<grpc::Alarm> wakeup_;
};

}  // namespace cuactor::detail::serving
