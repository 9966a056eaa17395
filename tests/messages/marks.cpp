// Promise 4: no silent garbage.

#include <vector>

#include "support/streams.hpp"

namespace cuactor::test::marks_tests {
namespace {

/// Whether reading the region fails because of an earlier request.
bool is_marked(const Sender& stream, const Tensor<float>& region) {
  const auto result = stream.download(region).get();
  return !result && result.error().code == ErrorCode::dependency_failed;
}

TEST_CASE_METHOD(Streams, "A failure passes down a chain of requests with its first cause",
                 "[device]") {
  const auto x = a.zeros<float>({4});
  const auto y = a.zeros<float>({4});
  const auto z = a.zeros<float>({4});
  const auto first =
      GENERATE(true, false) ? throw_at_launch(a, x) : a.send(Copy<float>{a.zeros<float>({5}), x});
  const auto second = b.send(Copy<float>{x, y});
  c.send(Copy<float>{y, z});
  const auto values = a.download(z).get();

  check_error(second.get(), ErrorCode::dependency_failed, "Copy: source was to be written");
  check_error(values, ErrorCode::dependency_failed, first.get().error().message);
  REQUIRE(values.error().cause);
  CHECK(values.error().cause->code == first.get().error().code);
  CHECK(values.error().cause->message == first.get().error().message);
}

TEST_CASE_METHOD(Streams, "A mark covers exactly the elements that were to be written",
                 "[device]") {
  const auto matrix = a.zeros<float>({300, 400});
  throw_at_launch(a, matrix.slice(1, 0, 400, 2));
  CHECK(holds_only(b, matrix.slice(1, 1, 400, 2), 0.0F));
  CHECK(is_marked(b, matrix));
  CHECK(is_marked(b, matrix.slice(0, 299, 300).slice(1, 398, 399)));
  CHECK_FALSE(is_marked(b, matrix.slice(0, 299, 300).slice(1, 399, 400)));
}

TEST_CASE_METHOD(Streams, "Marks are quick for views with far more indices than elements") {
  const auto x = a.zeros<float>({(1 << 20) + 8});
  const auto sliding = x.buffer().view({1 << 19, 1 << 19}, {1, 1}, 0);
  check_error(a.send(Fill<float>{sliding, 1}).get(), ErrorCode::invalid_argument);
  REQUIRE(succeeds(a.synchronize()));
  CHECK(is_marked(a, sliding));
  CHECK_FALSE(is_marked(a, x.slice(0, 1 << 20, x.size())));
}

TEST_CASE_METHOD(Streams, "Overwriting clears a mark, piece by piece", "[device]") {
  const auto x = a.zeros<float>({2, 8});
  throw_at_launch(a, x);
  b.send(Fill<float>{x.slice(0, 0, 1), 1});
  CHECK(holds_only(c, x.slice(0, 0, 1), 1.0F));
  CHECK(is_marked(c, x));
  b.send(CopyFromHost<float>{std::vector<float>(8, 1), x.slice(0, 1, 2)});
  CHECK(holds_only(c, x, 1.0F));
}

TEST_CASE_METHOD(Streams, "A request that updates a marked region fails and leaves it marked",
                 "[device]") {
  const auto x = a.zeros<float>({8});
  throw_at_launch(a, x);
  check_error(add_one(b, x).get(), ErrorCode::dependency_failed, "thrown on purpose");
  CHECK(is_marked(a, x));
}

TEST_CASE_METHOD(Streams, "The caller can clear a mark and read what is there", "[device]") {
  const auto x = a.upload<float>({2}, {1, 2});
  throw_at_launch(a, x);
  CHECK(succeeds(b.send(ClearFailure<float>{x})));
  CHECK(read(c, x) == std::vector<float>{1, 2});
}

TEST_CASE_METHOD(Streams, "A refusal settles at once, but marks only in its turn", "[device]") {
  const auto x = a.upload<float>({2}, {1, 2});
  Gate gate(gpu, a);
  const auto before = a.download(x);
  const auto refused = b.send(CopyFromHost<float>{std::vector<float>(3), x});
  const auto after = c.download(x);
  CHECK(refused.ready());
  gate.open();
  CHECK(before.get().value() == std::vector<float>{1, 2});
  check_error(after.get(), ErrorCode::dependency_failed, "source has 3 elements");
}

TEST_CASE_METHOD(Streams, "A failed request does not mark its inputs", "[device]") {
  const auto x = a.zeros<float>({4});
  check_error(a.send(Copy<float>{x, a.zeros<float>({5})}).get(), ErrorCode::invalid_argument);
  CHECK(holds_only(a, x, 0.0F));
}

TEST_CASE("A failed allocation shows in ready and in whatever uses the tensor", "[device]") {
  Streams s({.memory_limit = 1 << 20});
  const auto x = s.a.upload<float>({1 << 20}, std::vector<float>(1 << 20));
  const auto y = s.a.zeros<float>({4});
  check_error(x.ready().get(), ErrorCode::out_of_memory, "4194304 bytes");
  check_error(s.b.send(Fill<float>{x, 1}).get(), ErrorCode::dependency_failed, "not allocated");
  check_error(s.b.send(ClearFailure<float>{x}).get(), ErrorCode::dependency_failed);
  s.c.send(Copy<float>{x.slice(0, 4, 8), y});
  const auto values = s.a.download(y).get();
  check_error(values, ErrorCode::dependency_failed);
  CHECK(values.error().cause->code == ErrorCode::out_of_memory);
}

TEST_CASE_METHOD(Streams, "An upload of the wrong size gives a tensor that cannot be read",
                 "[device]") {
  const auto x = a.upload<float>({2, 3}, {1, 2});
  check_error(x.ready().get(), ErrorCode::invalid_argument,
              "CopyFromHost: source has 2 elements, but destination has 6 (shape [2, 3])");
  CHECK(is_marked(b, x));
}

TEST_CASE_METHOD(Streams, "A write through a bad view marks the tensor that it was made from",
                 "[device]") {
  const auto x = a.zeros<float>({2, 4});
  a.send(Fill<float>{x.slice(0, 0, 1).slice(1, 2, 9), 1});
  CHECK(is_marked(a, x.slice(0, 0, 1)));
  CHECK_FALSE(is_marked(a, x.slice(0, 1, 2)));
}

TEST_CASE_METHOD(Streams, "A request sent to the wrong device marks its output", "[device]") {
  const Device other = runtime.open({.backend = backend()}).value();
  const auto x = a.zeros<float>({4});
  check_error(other.send(Fill<float>{x, 1}).get(), ErrorCode::invalid_argument,
              "Fill: destination belongs to another device");
  CHECK(is_marked(b, x));
}

}  // namespace
}  // namespace cuactor::test::marks_tests
