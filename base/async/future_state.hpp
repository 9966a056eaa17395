#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/base/recycling.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// A function to run once. Unlike `std::function`, it can hold what cannot be copied.
class Task {
 public:
  template <class Function>
  Task(Function function) : body_(std::make_unique<Holder<Function>>(std::move(function))) {}
  void operator()() { body_->run(); }

 private:
  struct Body {
    virtual ~Body() = default;
    virtual void run() = 0;
  };
  template <class Function>
  struct Holder final : Body {
    explicit Holder(Function held) : function(std::move(held)) {}
    void run() override { function(); }
    Function function;
  };

  std::unique_ptr<Body> body_;
};

/// Runs the continuations of one stream.
class Strand;
class FutureSource;

/// The part of a future's shared state that does not depend on its type.
class FutureCore {
 public:
  /// Without a strand, each continuation gets a new one.
  explicit FutureCore(std::shared_ptr<Strand> strand) : strand_(std::move(strand)) {}
  virtual ~FutureCore() = default;

  [[nodiscard]] bool ready() const noexcept { return ready_.load(std::memory_order_acquire); }
  /// The same for the application, which may be waiting by asking again and again.
  [[nodiscard]] bool poll() const { return ready() || let_work_advance(); }
  void wait();
  /// The same, but a test that shuffles does not advance its work for it.
  void block();
  /// Whether the future is ready by then.
  bool wait_for(std::chrono::duration<double> timeout);

  /// Runs the application's code on the strand, once the future is ready, with this thread's
  /// current streams.
  void continue_with(Task task);
  /// Runs the library's own brief code on whichever thread settles the future, or here and now.
  void observe(Task task);
  /// The same for code whose only purpose is to settle `next`. If both futures wait for one stream,
  /// this does not wake that stream's actor, since whoever wants `next` can see to the stream.
  void observe_for(const FutureCore& next, Task task);

  [[nodiscard]] const std::shared_ptr<Strand>& strand() const { return strand_; }

 protected:
  void publish();
  virtual void store(Error error) = 0;

 private:
  struct Listener {
    Task task;
    bool on_strand;
  };

  [[nodiscard]] bool let_work_advance() const;
  [[nodiscard]] FutureSource* source() const;
  void hand_back() const;
  /// These say whether it has become ready, and return within about `limit`.
  [[nodiscard]] bool wait_actively(std::chrono::duration<double> limit) const;
  [[nodiscard]] bool spin(std::chrono::duration<double> limit) const;
  /// Whether it is ready. In a forked child, where nothing else would settle it, it is failed.
  bool is_over();
  /// Says whether the listener has to wait.
  bool listen(Listener listener);
  void notify(Listener& listener);

  std::atomic<bool> ready_{false};
  ForkGuard fork_guard_;
  std::shared_ptr<Strand> strand_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::vector<Listener> listeners_;
};

template <class T>
class FutureState final : public FutureCore {
 public:
  using FutureCore::FutureCore;

  void settle(Result<T> result) {
    result_.emplace(std::move(result));
    publish();
  }
  /// Only once `ready`.
  Result<T>& result() { return *result_; }  // NOLINT(bugprone-unchecked-optional-access)

  /// How many `Future`s share this state. The last one may move the result out.
  std::atomic<int> handles{0};

 private:
  void store(Error error) override { result_.emplace(std::move(error)); }

  std::optional<Result<T>> result_;
};

/// The duty to settle a future exactly once: later results are ignored, and a promise that is
/// dropped unsettled gives an error.
template <class T>
class Promise {
 public:
  explicit Promise(std::shared_ptr<Strand> strand)
      : state_(
            std::allocate_shared<FutureState<T>>(Recycling<FutureState<T>>{}, std::move(strand))) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&&) = delete;
  ~Promise() {  // NOLINT(bugprone-exception-escape): only when out of host memory
    if (state_) {
      settle(Error{ErrorCode::internal, "the request was dropped without an answer"});
    }
  }

  /// For making the one `Future`, before the promise is settled.
  [[nodiscard]] const std::shared_ptr<FutureState<T>>& state() const { return state_; }

  void settle(Result<T> result) {
    if (const auto state = std::exchange(state_, nullptr)) {
      state->settle(std::move(result));
    }
  }

 private:
  std::shared_ptr<FutureState<T>> state_;
};

}  // namespace cuactor::detail
