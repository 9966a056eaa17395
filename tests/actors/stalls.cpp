// Promise 7: one stream cannot stall another.

#include <atomic>
#include <cstdint>
#include <vector>

#include "support/streams.hpp"

namespace cuactor::test::stalls_tests {
namespace {

/// Whether an allocation, an upload, a kernel, a download and a continuation all get through.
bool makes_progress(const Sender& stream) {
  const auto x = stream.upload<float>({1 << 20}, std::vector<float>(1 << 20, 1));
  add_one(stream, x);
  const auto last = stream.download(x).then([](const auto& values) { return values->back(); });
  return last.wait_for(patience / 2) && last.get().value() == 2;
}

TEST_CASE_METHOD(Streams, "A slow continuation delays neither its stream's work nor other streams",
                 "[device]") {
  std::atomic<bool> entered{false};
  std::atomic<bool> release{false};
  Gate gate(gpu, a);
  const auto slow = gate.passed().then([&](const Result<void>&) {
    entered = true;
    return eventually([&] { return release.load(); });
  });
  gate.open();
  REQUIRE(eventually([&] { return entered.load(); }));
  CHECK(makes_progress(b));
  CHECK(a.download(a.zeros<float>({4})).wait_for(patience / 2));
  CHECK_FALSE(slow.ready());
  release = true;
  CHECK(slow.get().value());
}

TEST_CASE("A plan build delays only later requests of its own stream", "[device]") {
  PlanBuilds builds;
  Streams s;
  const auto x = s.a.zeros<float>({4});
  const auto y = s.b.zeros<float>({4});
  REQUIRE(succeeds(planned(s.b, y, builds, 1)));

  builds.hold = true;
  Gate gate(s.gpu, s.a);
  const auto cold = planned(s.a, x, builds);
  REQUIRE(eventually([&] { return builds.started == 2; }));
  gate.open();
  CHECK(gate.passed().wait_for(patience / 2));  // The stream's actor is not the one that builds.
  CHECK(succeeds(planned(s.b, y, builds, 1)));
  CHECK(makes_progress(s.b));
  CHECK_FALSE(cold.ready());
  builds.hold = false;
  CHECK(holds_only(s.a, x, 1.0F));
}

TEST_CASE_METHOD(Streams, "Copies that wait on slow work hold up no other stream's copies",
                 "[device]") {
  constexpr std::int64_t count = 8 << 20;
  const auto x = a.zeros<float>({count});
  auto pinned = gpu.pinned<float>(count).value();
  Gate gate(gpu, a);
  a.send(Fill<float>{x, 3});
  const auto direct = a.send(CopyToHost<float>{x, std::move(pinned)});
  const auto upload = a.upload<float>({count}, std::vector<float>(count, 1));
  const auto staged = b.download(x);
  CHECK(stays_pending(staged));
  CHECK(makes_progress(c));
  CHECK_FALSE(direct.ready());
  gate.open();
  CHECK(staged.get().value() == std::vector<float>(count, 3));
  CHECK(direct.get().value()[count - 1] == 3);
  CHECK(holds_only(c, upload, 1.0F));
}

TEST_CASE_METHOD(Streams, "The first launch of one of our kernels does not wait for other streams",
                 "[device]") {
  const Gate gate(gpu, a);
  const auto from = b.zeros<std::uint8_t>({2, 3});
  CHECK(
      b.send(Cast<std::uint8_t, BFloat16>{from, b.zeros<BFloat16>({2, 3})}).wait_for(patience / 2));
}

TEST_CASE_METHOD(Streams, "A dedicated stream does not inherit a slow continuation", "[device]") {
  std::atomic<int> stage{0};
  const auto slow = gpu.dedicated_stream().synchronize().then([&](const Result<void>&) {
    stage = 1;
    eventually([&] { return stage == 2; });
  });
  REQUIRE(eventually([&] { return stage == 1; }));
  CHECK(makes_progress(gpu.dedicated_stream()));
  stage = 2;
  CHECK(succeeds(slow));
}

TEST_CASE_METHOD(Streams, "A long backlog on one stream does not hold up another", "[device]") {
  const auto x = a.zeros<float>({4});
  Gate gate(gpu, a);
  for (int request = 0; request < 10000; ++request) {
    add_one(a, x);
  }
  CHECK(makes_progress(b));
  CHECK(makes_progress(gpu.dedicated_stream()));
  gate.open();
  CHECK(holds_only(a, x, 10000.0F));
}

TEST_CASE("Neither a future nor another stream waits for slow work that was sent later",
          "[device]") {
  PlanBuilds builds;
  Streams s;
  const auto x = s.a.zeros<float>({4});
  // The held build keeps the next two in the backlog, so that the owner finds them together.
  builds.hold = true;
  planned(s.a, x, builds);
  const auto quick = s.a.send(Fill<float>{x, 2});
  const Gate slow(s.gpu, s.a, Gate::Queued{});
  const auto values = s.b.download(x);
  builds.hold = false;
  CHECK(quick.wait_for(patience / 2));
  REQUIRE(values.wait_for(patience / 2));
  CHECK(values.get().value() == std::vector<float>(4, 2));
  CHECK_FALSE(slow.passed().ready());
}

}  // namespace
}  // namespace cuactor::test::stalls_tests
