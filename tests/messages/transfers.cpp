#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <cuactor/messages/transfer/copy_job.hpp>

#include "support/processes.hpp"
#include "support/streams.hpp"

namespace cuactor::test::transfers_tests {
namespace {

std::vector<std::uint32_t> counting(std::int64_t count) {
  std::vector<std::uint32_t> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 1U);
  return values;
}

/// More words than a stream's share of pinned memory holds, and no whole number of chunks.
constexpr std::int64_t many = (5 << 20) + 3;

template <Element T>
bool round_trips(const Device& gpu) {
  const std::vector<double> values{0, 1, 2, 3, 100, 127};
  const Tensor<T> zeros = gpu.send(Alloc<T>{.shape = {3}}).get().value();
  return converted<double>(read(gpu, zeros)) == std::vector<double>(3) &&
         converted<double>(read(gpu, gpu.upload({2, 3}, converted<T>(values)))) == values;
}

TEST_CASE_METHOD(TestDevice, "Every dtype can be allocated, uploaded and downloaded", "[device]") {
  CHECK(round_trips<float>(gpu));
  CHECK(round_trips<double>(gpu));
  CHECK(round_trips<Half>(gpu));
  CHECK(round_trips<BFloat16>(gpu));
  CHECK(round_trips<std::int8_t>(gpu));
  CHECK(round_trips<std::uint8_t>(gpu));
  CHECK(round_trips<std::int32_t>(gpu));
  CHECK(round_trips<std::uint32_t>(gpu));
  CHECK(round_trips<std::int64_t>(gpu));
}

TEST_CASE("Pageable copies of any size go through a bounded amount of pinned memory", "[device]") {
  // One chunk's worth is enough.
  const std::size_t limit = GENERATE(std::size_t{1} << 20U, std::size_t{1} << 30U);
  const TestDevice device({.pinned_limit = limit});
  const Device& gpu = device.gpu;
  for (const std::int64_t count : {1, (1 << 18) - 1, 1 << 18, (1 << 18) + 1, int{many}}) {
    CAPTURE(count);
    const bool same = read(gpu, gpu.upload({count}, counting(count))) == counting(count);
    CHECK(same);
  }
  CHECK(gpu.statistics().reserved_pinned_bytes <= 20U << 20U);
  CHECK(gpu.statistics().live_pinned_bytes == 0);
}

TEST_CASE_METHOD(TestDevice, "A copy hands back the host buffer that it was given", "[device]") {
  constexpr std::int64_t rows = 1200;
  constexpr std::int64_t columns = 500;
  const bool pinned = GENERATE(true, false);
  const bool strided = GENERATE(true, false);
  const auto wide = gpu.zeros<std::uint32_t>({rows, 2 * columns});
  const auto tensor =
      strided ? wide.slice(1, 0, 2 * columns, 2) : wide.slice(0, 0, rows / 2).reshape({rows, -1});
  const std::vector<std::uint32_t> values = counting(rows * columns);
  HostBuffer<std::uint32_t> host =
      pinned ? gpu.pinned<std::uint32_t>(values.size()).value() : values;
  std::ranges::copy(values, host.begin());
  const std::uint32_t* address = host.data();

  host = gpu.send(CopyFromHost<std::uint32_t>{std::move(host), tensor}).get().value();
  std::ranges::fill(host, 0);
  host = gpu.send(CopyToHost<std::uint32_t>{tensor, std::move(host)}).get().value();
  CHECK(host.data() == address);
  CHECK(host.is_pinned() == pinned);
  CHECK(std::ranges::equal(host, values));
  CHECK(holds_only(gpu, strided ? wide.slice(1, 1, 2 * columns, 2) : wide.slice(0, rows / 2, rows),
                   0U));
}

TEST_CASE_METHOD(TestDevice, "A failed copy hands its host buffer back with the error",
                 "[device]") {
  const auto refused =
      gpu.send(CopyFromHost<float>{std::vector<float>{1, 2, 3}, gpu.zeros<float>({2})}).get();
  CHECK_FALSE(take_host_buffer<double>(refused.error()).has_value());
  CHECK(take_host_buffer<float>(refused.error()).value().to_vector() ==
        std::vector<float>{1, 2, 3});
  CHECK_FALSE(take_host_buffer<float>(refused.error()).has_value());

  const auto marked = gpu.zeros<float>({2});
  throw_at_launch(gpu, marked);
  const auto failed = gpu.send(CopyToHost<float>{marked, gpu.pinned<float>(2).value()}).get();
  CHECK(take_host_buffer<float>(failed.error()).value().is_pinned());
}

TEST_CASE_METHOD(TestDevice, "Another device's pinned memory is staged like any other",
                 "[device]") {
  auto host = runtime.open({.backend = Backend::mock}).value().pinned<float>(2).value();
  std::ranges::fill(host, 6.0F);
  const auto x = gpu.zeros<float>({2});
  gpu.send(CopyFromHost<float>{std::move(host), x});
  CHECK(holds_only(gpu, x, 6.0F));
}

TEST_CASE_METHOD(Streams,
                 "Large copies finish beside a running kernel and the copies that it holds up",
                 "[device]") {
  const std::vector<std::uint32_t> values = counting(many);
  const auto held = a.upload({many}, values);
  const auto free = c.upload({many}, std::vector<std::uint32_t>(many));
  const auto other = b.upload({many}, std::vector<std::uint32_t>(many));
  REQUIRE(succeeds(gpu.synchronize()));
  Gate first(gpu, a);
  Gate second(gpu, b);
  const auto download = a.download(held);
  const auto upload = b.send(CopyFromHost<std::uint32_t>{values, other});

  c.send(CopyFromHost<std::uint32_t>{values, free});
  const auto beside = c.download(free);
  REQUIRE(succeeds(beside));
  CHECK_FALSE(first.passed().ready());
  CHECK_FALSE(download.ready());
  CHECK_FALSE(upload.ready());
  CHECK(gpu.statistics().live_pinned_bytes <= 33U << 20U);

  first.open();
  second.open();
  const bool same = beside.get().value() == values && download.get().value() == values &&
                    read(gpu, other) == values;
  CHECK(same);
}

TEST_CASE_METHOD(TestDevice, "A long pinned copy is whole, and is launched also behind slow work",
                 "[device]") {
  constexpr std::int64_t count = (9 << 20) + 5;
  const std::vector<std::uint32_t> values = counting(count);
  HostBuffer<std::uint32_t> host = gpu.pinned<std::uint32_t>(count).value();
  std::ranges::copy(values, host.begin());
  const auto tensor = gpu.zeros<std::uint32_t>({count});
  Gate gate(gpu, gpu);
  auto upload = gpu.send(CopyFromHost<std::uint32_t>{std::move(host), tensor});
  // The allocation, the gate and the copy.
  CHECK(eventually([&] { return gpu.statistics().requests_launched == 3; }));
  gate.open();

  host = std::move(upload).get().value();
  std::ranges::fill(host, 0);
  host = gpu.send(CopyToHost<std::uint32_t>{tensor, std::move(host)}).get().value();
  CHECK(std::equal(values.begin(), values.end(), host.begin()));
}

TEST_CASE_METHOD(TestDevice, "The copies of many streams share a few threads", "[device]") {
  const std::vector<std::uint32_t> values = counting(1 << 20);
  std::vector<Future<std::vector<std::uint32_t>>> downloads;
  for (int index = 0; index < 12; ++index) {
    const Stream stream = gpu.dedicated_stream();
    downloads.push_back(stream.download(stream.upload({1 << 20}, values)));
  }
  CHECK(std::ranges::all_of(downloads, [&](auto& one) { return one.get().value() == values; }));
  CHECK(threads_named("cuactor-copy") >= 1);
  CHECK(threads_named("cuactor-copy") <= 8);
}

TEST_CASE("A large copy that a shutdown cuts short leaves its buffer alone once it has settled",
          "[device]") {
  const bool uploads = GENERATE(true, false);
  const bool waits_for_device = GENERATE(true, false);
  TestDevice device;
  const Device& gpu = device.gpu;
  const auto tensor = filled<std::uint32_t>(gpu, {many}, 7);
  REQUIRE(succeeds(gpu.synchronize()));
  std::vector<std::uint32_t> sevens(many, 7);
  auto copy = uploads ? gpu.send(CopyFromHost<std::uint32_t>{std::move(sevens), tensor})
                      : gpu.send(CopyToHost<std::uint32_t>{tensor, std::move(sevens)});
  const auto made = gpu.stream().download(tensor);
  while (!copy.ready() && gpu.statistics().live_pinned_bytes == 0) {
    std::this_thread::yield();
  }
  device.runtime.shutdown(
      {.drain = false, .timeout = waits_for_device ? patience : std::chrono::seconds(0)});

  REQUIRE(made.wait_for(patience));
  auto result = std::move(copy).get();
  auto buffer =
      result ? std::move(result).value() : take_host_buffer<std::uint32_t>(result.error());
  CHECK((buffer || !waits_for_device));
  if (buffer) {
    std::ranges::fill(*buffer, 1U);
    std::this_thread::sleep_for(moment);
    CHECK(std::ranges::count(*buffer, 1U) == many);
  }
  CHECK(eventually([&] { return gpu.statistics().live_pinned_bytes == 0; }));
}

TEST_CASE("Copy jobs take turns, and one that is dropped takes no further step") {
  std::vector<std::atomic<int>> steps(20);
  {
    std::list<detail::CopyJob> endless;
    for (std::atomic<int>& count : steps) {
      endless.emplace_back([&count] { return ++count > 0; }).start();
    }
    CHECK(eventually([&] { return std::ranges::all_of(steps, [](int n) { return n > 1; }); }));
  }
  const int total = std::accumulate(steps.begin(), steps.end(), 0);
  std::this_thread::sleep_for(moment);
  CHECK(std::accumulate(steps.begin(), steps.end(), 0) == total);
}

}  // namespace
}  // namespace cuactor::test::transfers_tests
