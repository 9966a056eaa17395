#include <cuactor/messages/ops/indexing/non_zero.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::non_zero_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(NonZero<Any>{call.tensor("x"), call.tensor<std::int64_t>("coordinates"),
                                  call.tensor<std::int64_t>("count"), call.integer("fill", -1)});
}

const Family family{"indexing", send};

TEST_CASE("NonZero matches PyTorch", "[device][indexing]") {
  check_fixtures(family, "NonZero");
}

TEST_CASE("NonZero matches the mock on random cases", "[device][indexing]") {
  const auto draw = [](Draws& draws) {
    const Array x = random_integers(draws, random_shape(draws, 0, 5), -1, 1);
    const Dims columns{std::ssize(x.shape), draws.between(0, std::ssize(x.values) + 2)};
    return OperationCase{
        .operation = "NonZero",
        .inputs = {{"x", x}},
        .outputs = {{"coordinates", {columns, {}, DType::i64}}, {"count", {{}, {}, DType::i64}}},
        .dtypes = every_dtype};
  };
  check_random_cases(family, draw, 30);
}

TEST_CASE_METHOD(Indexing, "NonZero keeps its order through a long tensor", "[device][indexing]") {
  // On a GPU, each warp then takes several steps, and the last ones have nothing to do.
  const std::int64_t size = backend() == Backend::cuda ? 700001 : 7001;
  std::vector<Boolean> x(static_cast<std::size_t>(size), false);
  std::vector<std::int64_t> expected;
  Draws draws(1);
  for (std::int64_t at = 0; at < size; at += draws.one_of(std::array{1, 1, 2, 5, 200})) {
    x[static_cast<std::size_t>(at)] = true;
    expected.push_back(at);
  }
  const auto [coordinates, count] = gpu.compute(NonZero<Boolean>{gpu.upload<Boolean>({size}, x)});
  CHECK(holds_only(gpu, count, std::ssize(expected)));
  expected.resize(x.size(), -1);
  CHECK((read(gpu, coordinates) == expected));
}

TEST_CASE_METHOD(Indexing, "A bad NonZero is refused with its reason", "[device][indexing]") {
  const Tensor<float> x = gpu.zeros<float>({2, 3});
  const Tensor<std::int64_t> one = indices({0});
  refused(NonZero<float>{x}, "NonZero: count is not set");
  refused(NonZero<float>{x, {}, indices({0, 0})}, "count has shape [2]");
  refused(NonZero<float>{x, gpu.zeros<std::int64_t>({6, 2}), one}, "must be [2, capacity]");
  check_error(gpu.compute(NonZero<float>{}).count.ready().get(), ErrorCode::invalid_argument,
              "x is not set");
}

}  // namespace
}  // namespace cuactor::test::non_zero_tests
