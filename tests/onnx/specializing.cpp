#include <cstdint>
#include <string>
#include <vector>

#include "onnx/model_checks.hpp"

namespace cuactor::test::specializing_tests {
namespace {

using Names = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;

TEST_CASE("What follows from shapes and weights alone is not part of a run",
          "[device][specialize]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"n"});
  writer.initializer("large", HostArray({2000, 1}, Integers(2000, 3)));
  const std::string size = writer.apply("Identity", {writer.apply("Size", {"x"})});
  const std::string small = writer.apply("Mul", {size, size});
  writer.node("Add", {"x", writer.apply("Mul", {"large", small})}, {"y"});
  writer.output("y", DType::i64);
  writer.output(small, DType::i64);
  const Model model = loaded(device.gpu, writer);

  CHECK(working_steps(model, {{"x", {2}}}) == Names{"Add"});
  for (const std::int64_t n : {2, 5, 2}) {
    const auto count = static_cast<std::size_t>(n);
    const ModelOutputs outputs =
        model.run({{"x", HostArray({n}, Integers(count, 1))}}).get().value();
    CHECK(outputs["y"].shape() == Dims{2000, n});
    CHECK(outputs["y"].to_integers() == Integers(2000 * count, 1 + (3 * n * n)));
    CHECK(outputs[1].to_integers() == Integers{n * n});
  }
}

TEST_CASE("A shape that depends on data is downloaded, and the run goes on",
          "[device][specialize]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {1});
  const std::string twice = writer.apply("Add", {"x", "x"});
  writer.node("Mul", {writer.apply("Expand", {"x", twice}), twice}, {"y"});
  writer.output("y", DType::i64);
  const Model model = loaded(device.gpu, writer);
  for (const std::int64_t n : {3, 0, 1}) {
    const ModelOutputs outputs = model.run({{"x", HostArray({1}, Integers{n})}}).get().value();
    CHECK(outputs[0].to_integers() == Integers(static_cast<std::size_t>(2 * n), 2 * n * n));
  }
}

TEST_CASE("A node that refuses its inputs is named", "[specialize]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"n"});
  writer.initializer("w", random_floats({3}));
  writer.node("Add", {"x", "w"}, {"y"}, {}, {.name = "the sum"});
  writer.output("y", DType::f32);
  check_error(loaded(device.gpu, writer).run({{"x", random_floats({4})}}).get(),
              ErrorCode::invalid_argument,
              "node the sum (Add): Add: a has shape [4] and b has [3]");
}

TEST_CASE("All that a model lacks is named at once", "[specialize]") {
  const TestDevice device;
  ModelWriter writer;
  writer.import_opset("com.example", 1);
  writer.input("x", DType::f32);
  const std::string first = writer.apply("Frobnicate", {"x"}, {}, {.domain = "com.example"});
  const std::string second = writer.apply("Add", {first, "x"}, {{"saturate", 1}});
  writer.output(writer.apply("TfIdfVectorizer", {second}), DType::f32);
  const Result<Model> model = Model::load(device.gpu, writer.bytes()).get();
  for (const char* reason : {"com.example.Frobnicate", "attribute saturate", "TfIdfVectorizer"}) {
    check_error(model, ErrorCode::unsupported, reason);
  }
}

}  // namespace
}  // namespace cuactor::test::specializing_tests
