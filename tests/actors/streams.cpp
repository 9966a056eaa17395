// The pool, dedicated streams, and each thread's current stream.

#include <optional>
#include <set>
#include <thread>

#include <cuactor/base/async/coroutine.hpp>

#include "support/operands.hpp"
#include "support/streams.hpp"

namespace cuactor::test::streams_tests {
namespace {

TEST_CASE("The pool hands out its streams in turn", "[device][streams]") {
  const TestDevice device;
  std::vector<std::size_t> ids(16);
  std::ranges::generate(ids, [&] { return device.gpu.stream().id(); });
  CHECK(std::set(ids.begin(), ids.end()).size() == 8);
  CHECK(std::equal(ids.begin(), ids.begin() + 8, ids.begin() + 8));

  const TestDevice single({.streams = 1});
  CHECK(single.gpu.stream() == single.gpu.default_stream());
  CHECK(single.gpu.stream() == single.gpu.default_stream());
  CHECK(single.gpu.default_stream() != device.gpu.default_stream());
}

TEST_CASE_METHOD(Streams, "A stream of high priority is nobody else's, and keeps the order",
                 "[device][streams]") {
  const auto x = a.zeros<float>({64});
  std::size_t id = 0;
  {
    const Stream urgent = gpu.dedicated_stream(Priority::high);
    id = urgent.id();
    CHECK(urgent.priority() == Priority::high);
    CHECK(urgent != gpu.dedicated_stream(Priority::high));
    CHECK(succeeds(urgent.synchronize()));
    Gate gate(gpu, a);
    a.send(Fill<float>{x, 2});
    const Future<void> added = add_one(urgent, x);
    CHECK(stays_pending(added));
    gate.open();
    CHECK(holds_only(urgent, x, 3.0F));
  }
  const Stream ordinary = gpu.dedicated_stream();
  CHECK(ordinary.priority() == Priority::normal);
  CHECK(ordinary.id() != id);
}

TEST_CASE("A bad ordinal says how many devices there are", "[device][streams]") {
  Runtime runtime;
  for (const int ordinal : {-1, 1000}) {
    const Result<Device> opened = runtime.open({.backend = backend(), .ordinal = ordinal});
    check_error(opened, ErrorCode::invalid_argument, std::to_string(ordinal) + ", but there ");
    check_error(opened, ErrorCode::invalid_argument, " device");
  }
}

TEST_CASE_METHOD(Streams, "A current stream is one thread's, on one device", "[streams]") {
  const Device other = runtime.open({.backend = Backend::mock}).value();
  CHECK(!gpu.current_stream());
  CHECK(gpu.current_or_default_stream() == a);

  check_success(gpu.set_current_stream(b));
  CHECK(gpu.current_stream() == b);
  CHECK(gpu.current_or_default_stream() == b);
  CHECK(!other.current_stream());
  std::optional<Stream> elsewhere = c;
  std::jthread([&] { elsewhere = gpu.current_stream(); }).join();
  CHECK(!elsewhere);

  check_error(gpu.set_current_stream(other.stream()), ErrorCode::invalid_argument,
              "another device");
  check_success(other.set_current_stream(other.default_stream()));
  CHECK(gpu.current_stream() == b);
  gpu.clear_current_stream();
  CHECK(!gpu.current_stream());
  CHECK(other.current_stream() == other.default_stream());
  other.clear_current_stream();
}

TEST_CASE_METHOD(Streams, "Guards nest, and steer what is sent to the device alone",
                 "[device][streams]") {
  const auto x = a.zeros<float>({4});
  CHECK(succeeds(x.ready()));
  const Gate gate(gpu, b);
  {
    const StreamGuard outer(b);
    {
      const StreamGuard inner(c);
      CHECK(succeeds(gpu.send(Fill<float>{x, 1})));
    }
    CHECK(gpu.current_stream() == b);
    CHECK(succeeds(gpu.default_stream().send(Fill<float>{x, 2})));
    CHECK(stays_pending(gpu.zeros<float>({4}).ready()));
  }
  CHECK(!gpu.current_stream());
  CHECK(holds_only(gpu, x, 2.0F));
}

TEST_CASE_METHOD(Streams, "A continuation has its maker's current stream, and leaves none behind",
                 "[streams]") {
  const auto look = [&](const Result<void>& /*result*/) { return gpu.current_stream(); };
  Gate gate(gpu, a);
  Future<std::optional<Stream>> inherited;
  {
    const StreamGuard guard(b);
    inherited = gate.passed().then(look);
  }
  gate.passed().then([&](const Result<void>& /*result*/) { return gpu.set_current_stream(c); });
  const auto later = gate.passed().then(look);
  gate.open();
  CHECK(inherited.get().value() == b);
  CHECK(!later.get().value());
}

Future<std::vector<std::size_t>> streams_seen(Device gpu, Stream mine, Future<void> first,
                                              Future<void> second) {
  std::vector<std::size_t> seen{gpu.current_or_default_stream().id()};
  {
    const StreamGuard guard(mine);
    (co_await first).value();
    seen.push_back(gpu.current_or_default_stream().id());
    (co_await second).value();
    seen.push_back(gpu.current_or_default_stream().id());
  }
  seen.push_back(gpu.current_or_default_stream().id());
  co_return seen;
}

TEST_CASE_METHOD(Streams, "A coroutine's guard follows it, and does not reach its caller",
                 "[streams]") {
  Gate first(gpu, a);
  Gate second(gpu, c);
  const StreamGuard guard(c);
  const auto seen = streams_seen(gpu, b, first.passed(), second.passed());
  CHECK(gpu.current_stream() == c);
  first.open();
  CHECK(stays_pending(seen));
  second.open();
  CHECK(seen.get().value() == std::vector{c.id(), b.id(), b.id(), c.id()});
}

}  // namespace
}  // namespace cuactor::test::streams_tests
