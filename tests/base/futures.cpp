#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <pthread.h>

#include <cuactor/base/async/coroutine.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/when_all.hpp>

#include "support/streams.hpp"

namespace cuactor::test::futures_tests {
namespace {

using detail::Futures;
using detail::Promise;

template <class T>
struct Pending {
  Promise<T> promise{detail::Strand::make_stray()};
  Future<T> future = Futures::of(promise);
};

Error refusal(const char* text) {
  return {ErrorCode::unsupported, text};
}

std::string thread_name() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

TEST_CASE("Asking a result for what it does not hold throws") {
  const Result<int> failed = refusal("no");
  CHECK_THROWS_WITH(failed.value(), "no");
  CHECK_THROWS_AS(Result<void>(refusal("no")).value(), Exception);
  CHECK_THROWS_AS(Result<int>(1).error(), Exception);
  CHECK_THROWS_AS(Future<int>().get(), Exception);
}

TEST_CASE("A promise settles its future once, even when it is dropped") {
  Pending<int> twice;
  CHECK_FALSE(twice.future.ready());
  CHECK_FALSE(twice.future.wait_for(std::chrono::seconds(-1)));
  twice.promise.settle(1);
  twice.promise.settle(2);
  CHECK(twice.future.get().value() == 1);

  const Future<int> orphan = Pending<int>().future;
  REQUIRE(orphan.ready());
  check_error(orphan.get(), ErrorCode::internal, "dropped");
}

TEST_CASE("The longest timeout waits rather than overflows") {
  Pending<int> pending;
  const std::jthread settler([&] {
    std::this_thread::sleep_for(moment);
    pending.promise.settle(1);
  });
  CHECK(pending.future.wait_for(std::chrono::hours::max()));
}

TEST_CASE("The last copy of a future moves the value out, and the others copy it") {
  std::vector<int> values{1, 2, 3};
  const int* address = values.data();
  auto first = Futures::settled<std::vector<int>>(std::move(values));
  auto second = first;
  const std::vector<int> copied = std::move(first).get().value();
  const std::vector<int> moved = std::move(second).get().value();
  CHECK(copied == moved);
  CHECK(moved.data() == address);
}

TEST_CASE("then unwraps values, results and futures, and catches exceptions") {
  const auto one = Futures::settled<int>(1);
  CHECK(one.then([](const Result<int>& r) { return *r + 1; }).get().value() == 2);
  CHECK(one.then([](const Result<int>&) {}).get().has_value());
  CHECK(one.then([&](const Result<int>&) { return Future(one); }).get().value() == 1);
  CHECK(*one.then([](const Result<int>&) { return std::make_unique<int>(4); })
             .then([](Result<std::unique_ptr<int>> r) { return r; })
             .get()
             .value() == 4);
  check_error(one.then([](const Result<int>&) -> Result<int> { return refusal("no"); }).get(),
              ErrorCode::unsupported);
  check_error(one.then([](const Result<int>&) { throw std::logic_error("oops"); }).get(),
              ErrorCode::exception, "oops");
  check_error(one.then([](const Result<int>&) { return Future<int>(); }).get(),
              ErrorCode::invalid_argument, "empty");
  check_error(
      Futures::settled<int>(refusal("no")).then([](const Result<int>& r) { return *r; }).get(),
      ErrorCode::unsupported, "no");
}

TEST_CASE_METHOD(Streams, "Continuations run on threads that do nothing else", "[device]") {
  const auto name = [](const Result<void>&) { return thread_name(); };
  Gate gate(gpu, a);
  const auto added_before = gate.passed().then(name);
  gate.open();
  CHECK(added_before.get().value() == "cuactor-then");
  CHECK(gate.passed().then(name).get().value() == "cuactor-then");
  CHECK(when_all(a.synchronize(), b.synchronize()).then(name).get().value() == "cuactor-then");
}

TEST_CASE_METHOD(Streams, "A continuation can wait for a later one of its own stream") {
  const auto outer = a.synchronize().then([this](const Result<void>&) {
    return a.synchronize().then([](const Result<void>&) { return 7; }).get();
  });
  REQUIRE(outer.wait_for(patience));
  CHECK(outer.get().value() == 7);
}

TEST_CASE("when_all waits for all, and gives the first error in the list") {
  Pending<void> first;
  Pending<void> second;
  const Future<void> all = when_all(first.future, second.future);
  second.promise.settle(refusal("second"));
  CHECK(stays_pending(all));
  first.promise.settle(refusal("first"));
  check_error(all.get(), ErrorCode::unsupported, "first");
  CHECK(succeeds(when_all(std::vector<Future<void>>{})));
}

TEST_CASE("when_all gives values in order") {
  Pending<int> late;
  const auto list = when_all(std::vector{late.future, Futures::settled<int>(2)});
  const auto mixed = when_all(late.future, Futures::settled<void>({}),
                              Futures::settled<std::unique_ptr<int>>(std::make_unique<int>(3)));
  late.promise.settle(1);
  CHECK(list.get().value() == std::vector{1, 2});
  CHECK(std::get<0>(*mixed.get()) == 1);
  CHECK(*std::get<2>(*mixed.get()) == 3);
  check_error(when_all(late.future, Futures::settled<int>(refusal("no"))).get(),
              ErrorCode::unsupported);
}

TEST_CASE("Long chains of futures do not overflow the stack") {
  Pending<void> first;
  Future<void> chain = first.future;
  for (int link = 0; link < 50000; ++link) {
    chain = link < 40000 ? when_all(chain, Futures::settled<void>({}))
                         : chain.then([](const Result<void>& result) { return result; });
  }
  first.promise.settle({});
  CHECK(succeeds(chain));
}

Future<float> fill_and_read(Stream stream, Tensor<float> x) {
  auto filled = stream.send(Fill<float>{.destination = x, .value = 4});
  (co_await filled).value();
  auto copied = stream.send(CopyToHost<float>{.source = x});
  const HostBuffer<float> values = (co_await copied).value();
  co_return values[0];
}

Future<void> report_thread(Future<void> awaited, std::string* name) {
  (co_await awaited).value();
  *name = thread_name();
}

TEST_CASE_METHOD(Streams, "Shutdown waits for continuations that other continuations set off") {
  std::atomic<int> finished{0};
  const auto slow = [&](const auto&) {
    std::this_thread::sleep_for(moment);
    ++finished;
  };
  const auto earlier = a.synchronize();
  {
    const Gate gate(gpu, c);
    fill_and_read(c, c.zeros<float>({1})).then(slow);
    gate.passed().then([&](const Result<void>&) {
      slow(0);
      earlier.then(slow);
    });
  }
  REQUIRE(succeeds(c.synchronize()));
  runtime.shutdown();
  CHECK(finished == 3);
}

TEST_CASE_METHOD(Streams, "Continuations that all call shutdown do not wait for each other") {
  std::atomic<int> entered{0};
  const auto stop = [&](const Result<void>&) {
    ++entered;
    eventually([&] { return entered == 2; });
    runtime.shutdown();
  };
  CHECK(when_all(a.synchronize().then(stop), b.synchronize().then(stop)).wait_for(patience / 2));
}

TEST_CASE_METHOD(Streams, "A coroutine awaits requests and keeps reference counts right",
                 "[device]") {
  const std::size_t baseline = gpu.statistics().live_bytes;
  auto x = a.zeros<float>({256});
  std::string name;
  Gate gate(gpu, a);
  const auto value = fill_and_read(a, x);
  const auto reported = report_thread(gate.passed(), &name);
  CHECK(stays_pending(value));
  gate.open();
  CHECK(value.get().value() == 4);
  CHECK(succeeds(reported));
  CHECK(name == "cuactor-then");

  CHECK(holds_only(a, x, 4.0F));
  CHECK(gpu.statistics().live_bytes == baseline + 1024);
  x = {};
  CHECK(eventually([&] { return gpu.statistics().live_bytes == baseline; }));
  check_error(fill_and_read(a, {}).get(), ErrorCode::invalid_argument, "is not set");
}

}  // namespace
}  // namespace cuactor::test::futures_tests
