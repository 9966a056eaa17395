#include <chrono>
#include <thread>

#include <cuactor/base/async/coroutine.hpp>

#include "support/operands.hpp"
#include "support/streams.hpp"

namespace cuactor::test::events_tests {
namespace {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Streams, "An event that was never recorded is complete", "[device][events]") {
  const Event event;
  CHECK(event.query().value());
  CHECK(event.completion().ready());
  CHECK(succeeds(b.wait(event)));
}

TEST_CASE_METHOD(Streams, "An event holds back the stream that waits for it, and no other",
                 "[device][events]") {
  const Event event;
  Gate gate(gpu, a);
  a.record(event);
  b.wait(event);
  const Future<void> later = b.zeros<float>({4}).ready();
  CHECK(stays_pending(later));
  CHECK(!event.query().value());
  CHECK(succeeds(c.synchronize()));
  const auto awaited = [](Event given) -> Future<bool> {
    const Future<void> passed = given.completion();
    co_return (co_await passed).has_value();
  }(event);
  CHECK(!awaited.ready());
  gate.open();
  CHECK(succeeds(later));
  CHECK(awaited.get().value());
  CHECK(event.query().value());
}

TEST_CASE("A wait holds for a recording that is still in a backlog", "[device][events]") {
  Streams s({.launch_window = 1});
  const Event event;
  Gate gate(s.gpu, s.a);
  s.a.record(event);
  const Future<void> waited = s.b.wait(event);
  CHECK(stays_pending(waited));
  gate.open();
  CHECK(succeeds(waited));
}

TEST_CASE_METHOD(Streams, "Recording an event again leaves earlier waits alone",
                 "[device][events]") {
  const Event event;
  Gate gate(gpu, a);
  const Future<void> first = a.record(event);
  const Future<void> waited = b.wait(event);
  CHECK(succeeds(c.record(event)));
  CHECK(event.query().value());
  CHECK(succeeds(c.wait(event)));
  CHECK(stays_pending(waited));
  CHECK(!first.ready());
  gate.open();
  CHECK(succeeds(waited));
}

TEST_CASE_METHOD(Streams, "Timed events measure the device's time between them",
                 "[device][events]") {
  const Event start({.timing = true});
  const Event end({.timing = true});
  check_error(end.time_since(start).get(), ErrorCode::invalid_argument, "start was never recorded");
  check_error(end.time_since(Event()).get(), ErrorCode::invalid_argument, "EventOptions::timing");

  const auto began = std::chrono::steady_clock::now();
  a.record(start);
  Gate gate(gpu, a);
  a.record(end);
  const auto time = end.time_since(start);
  std::this_thread::sleep_for(30ms);
  gate.open();
  CHECK(time.get().value() >= 29ms);
  CHECK(time.get().value() <= std::chrono::steady_clock::now() - began);
  CHECK(start.time_since(end).get().value() < 0ns);
}

TEST_CASE_METHOD(Streams, "An event belongs to the device of its latest recording",
                 "[device][events]") {
  const Device other = runtime.open({.backend = Backend::mock}).value();
  const Event here({.timing = true});
  const Event there({.timing = true});
  a.record(here);
  other.record(there);
  check_error(other.wait(here).get(), ErrorCode::invalid_argument, "another device");
  check_error(there.time_since(here).get(), ErrorCode::invalid_argument, "different devices");
  other.record(here);
  CHECK(succeeds(other.wait(here)));
}

TEST_CASE("An event outlives its runtime, and tells of one that has shut down",
          "[device][events]") {
  const Event event({.timing = true});
  const Event late;
  {
    TestDevice device;
    throw_at_launch(device.gpu, device.gpu.zeros<float>({1}));
    device.gpu.record(event);
    device.runtime.shutdown();
    device.gpu.record(late);
  }
  CHECK(event.query().value());
  check_error(late.query(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test::events_tests
