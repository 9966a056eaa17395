// The rules of `SharedTurn`, and what futures ask of it, with a driver that only counts.

#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/stalling_call.hpp>

#include "support/streams.hpp"

namespace cuactor::test::shared_turn_tests {
namespace {

using namespace detail;
using Left = SharedTurn::Left;

/// A stream whose actor has offered its turn.
struct Offered : SharedTurn::Driver {
  Offered() {
    wakeup.wake_up();
    REQUIRE(wakeup.try_to_sleep());
    turn->offer(*this, wakeup);
    REQUIRE(eventually([] { return !StallingCall::is_under_way(); }));
  }
  Offered(const Offered&) = delete;
  Offered& operator=(const Offered&) = delete;
  ~Offered() override { turn->reclaim(); }

  Left launch_as_guest(Queued& /*request*/) override {
    role = thread_role;
    return left;
  }
  Left poll_as_guest(bool /*with_dependencies*/) override { return left; }

  void launch(Left leaving) {
    left = leaving;
    Queued request;
    SharedTurn::Visit visit = turn->try_to_visit();
    REQUIRE(visit);
    turn->launch(std::move(visit), request);
  }

  std::atomic<int> mails{0};
  Wakeup wakeup{[this] { ++mails; }};
  std::shared_ptr<SharedTurn> turn = std::make_shared<SharedTurn>();
  Left left = Left::nothing;
  ThreadRole role = ThreadRole::application;
};

TEST_CASE_METHOD(Offered, "One guest has the turn at a time, and the actor waits for it") {
  SharedTurn::Visit visit = turn->try_to_visit();
  REQUIRE(visit);
  CHECK_FALSE(std::async(std::launch::async, [&] { return bool(turn->try_to_visit()); }).get());
  const auto reclaimed = std::async(std::launch::async, [&] { turn->reclaim(); });
  CHECK(reclaimed.wait_for(moment) == std::future_status::timeout);
  visit.unlock();
  reclaimed.wait();
  CHECK_FALSE(turn->try_to_visit());
}

TEST_CASE_METHOD(Offered,
                 "No guest comes once the actor is notified, or while launches may stall") {
  {
    const StallingCall stalling;
    CHECK_FALSE(turn->try_to_visit());
  }
  CHECK(turn->try_to_visit());
  wakeup.notify();
  CHECK_FALSE(turn->try_to_visit());
}

TEST_CASE_METHOD(Offered, "A guest has the actor's role for its visit only") {
  launch(Left::nothing);
  CHECK(role == ThreadRole::stream_actor);
  CHECK(thread_role == ThreadRole::application);
  turn->hand_back();
  CHECK(mails == 0);
}

TEST_CASE_METHOD(Offered, "What a guest leaves for the actor wakes it at once") {
  launch(Left::for_actor);
  CHECK(mails == 1);
}

TEST_CASE_METHOD(Offered, "Unwatched requests wake the actor when their grace is over") {
  const Clock::time_point start = Clock::now();
  launch(Left::unwatched);
  CHECK(eventually([&] { return mails == 1; }));
  CHECK(Clock::now() - start >= SharedTurn::grace);
  CHECK_FALSE(turn->poll());
}

/// A stream that always has unwatched requests, and settles `promise` at its third poll.
struct CountingSource : FutureSource {
  bool poll() override {
    if (++polls == 3 && promise != nullptr) {
      promise->settle({});
    }
    return true;
  }
  void hand_back() override { ++wakes; }

  Promise<void>* promise = nullptr;
  int polls = 0;
  int wakes = 0;
};

struct Pending {
  std::shared_ptr<CountingSource> source = std::make_shared<CountingSource>();
  Promise<void> promise{std::make_shared<Strand>(nullptr, source)};
  Future<void> future = Futures::of(promise);
};

TEST_CASE_METHOD(Pending, "A waiter polls its future's stream, also through when_all") {
  source->promise = &promise;
  const Future<void> awaited = GENERATE(false, true) ? when_all(future, future) : future;
  // On a busy machine, the waiter's time may run out between two polls.
  const Clock::time_point start = Clock::now();
  while (!awaited.wait_for(moment)) {
  }
  CHECK(source->polls == 3);
  CHECK((source->wakes == 0 || Clock::now() - start >= std::chrono::milliseconds(2)));
}

TEST_CASE_METHOD(Pending, "A waiter that gives up hands the stream back") {
  CHECK_FALSE(future.wait_for(std::chrono::microseconds(GENERATE(0, 100, 10000))));
  CHECK(source->wakes == 1);
}

TEST_CASE_METHOD(Pending, "Any other interest in a future wakes its stream's actor") {
  CHECK_FALSE(future.ready());
  CHECK(source->wakes == 1);
  const Future<void> next = when_all(future, future).then([](const Result<void>&) {});
  CHECK(source->wakes == 2);
  Futures::observe(future, [](const Result<void>&) {});
  CHECK(source->wakes == 3);

  const Pending first;
  static_cast<void>(when_all(first.future, future));
  CHECK(first.source->wakes == 0);
  CHECK(source->wakes == 4);
  promise.settle({});
  CHECK(succeeds(next));
}

}  // namespace
}  // namespace cuactor::test::shared_turn_tests
