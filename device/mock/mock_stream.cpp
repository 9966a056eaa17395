#include <cstring>
#include <utility>

#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_graph.hpp>
#include <cuactor/device/mock/mock_stream.hpp>

namespace cuactor::detail {
namespace {

/// One recording of an event.
class Recording {
 public:
  void pass() {
    const std::scoped_lock lock(mutex_);
    time_ = std::chrono::steady_clock::now();
    passed_.store(true, std::memory_order_release);
    changed_.notify_all();
  }
  [[nodiscard]] bool passed() const { return passed_.load(std::memory_order_acquire); }
  [[nodiscard]] std::chrono::steady_clock::time_point time() const { return time_; }
  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return passed(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::chrono::steady_clock::time_point time_;
  std::atomic<bool> passed_{false};
};

struct MockEvent final : DeviceEvent {
  explicit MockEvent(std::shared_ptr<MockFault> device_fault) : fault(std::move(device_fault)) {}

  Result<bool> query() override {
    // In this order: an event that was passed because a fault skipped its work is no success.
    const bool passed = !latest || latest->passed();
    CUACTOR_TRY(fault->status());
    return passed;
  }
  Result<std::chrono::nanoseconds> time_since(DeviceEvent& earlier) override {
    return latest->time() - static_cast<MockEvent&>(earlier).latest->time();
  }

  std::shared_ptr<MockFault> fault;
  std::shared_ptr<Recording> latest;
};

}  // namespace

void MockFault::raise(const std::string& reason) {
  std::call_once(first_, [&] {
    reason_ = reason;
    raised_.store(true, std::memory_order_release);
  });
}

Result<void> MockFault::status() const {
  if (raised()) {
    return failure(ErrorCode::device_lost, "a kernel faulted: {}", reason_);
  }
  return {};
}

std::unique_ptr<DeviceEvent> make_mock_event(std::shared_ptr<MockFault> fault) {
  return std::make_unique<MockEvent>(std::move(fault));
}

MockStream::MockStream(std::shared_ptr<MockFault> fault, bool hollow)
    : fault_(std::move(fault)), hollow_(hollow), thread_([this] { run(); }) {}

MockStream::~MockStream() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) {
    thread_.join();
  }
}

Result<void> MockStream::enqueue(std::function<void()> kernel) {
  return hollow_ ? fault_->status() : enqueue_always(std::move(kernel));
}

Result<void> MockStream::enqueue_always(std::function<void()> work) {
  CUACTOR_TRY(fault_->status());
  if (captured_ != nullptr) {
    captured_->push_back(std::move(work));
  } else {
    push({.run = std::move(work)});
  }
  return {};
}

Result<void> MockStream::record(DeviceEvent& event) {
  auto recording = std::make_shared<Recording>();
  static_cast<MockEvent&>(event).latest = recording;
  push({.run = [recording] { recording->pass(); }, .after_fault = true});
  return fault_->status();
}

Result<void> MockStream::wait(DeviceEvent& event) {
  return enqueue_always([recording = static_cast<MockEvent&>(event).latest] {
    if (recording) {
      recording->wait();
    }
  });
}

Result<void> MockStream::copy(void* to, const void* from, std::size_t bytes) {
  if (hollow_ && reinterpret_cast<std::uintptr_t>(to) < first_hollow_address) {
    return enqueue_always([=] { std::memset(to, 0, bytes); });
  }
  return enqueue([=] { std::memcpy(to, from, bytes); });
}

Result<void> MockStream::zero(void* to, std::size_t bytes) {
  has_zeroed_ = true;
  return enqueue([=] { std::memset(to, 0, bytes); });
}

Result<void> MockStream::launch(DeviceGraph& graph) {
  return enqueue(static_cast<MockGraph&>(graph).as_kernel());
}

Result<void> MockStream::synchronize() {
  if (captured_ != nullptr) {
    return Error{ErrorCode::device_error, "a stream that is being captured cannot be waited for"};
  }
  MockEvent end(fault_);
  static_cast<void>(record(end));
  end.latest->wait();
  return fault_->status();
}

void MockStream::push(Work work) {
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
  }
  changed_.notify_one();
}

void MockStream::run() {
  name_this_thread("cuactor-mock");
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) {
      return;
    }
    const std::deque<Work> batch = std::exchange(queue_, {});
    lock.unlock();
    for (const Work& work : batch) {
      try {
        if (work.after_fault || !fault_->raised()) {
          work.run();
        }
      } catch (...) {
        fault_->raise(current_exception_as_error().message);
      }
    }
  }
}

}  // namespace cuactor::detail
