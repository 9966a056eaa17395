#pragma once

// Models for the tests of the runner.

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "onnx/model_checks.hpp"
#include "support/probes.hpp"

namespace cuactor::test {

using Integers = std::vector<std::int64_t>;

inline HostArray integer_list(const Integers& values) {
  return {{std::ssize(values)}, values};
}

inline Integers counting_to(std::int64_t end) {
  Integers values(static_cast<std::size_t>(end));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

inline constexpr std::int64_t table_size = 2000;

/// Gives twice its `ids`, by way of a weight and a constant that is computed from that.
inline ModelWriter table_model() {
  ModelWriter writer;
  writer.input("ids", DType::i64, {"n"});
  writer.initializer("table", integer_list(counting_to(table_size)));
  const std::string twice = writer.apply("Add", {"table", "table"});
  writer.output(writer.apply("Gather", {twice, "ids"}, {}, {.name = "lookup"}), DType::i64);
  return writer;
}

/// Runs a `table_model` on that many ids.
inline void check_table_run(const Model& model, std::size_t count) {
  const ModelOutputs outputs = model.run({{"ids", integer_list(Integers(count, 7))}}).get().value();
  CHECK(outputs[0].to_integers() == Integers(count, 14));
}

/// Adds its input `x` to itself so many times, with a node for each.
inline ModelWriter chain_model(int length) {
  ModelWriter writer;
  writer.input("x", DType::i64, {"n"});
  std::string sum = "x";
  for (int node = 0; node < length; ++node) {
    sum = writer.apply("Add", {sum, "x"});
  }
  writer.output(sum, DType::i64);
  return writer;
}

/// One node "mine" of the domain com.example, on the f32 input `x`.
inline ModelWriter custom_model(const std::string& type, const Attributes& attributes = {}) {
  ModelWriter writer;
  writer.import_opset("com.example", 1);
  writer.input("x", DType::f32, {"n"});
  writer.output(writer.apply(type, {"x"}, attributes, {.name = "mine", .domain = "com.example"}),
                DType::f32);
  return writer;
}

}  // namespace cuactor::test
