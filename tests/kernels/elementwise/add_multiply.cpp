#include <utility>

#include <cuactor/messages/ops/elementwise.hpp>

#include "support/family.hpp"

namespace cuactor::test::add_multiply_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const Tensor<T> y = call.tensor<T>("y");
    const auto send_checked = [&](const auto& request) {
      CHECK((call.spoilt || request.output_shape().value() == y.shape()));
      return sender.send(request);
    };
    const Tensor<T> a = call.tensor<T>("a");
    const Tensor<T> b = call.tensor<T>("b");
    return call.is("Add") ? send_checked(Add<T>{a, b, y}) : send_checked(Multiply<T>{a, b, y});
  });
}

const Family family{"elementwise", send};

TEST_CASE("Add and Multiply match PyTorch", "[device][elementwise]") {
  check_fixtures(family);
}

TEST_CASE("Add and Multiply match the mock on random cases", "[device][elementwise]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims y = random_shape(draws, 0, 5);
    Dims a;
    Dims b;
    for (const std::int64_t size : y) {
      const std::int64_t repeated = draws.between(0, 4);
      a.push_back(repeated == 0 ? 1 : size);
      if (repeated != 1 || !b.empty()) {
        b.push_back(repeated == 1 ? 1 : size);
      }
    }
    if (draws.between(0, 1) == 1) {
      std::swap(a, b);
    }
    OperationCase given{.operation = draws.one_of(std::array{"Add", "Multiply"}),
                        .inputs = {{"a", random_array(draws, a)}, {"b", random_array(draws, b)}},
                        .outputs = {{"y", {y}}}};
    if ((a == y || b == y) && draws.between(0, 2) == 0) {
      given.in_place["y"] = b == y ? "b" : "a";
    }
    return given;
  });
}

TEST_CASE("A bad Add or Multiply is refused with its reason", "[device][elementwise]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text, bool without_y = true) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
    if (without_y) {
      check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    }
  };
  const Tensor<float> x = zeros({2, 3});
  refuses(Add<float>{x, zeros({2}), zeros({2, 3})},
          "Add: a has shape [2, 3] and b has [2], which do not broadcast");
  refuses(Multiply<float>{x, {}, zeros({2, 3})}, "Multiply: b is not set");
  refuses(Multiply<float>{x, zeros({3}), zeros({3})},
          "y has shape [3], but [2, 3] and [3] broadcast to [2, 3]", false);
  refuses(Add<float>{x, x.slice(0, 0, 1), x}, "overlaps b", false);

  const Tensor<float> huge = zeros({1}).buffer().view({std::int64_t{1} << 40, 1}, {0, 0}, 0);
  CHECK(huge.ready().get().has_value());
  check_error(Add<float>{huge, huge.permute({1, 0})}.output_shape(), ErrorCode::invalid_argument);
}

}  // namespace
}  // namespace cuactor::test::add_multiply_tests
