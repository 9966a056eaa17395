#include <cstdint>

#include "support/streams.hpp"

namespace cuactor::test::plans_tests {
namespace {

TEST_CASE("A plan is built once per stream, shape, alignment and parameter", "[device]") {
  PlanBuilds builds;
  Streams s;
  const auto x = s.a.zeros<float>({32});
  const auto builds_for = [&](const Sender& stream, const Tensor<float>& tensor, int variant) {
    const int before = builds.started;
    CHECK(succeeds(planned(stream, tensor, builds, variant)));
    return builds.started - before;
  };
  CHECK(builds_for(s.a, x.slice(0, 0, 8), 0) == 1);
  CHECK(builds_for(s.a, x.slice(0, 8, 16), 0) == 0);
  CHECK(builds_for(s.a, s.a.zeros<float>({8}), 0) == 0);
  CHECK(builds_for(s.a, x.slice(0, 1, 9), 0) == 1);
  CHECK(builds_for(s.a, x.slice(0, 0, 16, 2), 0) == 1);
  CHECK(builds_for(s.a, x.slice(0, 0, 9), 0) == 1);
  CHECK(builds_for(s.a, x.slice(0, 0, 8), 1) == 1);
  CHECK(builds_for(s.b, x.slice(0, 0, 8), 0) == 1);
  CHECK(s.gpu.statistics().plans_built == 6);
}

TEST_CASE("The cache keeps the plans last used, 256 by default", "[device]") {
  PlanBuilds builds;
  Streams s;
  const auto x = s.a.zeros<float>({4});
  for (std::int64_t variant = 1; variant <= 300; ++variant) {
    planned(s.a, x, builds, variant);
    planned(s.a, x, builds, 0);
  }
  CHECK(holds_only(s.a, x, 600.0F));
  CHECK(builds.started == 301);
  CHECK(s.gpu.statistics().cached_plans == 256);
  CHECK(eventually([&] { return builds.plans_alive == 256; }));
  CHECK(succeeds(planned(s.a, x, builds, 1)));
  CHECK(builds.started == 302);
  s.runtime.shutdown();
  CHECK(builds.plans_alive == 0);
}

TEST_CASE("An evicted plan lives until its request has finished", "[device]") {
  PlanBuilds builds;
  Streams s({.plan_cache_size = 1});
  const auto x = s.a.zeros<float>({4});
  Gate gate(s.gpu, s.a);
  const auto gated = planned(s.a, x, builds);
  REQUIRE(eventually([&] { return s.gpu.statistics().plans_built == 1; }));
  REQUIRE(succeeds(planned(s.b, s.b.zeros<float>({4}), builds)));
  CHECK(stays_pending(gated));
  CHECK(builds.plans_alive == 2);
  gate.open();
  CHECK(holds_only(s.a, x, 1.0F));
  CHECK(eventually([&] { return builds.plans_alive == 1; }));
}

TEST_CASE("A failed build fails its request alone, and is not cached", "[device]") {
  PlanBuilds builds;
  Streams s;
  builds.fail = true;
  check_error(planned(s.a, s.a.zeros<float>({4}), builds).get(), ErrorCode::unsupported,
              "Planned: no engine takes it");
  builds.fail = false;
  CHECK(succeeds(planned(s.a, s.a.zeros<float>({4}), builds)));
}

}  // namespace
}  // namespace cuactor::test::plans_tests
