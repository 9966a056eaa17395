// Promise 2: no data races.

#include <cstdint>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "support/streams.hpp"

namespace cuactor::test::ordering_tests {
namespace {

using Words = Tensor<std::uint32_t>;

TEST_CASE_METHOD(Streams, "A read waits for a write on another stream", "[device]") {
  const auto x = a.zeros<float>({1024});
  Gate gate(gpu, a);
  a.send(Fill<float>{x, 5});
  const auto values = b.download(x);
  CHECK(stays_pending(values));
  gate.open();
  CHECK(values.get().value() == std::vector<float>(1024, 5));
}

TEST_CASE_METHOD(Streams, "A write waits for the reads on every other stream", "[device]") {
  const auto x = a.upload<float>({1024}, std::vector<float>(1024, 1));
  Gate first(gpu, b);
  Gate second(gpu, c);
  const auto from_b = b.download(x);
  const auto from_c = c.download(x);
  const auto written = a.send(Fill<float>{x, 2});
  (GENERATE(true, false) ? first : second).open();
  CHECK(stays_pending(written));
  first.open();
  second.open();
  CHECK(from_b.get().value() == std::vector<float>(1024, 1));
  CHECK(from_c.get().value() == std::vector<float>(1024, 1));
  CHECK(holds_only(b, x, 2.0F));
}

TEST_CASE_METHOD(Streams, "A write waits for a write on another stream", "[device]") {
  const auto x = a.zeros<float>({1024});
  Gate gate(gpu, a);
  a.send(Fill<float>{x, 1});
  CHECK(stays_pending(b.send(Fill<float>{x, 2})));
  gate.open();
  CHECK(succeeds(gpu.synchronize()));
  CHECK(holds_only(c, x, 2.0F));
}

TEST_CASE_METHOD(Streams, "Reads of one buffer do not wait for each other", "[device]") {
  const auto x = a.zeros<float>({1024});
  const Gate gate(gpu, b);
  const auto held = b.download(x);
  CHECK(succeeds(c.download(x)));
  CHECK_FALSE(held.ready());
}

TEST_CASE("A request is held until its producer has been launched", "[device]") {
  Streams s({.launch_window = 1});
  const auto x = s.a.zeros<float>({16});
  Gate gate(s.gpu, s.a);
  s.a.send(Fill<float>{x, 5});  // It stays in the backlog, so no event follows it yet.
  const auto values = s.b.download(x);
  CHECK(stays_pending(values));
  gate.open();
  CHECK(values.get().value() == std::vector<float>(16, 5));
}

TEST_CASE_METHOD(Streams, "A failed write still orders what is sent after it", "[device]") {
  const auto x = a.zeros<float>({2, 16});
  Gate gate(gpu, a);
  a.send(Fill<float>{x, 5});
  throw_at_launch(b, x.slice(0, 0, 1));
  const auto values = c.download(x.slice(0, 1, 2));
  CHECK(stays_pending(values));
  gate.open();
  CHECK(values.get().value() == std::vector<float>(16, 5));
}

TEST_CASE_METHOD(Streams, "A stream runs in order, also where no buffer is shared", "[device]") {
  Gate gate(gpu, a);
  const auto later = a.send(Fill<float>{b.zeros<float>({1}), 1});
  const auto all = gpu.synchronize();
  CHECK(stays_pending(later));
  CHECK_FALSE(all.ready());
  gate.open();
  CHECK(succeeds(all));
  CHECK(later.ready());
}

TEST_CASE("A stream launches no more than its window", "[device]") {
  Streams s({.launch_window = 8});
  const auto x = s.a.zeros<float>({16});
  REQUIRE(succeeds(x.ready()));
  const std::uint64_t before = s.gpu.statistics().requests_launched;
  Gate gate(s.gpu, s.a);
  Future<void> last;
  for (int request = 0; request < 5000; ++request) {
    last = add_one(s.a, x);
  }
  CHECK(eventually([&] { return s.gpu.statistics().requests_launched >= before + 8; }));
  CHECK(stays_pending(last));
  CHECK(s.gpu.statistics().requests_launched == before + 8);
  gate.open();
  CHECK(holds_only(s.b, x, 5000.0F));
}

TEST_CASE("Random requests from many threads give the result of running them one by one",
          "[device]") {
  constexpr std::size_t buffers = 6;
  constexpr std::int64_t length = 2048;
  TestDevice device({.streams = 4, .launch_window = GENERATE(std::size_t{2}, std::size_t{128})});
  const Device& gpu = device.gpu;
  std::vector<Words> tensors(buffers);
  std::vector<std::uint32_t> model(buffers, 0);
  for (Words& tensor : tensors) {
    tensor = gpu.stream().zeros<std::uint32_t>({length});
  }
  std::vector<std::pair<Future<std::vector<std::uint32_t>>, std::uint32_t>> downloads;

  std::mutex order;
  const auto act = [&](std::mt19937& random) {
    const Stream stream = gpu.stream();
    const std::size_t to = random() % buffers;
    const std::size_t from = (to + 1 + (random() % (buffers - 1))) % buffers;
    const auto value = static_cast<std::uint32_t>(random());
    const std::scoped_lock lock(order);
    switch (random() % 12) {
      case 0:
        stream.send(Fill<std::uint32_t>{tensors[to], model[to] = value});
        break;
      case 1:
        tensors[to] = stream.upload({length}, std::vector(length, model[to] = value));
        break;
      case 2:
        stream.send(Copy<std::uint32_t>{tensors[from], tensors[to]});
        model[to] = model[from];
        break;
      case 3:
      case 4:
        downloads.emplace_back(stream.download(tensors[from]), model[from]);
        break;
      default:
        mix(stream, tensors[from], tensors[to]);
        model[to] = (model[to] * 3) + model[from];
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (unsigned seed = 1; seed <= 4; ++seed) {
      threads.emplace_back([&act, seed] {
        std::mt19937 random(seed);
        for (int step = 0; step < 750; ++step) {
          act(random);
        }
      });
    }
  }
  std::size_t wrong = 0;
  for (const auto& [future, expected] : downloads) {
    wrong += future.get().value() == std::vector(length, expected) ? 0 : 1;
  }
  CHECK(downloads.size() > 300);
  CHECK(wrong == 0);
  for (std::size_t index = 0; index < buffers; ++index) {
    CHECK(holds_only(gpu, tensors[index], model[index]));
  }
}

TEST_CASE_METHOD(Streams, "Senders that race over the same buffers lose nothing and form no cycle",
                 "[device]") {
  const auto counter = a.zeros<float>({512});
  const Words x = a.zeros<std::uint32_t>({512});
  const Words y = a.zeros<std::uint32_t>({512});
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int thread = 0; thread < 6; ++thread) {
      threads.emplace_back([&, thread] {
        for (int step = 0; step < 500; ++step) {
          const Stream& stream = *std::array{&a, &b, &c}[(thread + (step / 7)) % 3];
          mix(stream, thread % 2 == 0 ? x : y, thread % 2 == 0 ? y : x);
          add_one(stream, counter);
        }
      });
    }
  }
  REQUIRE(gpu.synchronize().wait_for(6 * patience));
  CHECK(holds_only(a, counter, 3000.0F));
}

}  // namespace
}  // namespace cuactor::test::ordering_tests
