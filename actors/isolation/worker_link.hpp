#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/actors/isolation/channel.hpp>
#include <cuactor/actors/isolation/stream_port.hpp>
#include <cuactor/base/fork_guard.hpp>

namespace cuactor::detail::isolation {

class Process;

/// How far one stream has got, in the serials of its event records.
struct StreamProgress {
  wire::Id stream = 0;
  std::atomic<std::uint64_t> recorded{0};
  /// By the last `wire::Passed`. Under the link's lock.
  std::uint64_t reported = 0;
  std::shared_ptr<StreamPort> port;

  /// Nothing if the port shows a record that was never made.
  [[nodiscard]] std::optional<std::uint64_t> passed() const {
    const std::uint64_t serial = port->passed();
    return serial <= recorded ? std::optional(serial) : std::nullopt;
  }
};

/// One worker process, from its start to its end. A thread of its own spawns it, reads its reports
/// and reaps it, and nothing here fails before that: a live worker could still write to memory that
/// callers get back. Thread-safe. In a forked child it fails at once and touches nothing.
class WorkerLink : public std::enable_shared_from_this<WorkerLink> {
 public:
  struct Options {
    std::string program;
    wire::Open open;
    /// The shared memory's descriptor, which stays open until the worker is gone.
    int memory;
    std::chrono::milliseconds hang_limit;
    Log log;
  };
  /// Called on the link's thread if the worker ends or does not start, unless by `dismiss`.
  using OnLoss = std::function<void(const Error& cause)>;

  /// The process starts after `delay`, or as soon as it is waited for.
  static Result<std::shared_ptr<WorkerLink>> start(Options options, std::chrono::milliseconds delay,
                                                   OnLoss on_loss);
  WorkerLink(Options options, OnLoss on_loss)
      : options_(std::move(options)), on_loss_(std::move(on_loss)) {}

  /// Waits until the worker is ready, and replaces `OnLoss`. Once.
  Result<wire::Ready> take_over(OnLoss on_loss);

  wire::Id next_id() { return ++last_id_; }
  /// Not once the worker is being ended, nor in a fork of the application.
  [[nodiscard]] bool takes_orders() const { return !fork_guard_.is_inherited() && !ending_; }
  void post(wire::Order::Body body);
  /// The same for an order that is encoded already.
  void post_frame(wire::Bytes frame);
  /// Waits for the answer, and ends a worker that takes longer than the hang limit.
  template <class T = wire::Done>
  Result<T> call(const char* what, wire::Order::Body body) {
    Result<wire::Value> value = exchange(what, std::move(body));
    CUACTOR_TRY(value);
    if (T* expected = std::get_if<T>(&*value)) {
      return std::move(*expected);
    }
    return reject(what);
  }
  /// Ends a worker whose answer makes no sense, and waits for that.
  Error reject(const char* what);

  /// Only a stream that is listed may report progress. The list also keeps its port from being
  /// reused while the worker may write to it: until the stream has ended there, or the worker has.
  std::shared_ptr<StreamProgress> list_stream(std::shared_ptr<StreamPort> port);
  /// For a stream that did not start.
  void unlist_stream(const StreamProgress& progress);
  /// For a record that `is_awaited`.
  Result<void> wait_until_passed(const StreamProgress& progress, std::uint64_t serial);

  /// The first cause, once the process is gone.
  [[nodiscard]] Result<void> status() const;
  [[nodiscard]] const std::string& program() const { return options_.program; }
  /// Zero once it is gone.
  [[nodiscard]] int process() const { return process_; }
  /// These two end the worker, and do not wait.
  void fail(Error cause);
  void dismiss();
  /// Gives the first cause.
  Error wait_until_gone();
  /// Waits until `OnLoss` has returned too, unless that is the caller.
  void join();
  [[nodiscard]] bool has_finished() const { return finished_; }

 private:
  enum class Stage : std::uint8_t { delayed, started, greeted, ready };

  void run(std::chrono::milliseconds delay);
  Result<void> serve(const Process& process, std::string& remark);
  Result<void> run_process();
  Result<void> accept(wire::Hello& hello);
  Result<void> accept(wire::Answer& answer);
  Result<void> accept(wire::Passed& passed);
  Result<void> accept(wire::Fault& fault);
  Result<void> accept(wire::SlowStart& slow_start);
  Result<void> accept(wire::StreamEnded& ended);
  /// How long the worker may take to get ready, or to finish a message.
  [[nodiscard]] std::chrono::milliseconds time_limit() const;
  [[nodiscard]] Error broke_protocol(std::string_view what) const;
  Result<wire::Value> exchange(const char* what, wire::Order::Body body);
  Error end_with(Error cause);

  const Options options_;
  const ForkGuard fork_guard_;
  Channel channel_;
  std::atomic<wire::Id> last_id_{1};
  std::atomic<int> process_{0};
  /// Once set, `cause_` is set and stays as it is.
  std::atomic<bool> ending_{false};
  std::atomic<bool> gone_{false};
  std::atomic<bool> finished_{false};
  std::atomic<Stage> stage_{Stage::delayed};
  /// Only the link's thread uses it.
  bool starts_slowly_ = false;
  /// Likewise. It drops this outside the lock, since freeing a port takes the shared memory's.
  std::shared_ptr<StreamProgress> ended_stream_;

  std::mutex mutex_;
  std::condition_variable changed_;
  OnLoss on_loss_;
  Error cause_;
  std::optional<wire::Ready> ready_;
  std::map<wire::Id, std::optional<wire::Value>> calls_;
  std::map<wire::Id, std::shared_ptr<StreamProgress>> streams_;
  std::thread::id thread_;
};

}  // namespace cuactor::detail::isolation
