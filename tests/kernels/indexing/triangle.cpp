#include <limits>

#include <cuactor/messages/ops/indexing/triangle.hpp>

#include "kernels/indexing/index_cases.hpp"

namespace cuactor::test::triangle_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(Triangle<Any>{call.tensor("x"), call.tensor("y"), call.flag("upper"),
                                   call.integer("diagonal"), call.number("fill")});
}

const Family family{"indexing", send};

TEST_CASE("Triangles match PyTorch", "[device][indexing]") {
  check_fixtures(family, "Triangle");
}

TEST_CASE("Triangles match the mock on random cases", "[device][indexing]") {
  const auto draw = [](Draws& draws) {
    const Dims shape = random_shape(draws, 2, 5);
    OperationCase given{.operation = "Triangle",
                        .parameters = {{"upper", {static_cast<double>(draws.between(0, 1))}},
                                       {"diagonal", {static_cast<double>(draws.between(-5, 5))}},
                                       {"fill", {static_cast<double>(draws.between(0, 3))}}},
                        .inputs = {{"x", random_integers(draws, shape, 0, 100)}},
                        .outputs = {{"y", {shape}}},
                        .dtypes = every_dtype};
    if (draws.between(0, 2) == 0) {
      given.in_place["y"] = "x";
    }
    return given;
  };
  check_random_cases(family, draw, 40);
}

TEST_CASE_METHOD(Indexing, "A triangle makes a mask from one element", "[device][indexing]") {
  constexpr float lowest = -std::numeric_limits<float>::infinity();
  const Tensor<float> zeros = gpu.zeros<float>({}).expand({2, 2});
  CHECK(read(gpu, gpu.compute(Triangle<float>{.x = zeros, .upper = false, .fill = lowest})) ==
        std::vector<float>{0, lowest, 0, 0});
  const Tensor<Boolean> truths = filled<Boolean>(gpu, {}, 1).expand({2, 2});
  CHECK(read(gpu, gpu.compute(Triangle<Boolean>{truths})) ==
        std::vector<Boolean>{true, true, false, true});

  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const Tensor<std::int64_t> x = gpu.zeros<std::int64_t>({2, 2});
  CHECK(holds_only(gpu, gpu.compute(Triangle<std::int64_t>{x, x, true, most, most - 1}), most - 1));
}

TEST_CASE_METHOD(Indexing, "A bad triangle is refused with its reason", "[device][indexing]") {
  const Tensor<Half> x = gpu.zeros<Half>({2, 2});
  refused(Triangle<Half>{x.reshape({4}), x.reshape({4})}, "Triangle: x has shape [4]");
  refused(Triangle<Half>{x, gpu.zeros<Half>({2, 3})}, "y has shape [2, 3], but x has [2, 2]");
  refused(Triangle<Half>{x, x.permute({1, 0})}, "overlaps x");
}

}  // namespace
}  // namespace cuactor::test::triangle_tests
