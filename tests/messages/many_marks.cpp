// Failure marks stay exact and cheap when a buffer has thousands.

#include <string>
#include <vector>

#include "support/growth.hpp"
#include "support/heap.hpp"
#include "support/streams.hpp"

namespace cuactor::test::many_marks_tests {
namespace {

/// Marks `region` with a cause that holds the number.
void spoil(const Sender& stream, const Tensor<float>& region, std::int64_t number) {
  stream.send(Fill<float>{region.slice(0, -1000 - number, 0), 0});
}

bool is_spoilt_by(const Future<std::vector<float>>& values, std::int64_t number) {
  return !values.get() &&
         values.get().error().message.find(std::to_string(-1000 - number)) != std::string::npos;
}

TEST_CASE_METHOD(Streams, "A read gives the oldest cause that is left in its region") {
  const auto x = a.zeros<float>({3, 4});
  for (const std::int64_t column : {2, 0, 3}) {
    spoil(a, x.slice(1, column, column + 1), column);
  }
  CHECK(is_spoilt_by(a.download(x), 2));
  spoil(a, x.slice(0, 0, 2).slice(1, 2, 3), 7);
  CHECK(is_spoilt_by(a.download(x), 2));
  CHECK(is_spoilt_by(a.download(x.slice(0, 0, 2)), 0));
  CHECK(is_spoilt_by(a.download(x.slice(0, 0, 2).slice(1, 1, 3)), 7));
  CHECK(holds_only(a, x.slice(1, 1, 2), 0.0F));
}

TEST_CASE_METHOD(Streams, "Marking, reading and clearing slots takes linear time", "[growth]") {
  // Rows, or the positions of a cache that is [layers, heads, positions, dim].
  const std::int64_t heads = GENERATE(1, 2);
  check_linear(200, [&](std::int64_t slots) {
    const auto cache = a.zeros<float>({heads, heads, slots, 24});
    for (std::int64_t slot = 0; slot < slots; ++slot) {
      spoil(a, cache.slice(2, slot, slot + 1), slot);
    }
    std::vector<Future<std::vector<float>>> rests;
    for (std::int64_t slot = 0; slot < slots; ++slot) {
      rests.push_back(a.download(cache));
      const auto region = cache.slice(2, slot, slot + 1);
      slot % 2 == 0 ? a.send(Fill<float>{region, 0}) : a.send(ClearFailure<float>{region});
    }
    std::int64_t right = 0;
    for (const auto& rest : rests) {
      right += is_spoilt_by(rest, right) ? 1 : 0;
    }
    CHECK(right == slots);
    CHECK(holds_only(a, cache, 0.0F));
  });
}

TEST_CASE_METHOD(Streams, "A failed token in every slot of a cache takes little memory",
                 "[growth]") {
  constexpr std::int64_t slots = 300;
  const auto cache = a.zeros<float>({4, 8, 1024, 32});
  const auto token = a.zeros<float>({4, 8, 1, 32});
  spoil(a, token, 1);
  REQUIRE(succeeds(a.synchronize()));
  const std::size_t before = heap_bytes();
  for (std::int64_t slot = 0; slot < slots; ++slot) {
    a.send(Copy<float>{token, cache.slice(2, slot, slot + 1)});
  }
  CHECK(is_spoilt_by(a.download(cache.slice(2, slots - 1, slots)), 1));
  CHECK(heap_bytes() < before + (4U << 20U));
  CHECK(holds_only(a, cache.slice(2, slots, slots + 1), 0.0F));
}

}  // namespace
}  // namespace cuactor::test::many_marks_tests
