// Promise 3: nothing dangles.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "support/streams.hpp"

namespace cuactor::test::lifetime_tests {
namespace {

constexpr std::int64_t mebi = 1 << 20;

TEST_CASE_METHOD(Streams, "A dropped buffer is not reused while another stream still uses it",
                 "[device]") {
  const bool b_writes = GENERATE(false, true);
  const auto y = a.zeros<float>({mebi});
  auto x = a.zeros<float>({mebi});
  REQUIRE(succeeds(a.send(Fill<float>{x, 1})));
  Gate gate(gpu, b);
  const auto used = b_writes ? b.send(Fill<float>{x, 3}) : b.send(Copy<float>{x, y});
  x = {};

  std::vector<Tensor<float>> others;
  for (int index = 0; index < 8; ++index) {
    others.push_back(a.uninitialized<float>({mebi}));
    a.send(Fill<float>{others.back(), 7});
  }
  REQUIRE(succeeds(a.synchronize()));
  const std::size_t while_gated = gpu.statistics().live_bytes;
  gate.open();
  REQUIRE(succeeds(used));

  CHECK(gpu.statistics().live_bytes == while_gated - (4 * mebi));
  CHECK(holds_only(a, y, b_writes ? 0.0F : 1.0F));
  for (const Tensor<float>& other : others) {
    CHECK(holds_only(a, other, 7.0F));
  }
}

TEST_CASE_METHOD(Streams, "A dropped host buffer is not lent again before its copy has read it",
                 "[device]") {
  const bool pinned = GENERATE(true, false);
  const auto rows = a.zeros<std::int32_t>({64, 1024});
  Gate gate(gpu, a);
  for (std::int32_t row = 0; row < 64; ++row) {
    HostBuffer<std::int32_t> host =
        pinned ? gpu.pinned<std::int32_t>(1024).value() : std::vector<std::int32_t>(1024);
    std::ranges::fill(host, row);
    a.send(CopyFromHost<std::int32_t>{std::move(host), rows.slice(0, row, row + 1)});
  }
  CHECK(stays_pending(a.download(rows)));
  gate.open();
  for (std::int32_t row = 0; row < 64; ++row) {
    CHECK(holds_only(a, rows.slice(0, row, row + 1), row));
  }
}

TEST_CASE_METHOD(TestDevice, "An out-of-memory error does not reach the next request", "[device]") {
  const auto twice_the_device = static_cast<std::int64_t>(gpu.properties().memory_bytes / 2);
  const std::size_t baseline = gpu.statistics().live_bytes;
  for (int round = 0; round < 100; ++round) {
    const auto refused = gpu.send(Alloc<float>{.shape = {twice_the_device}});
    const auto small = gpu.zeros<float>({256});
    add_one(gpu, small);
    CHECK(holds_only(gpu, small, 1.0F));
    check_error(refused.get(), ErrorCode::out_of_memory,
                "Alloc: " + std::to_string(4 * twice_the_device) +
                    " bytes of device memory were requested, but ");
  }
  check_error(gpu.zeros<float>({std::int64_t{1} << 40, std::int64_t{1} << 40}).ready().get(),
              ErrorCode::invalid_argument, "overflows");
  check_error(add_one(gpu, gpu.zeros<float>({256}), 2048).get(), ErrorCode::invalid_argument);
  CHECK(succeeds(gpu.synchronize()));
  CHECK(gpu.status().has_value());
  CHECK(gpu.statistics().live_bytes == baseline);
}

TEST_CASE_METHOD(Streams, "Asking for all of a device's memory fails alone", "[device]") {
  // On a GPU this is within the limit, but more than is free.
  const std::size_t bytes = gpu.properties().memory_bytes - gpu.statistics().live_bytes;
  const auto kept = b.zeros<float>({64});
  REQUIRE(succeeds(kept.ready()));
  const auto slack = backend() == Backend::cuda ? mebi : 0;
  const auto all = a.uninitialized<std::uint8_t>({static_cast<std::int64_t>(bytes) - slack});
  CHECK(all.ready().wait_for(patience));
  check_error(all.ready().get(), ErrorCode::out_of_memory, "are available");
  const auto next = a.zeros<float>({mebi});
  add_one(a, next);
  CHECK(holds_only(a, next, 1.0F));
}

TEST_CASE("Temporaries that together exceed the memory limit wait for earlier ones to go",
          "[device]") {
  Streams s({.memory_limit = 10 * mebi});
  const auto last = s.a.zeros<float>({16});
  Gate gate(s.gpu, s.a);
  std::vector<Future<void>> copies;
  for (int round = 0; round < 20; ++round) {
    const auto temporary = s.a.uninitialized<float>({mebi});
    s.a.send(Fill<float>{temporary, static_cast<float>(round)});
    copies.push_back(s.a.send(Copy<float>{temporary.slice(0, 0, 16), last}));
  }
  CHECK(stays_pending(copies.back()));
  gate.open();
  CHECK(std::ranges::all_of(copies, succeeds<void>));
  CHECK(holds_only(s.a, last, 19.0F));
}

TEST_CASE("A stream that runs ahead of its consumer waits for memory rather than fails",
          "[device]") {
  Streams s({.memory_limit = 10 * mebi});
  const auto last = s.b.zeros<float>({16});
  Gate gate(s.gpu, s.b);
  std::vector<Future<void>> copies;
  for (int round = 0; round < 30; ++round) {
    const auto input = s.a.upload({mebi}, std::vector(mebi, static_cast<float>(round)));
    copies.push_back(s.b.send(Copy<float>{input.slice(0, 0, 16), last}));
    if (round == 4) {
      CHECK(stays_pending(input.ready()));
      gate.open();
    }
  }
  CHECK(std::ranges::all_of(copies, succeeds<void>));
  CHECK(holds_only(s.a, last, 29.0F));
}

TEST_CASE("Memory that no request will release is not waited for", "[device]") {
  Streams s({.memory_limit = 6 * mebi});
  const auto held = s.a.zeros<float>({mebi});
  REQUIRE(succeeds(held.ready()));
  std::vector<Future<void>> allocations;
  for (int round = 0; round < 40; ++round) {  // At a second each, these would outlast the test.
    const auto x = (round % 2 == 0 ? s.a : s.b).zeros<float>({mebi});
    s.c.send(Copy<float>{held, x});
    allocations.push_back(x.ready());
  }
  CHECK(succeeds(s.gpu.synchronize()));
  CHECK(count_errors(allocations, ErrorCode::out_of_memory) == 40);

  const Gate slow(s.gpu, s.b);
  check_error(s.a.zeros<float>({mebi}).ready().get(), ErrorCode::out_of_memory);
}

TEST_CASE_METHOD(Streams, "An idle stream holds no workspace", "[device]") {
  CHECK(holds_only(a, a.zeros<float>({64, 64}).permute({1, 0}), 0.0F));
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

TEST_CASE_METHOD(Streams, "Reused memory is zeroed for its next tensor", "[device]") {
  for (int round = 0; round < 4; ++round) {
    const auto tensor = a.zeros<float>({mebi});
    CHECK(holds_only(b, tensor, 0.0F));
    CHECK(succeeds(a.send(Fill<float>{tensor, 9})));
  }
}

TEST_CASE_METHOD(Streams, "The mock's unwritten memory reads as NaN, fresh or reused") {
  for (int round = 0; round < 2; ++round) {
    const auto tensor = a.uninitialized<std::uint32_t>({1000});
    CHECK(holds_only(a, tensor, 0xFFFFFFFFU));
    CHECK(succeeds(a.send(Fill<std::uint32_t>{tensor, 9})));
  }
}

TEST_CASE("The pinned pool reuses blocks, keeps to its limit, and can be trimmed", "[device]") {
  const TestDevice device({.pinned_limit = 4 * mebi});
  const Device& gpu = device.gpu;
  std::set<const void*> addresses;
  for (int round = 0; round < 10; ++round) {
    addresses.insert(gpu.pinned<std::uint8_t>(3 * mebi).value().data());
  }
  CHECK(addresses.size() == 1);
  {
    // The cached block of another size makes way.
    const auto held = gpu.pinned<std::uint8_t>(2 * mebi);
    CHECK(held.has_value());
    check_error(gpu.pinned<std::uint8_t>(3 * mebi), ErrorCode::out_of_memory, "pinned_limit");
    check_error(gpu.pinned<float>(SIZE_MAX / 2), ErrorCode::invalid_argument, "overflows");
  }
  CHECK(gpu.statistics().live_pinned_bytes == 0);
  CHECK(gpu.statistics().reserved_pinned_bytes == 2 * mebi);
  CHECK(succeeds(gpu.trim()));
  CHECK(gpu.statistics().reserved_pinned_bytes == 0);
}

TEST_CASE("Handles, futures and host buffers outlive their runtime", "[device]") {
  std::optional<TestDevice> device(std::in_place);
  const Device gpu = device->gpu;
  const Stream stream = gpu.dedicated_stream();
  const auto tensor = stream.upload<float>({2}, {1, 2});
  const auto values = gpu.download(tensor);
  HostBuffer<float> host = gpu.pinned<float>(4).value();
  device.reset();

  REQUIRE(values.ready());
  CHECK(values.get().value() == std::vector<float>{1, 2});
  CHECK(values.then([](const auto& result) { return result->size(); }).get().value() == 2);
  host[3] = 8;
  const std::vector<float> kept = std::move(host).to_vector();
  CHECK(kept[3] == 8);
  check_error(stream.download(tensor).get(), ErrorCode::shut_down, "CopyToHost");
  check_error(gpu.zeros<float>({4}).ready().get(), ErrorCode::shut_down);
  check_error(gpu.dedicated_stream().synchronize().get(), ErrorCode::shut_down);
  check_error(gpu.trim().get(), ErrorCode::shut_down);
  check_error(gpu.pinned<float>(4), ErrorCode::shut_down);
  check_error(gpu.status(), ErrorCode::shut_down);
}

TEST_CASE_METHOD(Streams, "A dedicated stream is reused only when dropped and idle", "[device]") {
  std::optional<Stream> first = gpu.dedicated_stream();
  const std::size_t id = first->id();
  const Stream second = gpu.dedicated_stream();
  CHECK(second.id() != id);
  {
    const Gate gate(gpu, *first);
    first.reset();
    CHECK(gpu.dedicated_stream().id() != id);
  }
  CHECK(gpu.dedicated_stream().id() == id);
}

}  // namespace
}  // namespace cuactor::test::lifetime_tests
