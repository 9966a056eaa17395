#include <cstdint>
#include <string>
#include <vector>

#include "onnx/operators/moved_elements.hpp"

namespace cuactor::test::shapes_tests {
namespace {

using namespace moved_elements;

TEST_CASE("Older opsets have axes, bounds and amounts in attributes", "[device][shapes]") {
  const TestDevice device;
  const auto old = [](const char* type, const Dims& shape, const Attributes& attributes) {
    return moving(type, {counting(shape)}, {}, attributes, 9);
  };
  check_gives(device.gpu, old("Squeeze", {1, 2, 1}, {{"axes", Integers{2}}}), {1, 2}, {0, 1});
  check_gives(device.gpu, old("Squeeze", {1, 2, 1}, {}), {2}, {0, 1});
  check_gives(device.gpu, old("Unsqueeze", {2}, {{"axes", Integers{2, 0}}}), {1, 2, 1}, {0, 1});
  check_gives(device.gpu, old("Slice", {2, 2}, {{"starts", Integers{1}}, {"ends", Integers{9}}}),
              {1, 2}, {2, 3});
  check_gives(device.gpu, old("Pad", {2}, {{"pads", Integers{1, 2}}, {"value", 7.0}}), {5},
              {7, 0, 1, 7, 7});
  OneNode split = old("Split", {5}, {{"split", Integers{3, 2}}});
  split.outputs = {DType::i64, DType::i64};
  check_gives(device.gpu, split, {3}, {0, 1, 2});
}

TEST_CASE("Slice clamps any bounds, and takes any step but 0", "[device][shapes]") {
  const TestDevice device;
  const auto slice = [](std::int64_t size, std::int64_t start, std::int64_t end,
                        std::int64_t step) {
    return moving("Slice", {counting({size})},
                  {list({start}), list({end}), list({0}), list({step})});
  };
  check_gives(device.gpu, slice(5, INT64_MIN, INT64_MAX, 2), {3}, {0, 2, 4});
  check_gives(device.gpu, slice(5, INT64_MAX, INT64_MIN, -3), {2}, {4, 1});
  check_gives(device.gpu, slice(5, 1, INT64_MAX, INT64_MAX), {1}, {1});
  check_gives(device.gpu, slice(5, -2, INT64_MIN, INT64_MIN), {1}, {3});
  check_gives(device.gpu, slice(5, -9, -9, -1), {1}, {0});
  check_gives(device.gpu, slice(5, 3, 1, 1), {0}, {});
  check_gives(device.gpu, slice(5, 1, 3, -1), {0}, {});
  check_gives(device.gpu, slice(0, -1, INT64_MIN, -1), {0}, {});
  check_rejects(device.gpu, slice(5, 0, 5, 0), "a step is 0");
}

TEST_CASE("Reshape finds the size of a -1 beside an empty axis that it copies", "[shapes]") {
  const TestDevice device;
  check_gives(device.gpu, moving("Reshape", {counting({0, 2, 3})}, {list({0, -1})}), {0, 6}, {});
  check_gives(device.gpu, moving("Reshape", {counting({2, 0, 3})}, {list({0, -1})}), {2, 0}, {});
}

TEST_CASE("Squeeze with an empty list of axes drops none", "[shapes]") {
  const TestDevice device;
  check_gives(device.gpu, moving("Squeeze", {counting({1, 2})}, {list({})}), {1, 2}, {0, 1});
}

TEST_CASE("Axes of size one come and go without a copy, whatever the strides", "[device][shapes]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64);
  std::string y = writer.apply("Transpose", {"x"}, {{"perm", Integers{0, 3, 1, 2}}});
  y = writer.apply("Unsqueeze", {y, writer.integers({2, -1})});
  y = writer.apply("Squeeze", {y, writer.integers({0, 2})});
  y = writer.apply("Reshape", {y, writer.integers({1, 0, 1, -1})});
  writer.output(y, DType::i64);
  const Model model = loaded(device.gpu, writer);

  CHECK(working_steps(model, {{"x", {1, 2, 2, 2}}}).empty());
  CHECK(model.run({{"x", counting({1, 2, 2, 2})}}).get().value()[0].to_integers() ==
        Integers{0, 2, 4, 6, 1, 3, 5, 7});
}

TEST_CASE("A shape operator sends no request where a view will do", "[shapes]") {
  const TestDevice device;
  const HostArray x = counting({1, 4});
  CHECK(moving("Tile", {x}, {list({3, 1})}).requests(device.gpu).empty());
  CHECK_FALSE(moving("Tile", {x}, {list({1, 3})}).requests(device.gpu).empty());
  CHECK(moving("Pad", {x}, {list({0, 0, 0, 0})}).requests(device.gpu).empty());
  CHECK(moving("Slice", {x}, {list({1}), list({4}), list({1}), list({2})})
            .requests(device.gpu)
            .empty());
  CHECK(moving("Concat", {counting({1, 0}), x}, {}, {{"axis", 1}}).requests(device.gpu).empty());
  CHECK(moving("ConstantOfShape", {}, {list({300, 300})}).requests(device.gpu).empty());
  check_gives(device.gpu, moving("Tile", {counting({1, 2})}, {list({2, 1})}), {2, 2}, {0, 1, 0, 1});
}

TEST_CASE("Pad and Trilu take a number that is data without a download", "[device][shapes]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64);
  writer.input("n", DType::i64, {});
  const std::string padded = writer.apply("Pad", {"x", writer.integers({0, -1, 0, 2}), "n"});
  writer.output(writer.apply("Trilu", {padded, "n"}), DType::i64);
  const Model model = loaded(device.gpu, writer);

  CHECK(working_steps(model, {{"x", {3, 2}}, {"n", {}}}) ==
        std::vector<std::string>{"Pad", "Trilu"});
  CHECK(model.run({{"x", counting({3, 2})}, {"n", number(-1)}}).get().value()[0].to_integers() ==
        Integers{1, -1, -1, 3, -1, -1, 0, -1, -1});
}

TEST_CASE("Known numbers keep all their bits", "[device][shapes]") {
  const TestDevice device;
  const std::int64_t large = INT64_MAX - 2;
  check_gives(device.gpu, moving("Pad", {counting({1})}, {list({0, 1}), number(large)}), {2},
              {0, large});
  check_gives(device.gpu, moving("Range", {}, {number(large), number(INT64_MAX), number(1)}), {2},
              {large, large + 1});
  check_gives(device.gpu,
              moving("ConstantOfShape", {}, {list({})}, {{"value", as_stored(list({large}))}}), {},
              {large});
  check_gives(device.gpu, moving("Trilu", {counting({1, 2})}, {number(INT64_MIN)}), {1, 2}, {0, 1});
}

TEST_CASE("Unpack undoes Pack, also for groups of 63 bits", "[device][shapes]") {
  const TestDevice device;
  const Attributes ternary{{"radix", 3}, {"group_size", 39}, {"axis", 0}};
  const Attributes widest{{"radix", 234}, {"group_size", 8}, {"axis", 0}};
  for (const Attributes& attributes : {ternary, widest}) {
    const std::int64_t radix = attributes.integer("radix");
    Integers codes(86);
    for (std::size_t index = 0; index < codes.size(); ++index) {
      codes[index] = radix - 1 - static_cast<std::int64_t>(index % 3);
    }
    ModelWriter writer(29);
    writer.input("x", DType::u8);
    const std::string words = writer.apply("Pack", {"x"}, attributes);
    writer.output(writer.apply("Unpack", {words, writer.constant(number(43))}, attributes),
                  DType::u8);
    const HostArray x({43, 1, 2}, std::vector<std::uint8_t>(codes.begin(), codes.end()));
    CHECK(loaded(device.gpu, writer).run({{"x", x}}).get().value()[0].to_integers() == codes);
  }
}

TEST_CASE("Unpack rejects a count or a group that does not fit", "[shapes]") {
  const TestDevice device;
  const auto unpack = [](std::int64_t count, const Attributes& attributes) {
    return moving("Unpack", {math_node::array_of<std::uint8_t>({1}, {7})}, {number(count)},
                  attributes, 29);
  };
  check_rejects(device.gpu, unpack(3, {{"bits", 3}}), "3 codes take 2 words");
  check_rejects(device.gpu, unpack(INT64_MAX, {{"bits", 3}}), "too large");
  check_rejects(device.gpu, unpack(1, {{"bits", 64}}), "from 1 to 8");
  check_rejects(device.gpu, unpack(1, {{"radix", 2}, {"group_size", INT64_MAX}}),
                "does not fit i64");
}

TEST_CASE("A shape operator rejects what does not fit its input", "[shapes]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const HostArray x = counting({2, 3});
  const HostArray image = counting({1, 4, 2, 2});
  check_rejects(gpu, moving("Reshape", {x}, {list({4, -1})}), "does not hold the 6 elements");
  check_rejects(gpu, moving("Reshape", {x}, {list({2, 3, 0})}), "copies the size of axis 2");
  check_rejects(gpu, moving("Flatten", {x}, {}, {{"axis", 3}}), "axis 3 is not one of 2");
  check_rejects(gpu, moving("Squeeze", {x}, {list({1})}), "must have size 1");
  check_rejects(gpu, moving("Unsqueeze", {x}, {list({0, -4})}), "axis 0 is listed twice");
  check_rejects(gpu, moving("Transpose", {x}, {}, {{"perm", Integers{0, 0}}}), "each axis");
  check_rejects(gpu, moving("Slice", {x}, {list({0, 0}), list({1})}), "2 starts, 1 ends");
  check_rejects(gpu, moving("Split", {x}, {list({1})}), "add up to 2");
  check_rejects(gpu,
                {.type = "Split",
                 .opset = 13,
                 .inputs = {list({1, 2, 3})},
                 .outputs = {DType::i64, DType::i64}},
                "into 2 equal parts");
  check_rejects(gpu, moving("Split", {x}, {}, {{"num_outputs", 2}}), "it has 1 outputs");
  check_rejects(gpu, moving("Concat", {x, counting({0, 2})}, {}, {{"axis", 0}}), "[0, 2]");
  check_rejects(gpu, moving("Tile", {x}, {list({2})}), "repeats");
  check_rejects(gpu, moving("Pad", {x}, {list({1, 1})}), "two for each of 2 axes");
  check_rejects(gpu, moving("CenterCropPad", {x}, {list({1, INT64_MIN})}), "negative size");
  check_rejects(gpu, moving("ConstantOfShape", {}, {list({-1})}), "negative size");
  check_rejects(gpu, moving("Range", {}, {number(0), number(3), number(0)}), "step is 0");
  check_rejects(gpu, moving("DepthToSpace", {image}, {}, {{"blocksize", 0}}), "at least 1");
  check_rejects(gpu, moving("DepthToSpace", {image}, {}, {{"blocksize", INT64_MAX}}), "too large");
  check_rejects(gpu, moving("SpaceToDepth", {image}, {}, {{"blocksize", 3}}), "multiples of 3");
}

TEST_CASE("A mode or dtype that shape operators lack is refused at load", "[shapes]") {
  const TestDevice device;
  const auto check_declines = [&](const OneNode& node, const char* reason) {
    check_error(node.load(device.gpu), ErrorCode::unsupported, reason);
  };
  const HostArray x = counting({2, 3});
  check_declines(moving("Pad", {x}, {list({1, 1, 1, 1})}, {{"mode", "mirror"}}), "mode is mirror");
  check_declines(moving("DepthToSpace", {x}, {}, {{"blocksize", 1}, {"mode", "RDC"}}),
                 "mode is RDC");
  check_declines(moving("EyeLike", {x}, {}, {{"dtype", 5}}), "INT16");
}

}  // namespace
}  // namespace cuactor::test::shapes_tests
