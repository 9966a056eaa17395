#pragma once

// What the tests of a model's batching share.

#include <chrono>
#include <cstdint>
#include <vector>

#include "onnx/small_models.hpp"

namespace cuactor::test {

using ModelAnswer = Future<ModelOutputs>;

/// With this `max_delay`, only full batches go.
inline constexpr std::chrono::hours until_full{1};

inline const Result<ModelOutputs>& answered(const ModelAnswer& answer) {
  REQUIRE(answer.wait_for(patience));
  return answer.get();
}

/// Sends a `table_model` one run for each id.
inline std::vector<ModelAnswer> look_up_each(const Model& model, const Integers& ids) {
  std::vector<ModelAnswer> answers;
  answers.reserve(ids.size());
  for (const std::int64_t id : ids) {
    answers.push_back(model.run({{"ids", integer_list({id})}}));
  }
  return answers;
}

/// Those that were past the table must have failed, and no others.
inline void check_looked_up(const std::vector<ModelAnswer>& answers, const Integers& ids) {
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (ids[index] < table_size) {
      CHECK(answered(answers[index]).value()[0].to_integers() == Integers{2 * ids[index]});
    } else {
      check_error(answered(answers[index]), ErrorCode::invalid_argument,
                  "node lookup (Gather): index " + std::to_string(ids[index]));
    }
  }
}

/// From x: f32 [batch, length, 2] and mask: f32 [batch, length], it gives 2x, and the mean over the
/// positions that the mask lets through. The outputs' axes have no names.
inline ModelWriter masked_mean_model() {
  ModelWriter writer;
  writer.input("x", DType::f32, {"batch", "length", 2});
  writer.input("mask", DType::f32, {"batch", "length"});
  const std::string mask = writer.apply("Unsqueeze", {"mask", writer.integers({2})});
  const auto sum = [&](const std::string& value) {
    return writer.apply("ReduceSum", {value, writer.integers({1})}, {{"keepdims", 0}});
  };
  writer.node("Add", {"x", "x"}, {"twice"});
  writer.node("Div", {sum(writer.apply("Mul", {"x", mask})), sum(mask)}, {"mean"});
  writer.output("twice", DType::f32);
  writer.output("mean", DType::f32);
  return writer;
}

inline std::vector<ModelInput> masked_inputs(std::int64_t rows, std::int64_t length,
                                             std::uint32_t seed = 1) {
  const std::vector<float> ones(static_cast<std::size_t>(rows * length), 1);
  return {{"x", random_floats({rows, length, 2}, seed)}, {"mask", HostArray({rows, length}, ones)}};
}

/// Whether they are equal within rounding. Any thread may ask.
inline bool outputs_agree(const Result<ModelOutputs>& actual,
                          const Result<ModelOutputs>& expected) {
  bool agree = actual && expected && actual->names() == expected->names();
  for (std::size_t index = 0; agree && index < expected->size(); ++index) {
    agree = (*actual)[index].shape() == (*expected)[index].shape() &&
            relative_error((*actual)[index].to_reals(), (*expected)[index].to_reals()) < 1e-4;
  }
  return agree;
}

/// Sends all runs before it waits, and compares each with the same run of `singly`.
inline void check_against_single_runs(const Model& model, const Model& singly,
                                      const std::vector<std::vector<ModelInput>>& runs) {
  std::vector<ModelAnswer> answers;
  answers.reserve(runs.size());
  for (const std::vector<ModelInput>& inputs : runs) {
    answers.push_back(model.run(inputs));
  }
  for (std::size_t index = 0; index < runs.size(); ++index) {
    CAPTURE(index);
    CHECK(outputs_agree(answered(answers[index]), singly.run(runs[index]).get()));
  }
}

inline Model loaded_without_batches(const Device& gpu, const ModelWriter& writer) {
  return loaded(gpu, writer, {.batching = {.max_batch = 1}});
}

}  // namespace cuactor::test
