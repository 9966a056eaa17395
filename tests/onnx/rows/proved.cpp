#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "onnx/rows/row_checks.hpp"

namespace cuactor::test::rows::proved_tests {
namespace {

using Integers = std::vector<std::int64_t>;

class Proved {
 public:
  /// `build` gives the name of the output. The first row of x has a NaN, which must not spread.
  void operator()(const char* name, const std::function<std::string(RowModel&)>& build,
                  const Dims& shape = {3, 4, 6}) const {
    INFO(name);
    RowModel model;
    model.output(build(model), DType::f32);
    CHECK(verdict(device_.gpu, model, {shape}).value_or("proved") == "proved");
    std::vector<float> x = random_floats(shape).values<float>().value();
    x[0] = std::numeric_limits<float>::quiet_NaN();
    CHECK(rows_agree(device_.gpu, model, HostArray(shape, x)));
  }

 private:
  TestDevice device_;
};

TEST_CASE("Rows stay apart in operators that work along other axes", "[rows]") {
  const Proved proved;
  proved("the input itself", [](RowModel&) { return "x"; });
  proved("broadcasting", [](RowModel& m) {
    return m.apply("Mul", {m.apply("Add", {"x", m.weights({1, 4, 1})}), m.apply("Tanh", {"x"})});
  });
  for (const char* type : {"Softmax", "LayerNormalization", "LpNormalization"}) {
    proved(type, [&](RowModel& m) {
      const bool has_scale = std::string(type) == "LayerNormalization";
      return m.apply(type, has_scale ? ValueNames{"x", m.weights({6})} : ValueNames{"x"});
    });
  }
  proved("a reduction before the rows", [](RowModel& m) {
    return m.apply("ReduceSum", {m.transpose("x", {1, 0, 2}), m.integers({0})}, {{"keepdims", 0}});
  });
  proved("CumSum", [](RowModel& m) { return m.apply("CumSum", {"x", m.integer(1)}); });
  proved("TopK", [](RowModel& m) {
    m.node("TopK", {"x", m.integers({2})}, {"values", "places"});
    return m.apply("Add", {"values", m.as_f32("places")});
  });
  proved("Trilu", [](RowModel& m) { return m.apply("Trilu", {"x"}); });
  proved("DFT", [](RowModel& m) { return m.apply("DFT", {m.reshape("x", {0, -1, 2})}); });
  proved("Pad", [](RowModel& m) { return m.apply("Pad", {"x", m.integers({0, 1, 0, 0, 0, 2})}); });
  proved("Split and Concat", [](RowModel& m) {
    m.node("Split", {"x"}, {"a", "b"}, {{"axis", 2}, {"num_outputs", 2}});
    return m.concat({"b", "a"}, 1);
  });
  proved("a slice that takes all rows",
         [](RowModel& m) { return m.apply("Slice", {"x", m.integers({0, 1}), m.batch_and({3})}); });
  proved("OneHot", [](RowModel& m) {
    return m.apply("OneHot", {m.bits("x"), m.integer(2), m.weights({2})}, {{"axis", 1}});
  });
  proved("ReverseSequence", [](RowModel& m) {
    const std::string lengths = m.apply(
        "ReduceSum", {m.bits(m.apply("ReduceMean", {"x", m.integers({2})})), m.integers({1, 2})},
        {{"keepdims", 0}});
    return m.apply("ReverseSequence", {"x", lengths}, {{"batch_axis", 0}, {"time_axis", 1}});
  });
  proved("static quantization", [](RowModel& m) {
    const std::string scales = m.constant(HostArray({4}, std::vector{0.1F, 0.2F, 0.3F, 0.4F}));
    return m.apply("DequantizeLinear", {m.apply("QuantizeLinear", {"x", scales}), scales});
  });
}

TEST_CASE("Rows stay apart in layers", "[rows]") {
  const Proved proved;
  proved("x x^T within a row",
         [](RowModel& m) { return m.apply("MatMul", {"x", m.transpose("x", {0, 2, 1})}); });
  proved("Gemm with rows as columns", [](RowModel& m) {
    const std::string y =
        m.apply("Gemm", {m.weights({5, 24}), m.apply("Flatten", {"x"}), m.weights({5, 1})},
                {{"transB", 1}});
    return m.apply("Transpose", {y});
  });
  proved("Einsum", [](RowModel& m) {
    return m.apply("Einsum", {"x", "x"}, {{"equation", std::string("...ik,...jk->...ij")}});
  });
  proved("integer products", [](RowModel& m) {
    const std::string scale = m.real(0.02F);
    const std::string zero = m.constant(HostArray({}, std::vector<std::uint8_t>{128}));
    const auto quantized = [&](const std::string& x) {
      return m.apply("QuantizeLinear", {x, scale, zero});
    };
    const std::string y = m.apply(
        "QLinearMatMul",
        {quantized("x"), scale, zero, quantized(m.weights({6, 6})), scale, zero, scale, zero});
    return m.as_f32(m.apply("MatMulInteger", {y, quantized(m.weights({6, 2})), zero, zero}));
  });
  proved("a convolution, a batch norm and pools", [](RowModel& m) {
    const std::string each = m.apply("Abs", {m.weights({2})});
    std::string y = m.apply("Conv", {"x", m.weights({2, 4, 3})});
    y = m.apply("BatchNormalization", {y, each, each, each, each});
    return m.apply("GlobalAveragePool", {m.apply("MaxPool", {y}, {{"kernel_shape", Integers{2}}})});
  });
  proved("a cubic Resize, whose taps of zero must not touch the next row", [](RowModel& m) {
    return m.apply("Resize", {"x", "", m.constant(HostArray({3}, std::vector{1.0F, 2.0F, 0.5F}))},
                   {{"mode", std::string("cubic")}, {"antialias", 1}});
  });
  proved("Resize to sizes with the batch size in them", [](RowModel& m) {
    return m.apply("Resize", {"x", "", "", m.batch_and({4, 9})}, {{"mode", std::string("linear")}});
  });
  proved("a sampled grid", [](RowModel& m) {
    const std::string theta = m.apply("Expand", {m.weights({2, 3}), m.batch_and({2, 3})});
    return m.apply("GridSample", {m.reshape("x", {0, 1, 4, 6}),
                                  m.apply("AffineGrid", {theta, m.batch_and({1, 2, 2})})});
  });
  proved("Attention with a mask", [](RowModel& m) {
    const std::string q =
        m.apply("RotaryEmbedding",
                {m.reshape("x", {0, 1, 4, 6}), m.weights({2, 3}), m.weights({2, 3}),
                 m.bits(m.apply("ReduceMean", {"x", m.integers({2})}, {{"keepdims", 0}}))});
    return m.apply("Attention", {q, q, q, m.apply("MatMul", {q, m.weights({6, 4})})});
  });
  proved("an LSTM, sequence first, from a state of zeros", [](RowModel& m) {
    const std::string state =
        m.transpose(m.apply("ConstantOfShape", {m.batch_and({1, 2})}), {1, 0, 2});
    m.node("LSTM",
           {m.transpose("x", {1, 0, 2}), m.weights({1, 8, 6}), m.weights({1, 8, 2}), "", "", state,
            state},
           {"", "last"});
    return m.transpose("last", {1, 0, 2});
  });
}

TEST_CASE("Rows are followed into folded axes and out again", "[rows]") {
  const Proved proved;
  proved("windows", [](RowModel& m) {
    return m.reshape(m.apply("Softmax", {m.reshape("x", {-1, 2, 6})}, {{"axis", 1}}), {-1, 24});
  });
  proved("tokens, sequence first", [](RowModel& m) {
    const std::string tokens = m.reshape(m.transpose("x", {1, 0, 2}), {-1, 6});
    return m.transpose(m.reshape(m.apply("Gemm", {tokens, m.weights({6, 5})}), {4, -1, 5}),
                       {1, 0, 2});
  });
  proved("a bias for each head, repeated for the rows",
         [](RowModel& m) {
           const std::string bias = m.apply("Tile", {m.weights({4, 600}), m.batch_and({1})});
           return m.reshape(m.apply("Add", {m.reshape("x", {-1, 600}), bias}), {-1, 2400});
         },
         {3, 4, 600});
  proved("repeated rows", [](RowModel& m) {
    return m.transpose(m.reshape(m.apply("Tile", {"x", m.integers({2, 1, 1})}), {2, -1, 24}),
                       {1, 0, 2});
  });
}

TEST_CASE("A constant may grow with the batch if each row gets the same", "[rows]") {
  const Proved proved;
  // The second size is too large for specializing to know the constants.
  for (const std::int64_t size : {6, 600}) {
    CAPTURE(size);
    proved("a class token",
           [&](RowModel& m) {
             return m.concat(
                 {m.apply("Expand", {m.weights({1, 1, size}), m.batch_and({1, 1})}), "x"}, 1);
           },
           {3, 4, size});
    proved("row numbers that cancel",
           [&](RowModel& m) {
             const std::string numbers =
                 m.apply("Expand", {m.row_numbers({-1, 1, 1}), m.apply("Shape", {"x"})});
             return m.apply("Add", {"x", m.as_f32(m.apply("Sub", {numbers, numbers}))});
           },
           {3, 4, size});
    proved("a buffer that is cut to the batch",
           [&](RowModel& m) {
             return m.apply("Add", {"x", m.apply("Slice", {m.weights({1, 4, size}),
                                                           m.integers({0, 0}), m.batch_and({4})})});
           },
           {3, 4, size});
  }
  proved("a size other than the batch's", [](RowModel& m) {
    return m.apply(
        "Div", {"x", m.apply("CastLike",
                             {m.apply("Gather", {m.apply("Shape", {"x"}), m.integer(1)}), "x"})});
  });
}

TEST_CASE("Indices may be anything that stays within its row", "[rows]") {
  const Proved proved;
  proved("an embedding",
         [](RowModel& m) { return m.apply("Gather", {m.weights({2, 5}), m.bits("x")}); });
  proved("a token",
         [](RowModel& m) { return m.apply("Gather", {"x", m.integer(-1)}, {{"axis", 1}}); });
  proved("GatherElements",
         [](RowModel& m) { return m.apply("GatherElements", {"x", m.bits("x")}, {{"axis", 1}}); });
  proved("ScatterElements", [](RowModel& m) {
    return m.apply("ScatterElements", {"x", m.bits("x"), "x"},
                   {{"axis", 2}, {"reduction", std::string("add")}});
  });
  proved("GatherND with batch_dims", [](RowModel& m) {
    return m.apply("GatherND", {"x", m.bits(m.reshape("x", {0, -1, 2}))}, {{"batch_dims", 1}});
  });
  for (const std::int64_t size : {6, 600}) {
    CAPTURE(size);
    const auto columns = [&](RowModel& m) {
      return m.apply("Range", {m.integer(0), m.integer(size), m.integer(1)});
    };
    const auto coordinates = [&](RowModel& m) {
      const std::string shape = m.batch_and({size, 1});
      return m.concat({m.apply("Expand", {m.row_numbers({-1, 1, 1}), shape}),
                       m.apply("Expand", {m.reshape(columns(m), {-1, 1}), shape})},
                      2);
    };
    proved("a flattened gather",
           [&](RowModel& m) {
             const std::string starts = m.apply("Mul", {m.row_numbers({-1, 1}), m.integer(size)});
             return m.apply("Gather", {m.reshape("x", {-1}), m.apply("Add", {starts, columns(m)})});
           },
           {3, size});
    proved("GatherND", [&](RowModel& m) { return m.apply("GatherND", {"x", coordinates(m)}); },
           {3, size});
    proved("ScatterND",
           [&](RowModel& m) {
             return m.apply("ScatterND", {"x", coordinates(m), m.apply("Neg", {"x"})});
           },
           {3, size});
  }
}

TEST_CASE("A branch that all batch sizes take is followed", "[rows]") {
  Proved()("If", [](RowModel& m) {
    GraphWriter taken;
    taken.node("Neg", {"x"}, {"negated"});
    taken.output("negated");
    GraphWriter other;
    other.node("Softmax", {"x"}, {"mixed"}, {{"axis", 0}});
    other.output("mixed");
    return m.apply("If", {m.apply("Greater", {m.batch_size(), m.integer(0)})}, {},
                   {.graphs = {{"then_branch", &taken}, {"else_branch", &other}}});
  });
}

TEST_CASE("One row, no row and empty rows are proved like any others", "[rows]") {
  const TestDevice device;
  RowModel model;
  model.output(model.apply("Relu", {model.reshape("x", {0, 0})}), DType::f32);
  for (const Dims& shape : {Dims{1, 4}, Dims{0, 4}, Dims{3, 0}}) {
    CHECK(verdict(device.gpu, model, {shape}).value_or("proved") == "proved");
  }
}

}  // namespace
}  // namespace cuactor::test::rows::proved_tests
