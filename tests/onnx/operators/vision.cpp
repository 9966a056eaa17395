#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/models/lowering/operator_call.hpp>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::vision_operator_tests {
namespace {

using namespace math_node;

const HostArray one_to_five = array_of({1, 1, 5}, {1, 2, 3, 4, 5});

TEST_CASE("A run of convolutions and pools stays channels-last", "[device][vision]") {
  const TestDevice device;
  ModelWriter writer;
  writer.import_opset("test", 1);
  // With one channel, x is in both layouts at once.
  writer.input("x", DType::f32, {1, 1, 6, 6});
  const std::string first =
      writer.apply("Conv", {"x", writer.constant(array_of({2, 1, 1, 1}, {1, 2}))});
  const std::string pooled = writer.apply(
      "MaxPool", {first}, {{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}});
  const std::string seen = writer.apply("Look", {pooled}, {}, {.domain = "test"});
  writer.node("Conv", {seen, writer.constant(array_of({1, 2, 2, 2}, {1, 1, 1, 1, 0, 0, 0, 3}))},
              {"y"});
  writer.output("y", DType::f32);
  const auto was_channels_last = std::make_shared<bool>(false);
  const auto look = [was_channels_last](OperatorCall& call) {
    *was_channels_last = call.input(0).is_contiguous(Format::channels_last);
    call.set_output(0, call.input(0).slice(2, 0, 2));
  };
  const Model model = loaded(device.gpu, writer, {.operators = {{"test", "Look", look}}});
  const ModelOutputs outputs =
      model.run({{"x", array_of({1, 1, 6, 6}, Reals(36, 1))}}).get().value();
  CHECK(outputs[0].to_reals() == Reals{10, 10});
  CHECK(*was_channels_last);
}

TEST_CASE("auto_pad puts an odd element at the end that it names", "[device][vision]") {
  const TestDevice device;
  const auto convolved = [&](const char* type, const Attributes& attributes) {
    return OneNode{type, 9, {one_to_five}, {array_of({1, 1, 2}, {1, 10})}, attributes}
        .result(device.gpu)
        .to_reals();
  };
  CHECK(convolved("Conv", {{"auto_pad", "SAME_UPPER"}}) == Reals{21, 32, 43, 54, 5});
  CHECK(convolved("Conv", {{"auto_pad", "SAME_LOWER"}}) == Reals{10, 21, 32, 43, 54});
  CHECK(convolved("Conv", {{"auto_pad", "SAME_LOWER"}, {"strides", Integers{5}}}) == Reals{21});
  CHECK(convolved("ConvTranspose", {{"auto_pad", "SAME_UPPER"}}) == Reals{1, 12, 23, 34, 45});
  CHECK(convolved("ConvTranspose", {{"auto_pad", "SAME_LOWER"}}) == Reals{12, 23, 34, 45, 50});
  CHECK(convolved("ConvTranspose", {{"output_shape", Integers{7}}}) ==
        Reals{1, 12, 23, 34, 45, 50, 0});
}

TEST_CASE("Taps that ceil_mode lets reach past the padding add nothing", "[device][vision]") {
  const TestDevice device;
  OneNode node{"AveragePool", 19, {one_to_five}};
  const Attributes window{
      {"kernel_shape", Integers{2}}, {"strides", Integers{2}}, {"ceil_mode", 1}};
  node.attributes = window;
  node.attributes.set("count_include_pad", 1);
  CHECK(node.result(device.gpu).to_reals() == Reals{1.5, 3.5, 5});

  // The squares do not fit f16.
  const OneNode norm{"LpPool", 18,     {array_of<Half>({1, 1, 3}, {300, -400, 700})},
                     {},       window, {DType::f16}};
  CHECK(norm.result(device.gpu).to_reals() == Reals{500, 700});
}

TEST_CASE("Resize follows each opset, and the scale that was meant", "[device][vision]") {
  const TestDevice device;
  const auto resized = [&](const OneNode& node) { return node.result(device.gpu).to_reals(); };
  const HostArray x = array_of({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  const HostArray none = array_of({0}, {});
  CHECK(resized(
            {"Upsample", 9, {array_of({2}, {1, 3})}, {array_of({1}, {2})}, {{"mode", "linear"}}}) ==
        Reals{1, 2, 3, 3});
  CHECK(resized({"Resize", 10, {x}, {array_of({2}, {1.5, 0.6})}}) == Reals{1, 3, 1, 3, 5, 7});
  CHECK(resized({"Resize", 11, {x}, {none, none, array_of<std::int64_t>({2}, {1, 2})}}) ==
        Reals{1, 3});

  const Attributes as_in_pytorch{{"coordinate_transformation_mode", "asymmetric"},
                                 {"nearest_mode", "floor"}};
  const HostArray ten = array_of({10}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK(resized({"Resize", 13, {ten}, {none, array_of({1}, {1.0 / 3})}, as_in_pytorch}) ==
        Reals{0, 3, 6});
  CHECK(resized({"Resize", 13, {ten}, {none, array_of({1}, {0.7})}, as_in_pytorch}).size() == 7);
}

TEST_CASE("NonMaxSuppression has ONNX's defaults", "[device][vision]") {
  const TestDevice device;
  OneNode node{.type = "NonMaxSuppression",
               .inputs = {array_of({1, 3, 4}, {0, 0, 9, 9, 8, 8, 20, 20, 30, 30, 31, 31}),
                          array_of({1, 1, 3}, {3, 2, -1})},
               .outputs = {DType::i64}};
  CHECK(node.result(device.gpu).shape() == Dims{0, 3});
  node.constants = {array_of<std::int64_t>({}, {9})};
  CHECK(node.result(device.gpu).to_integers() == Integers{0, 0, 0, 0, 0, 2});
}

TEST_CASE("Col2Im adds dilated blocks, and MaxUnpool checks its indices", "[device][vision]") {
  const TestDevice device;
  const OneNode blocks{"Col2Im",
                       18,
                       {array_of({1, 2, 3}, {1, 2, 3, 10, 20, 30})},
                       {HostArray({1}, Integers{4}), HostArray({1}, Integers{2})},
                       {{"dilations", Integers{2}}, {"pads", Integers{1, 0}}}};
  CHECK(blocks.result(device.gpu).to_reals() == Reals{2, 13, 20, 30});
  const OneNode unpool{"MaxUnpool",
                       9,
                       {array_of({1, 1, 1}, {5}), HostArray({1, 1, 1}, Integers{2})},
                       {},
                       {{"kernel_shape", Integers{2}}}};
  check_error(unpool.run(device.gpu), ErrorCode::invalid_argument, "index 2");
}

TEST_CASE("Vision operators refuse unknown modes and bad figures", "[vision]") {
  const TestDevice device;
  const auto load = [&](const char* type, const Attributes& attributes) {
    return OneNode{type, 20, {one_to_five}, {}, attributes}.load(device.gpu);
  };
  check_error(load("Conv", {{"auto_pad", "SAME"}}), ErrorCode::unsupported, "auto_pad is SAME");
  check_error(load("Resize", {{"mode", "area"}}), ErrorCode::unsupported, "mode is area");
  check_error(load("GridSample", {{"padding_mode", "wrap"}}), ErrorCode::unsupported, "wrap");
  check_error(load("MaxPool", {{"kernel_shape", Integers(4, 1)}}), ErrorCode::unsupported,
              "4 spatial axes");
  check_error(load("MaxPool", {{"kernel_shape", Integers{INT64_MAX}}}), ErrorCode::unsupported,
              "at most 1073741824");
  check_error(load("MaxPool", {{"kernel_shape", Integers{2}}, {"strides", Integers{0}}}),
              ErrorCode::invalid_argument, "strides holds 0");
  check_error(load("MaxPool", {{"kernel_shape", Integers{2}}, {"pads", Integers{1}}}),
              ErrorCode::invalid_argument, "pads has 1 figures, but must have 2");
}

TEST_CASE("A pool's time does not grow with its padding", "[device][vision]") {
  const TestDevice device;
  const std::int64_t huge = 1 << 30;
  const OneNode node{"MaxPool",
                     20,
                     {array_of({1, 1, 1, 2}, {3, 4})},
                     {},
                     {{"kernel_shape", Integers{huge, huge}},
                      {"strides", Integers{huge, huge}},
                      {"pads", Integers{huge - 1, huge - 2, 0, 0}}}};
  CHECK(node.result(device.gpu).to_reals() == Reals{4});
}

}  // namespace
}  // namespace cuactor::test::vision_operator_tests
