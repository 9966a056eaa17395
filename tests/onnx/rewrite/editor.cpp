#include <string>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

#include "onnx/rewrite/rewrite_checks.hpp"

namespace cuactor::test::editor_tests {
namespace {

using namespace detail::ir;

/// y = (x + x) * x
struct Edited {
  Edited() {
    builder.segment().inputs = {{0, x}};
    Editor adder(builder, context);
    sum = adder.add("Add", {x, x});
    y = adder.add("Mul", {sum, x});
    builder.segment().steps[0].node.names = {"sum"};
    builder.segment().steps[1].node.names = {"product"};
    builder.segment().steps[1].position = 1;
    builder.segment().outputs = {{1, y}};
    schedule(builder.segment());
  }

  RewriteContext context;
  TestDevice device;
  Stream stream = device.gpu.dedicated_stream();
  SegmentBuilder builder{stream};
  ValueId x = builder.add_value({.shape = {3}});
  ValueId sum = no_value;
  ValueId y = no_value;
};

TEST_CASE_METHOD(Edited, "An editor finds producers and users", "[rewrite]") {
  Editor editor(builder, context);
  CHECK(editor.producer(x) == nullptr);
  CHECK(editor.producer(sum, "Mul") == nullptr);
  CHECK(editor.only_user(sum, "Mul") == editor.producer(y));
  CHECK(editor.users(x).size() == 2);
  CHECK(editor.use_count(x) == 3);
  CHECK_FALSE(editor.has_one_user(y));
  const ValueId two = editor.constant(HostArray({}, std::vector{2.0F}));
  CHECK(editor.scalar(editor.add("Mul", {two, two})) == 4);
}

TEST_CASE_METHOD(Edited, "A replacement gets the names of the nodes that it ends", "[rewrite]") {
  Editor editor(builder, context);
  editor.replace(y, editor.add("Mul", {x, x}));
  schedule(builder.segment());
  REQUIRE(builder.segment().order.size() == 1);
  CHECK(editor.only_user(x)->names == std::vector<std::string>{"sum", "product"});
}

TEST_CASE_METHOD(Edited, "A replacement that is refused changes nothing", "[rewrite]") {
  Editor editor(builder, context);
  CHECK_THROWS_AS(editor.add("Add", {x, editor.constant(random_floats({2}))}), Exception);
  const ValueId wider = editor.add("Add", {x, editor.constant(random_floats({2, 1}))});
  CHECK_THROWS_AS(editor.replace(y, wider), Exception);
  schedule(builder.segment());
  CHECK(builder.segment().order == std::vector<std::size_t>{0, 1});
  CHECK(editor.use_count(x) == 3);
}

}  // namespace
}  // namespace cuactor::test::editor_tests
