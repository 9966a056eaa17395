#include <algorithm>
#include <cmath>
#include <numeric>

#include <cuactor/messages/ops/vision/non_max_suppression.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::nms_tests {
namespace {

using Rows = std::vector<std::int64_t>;

Future<void> send(const Sender& sender, const Call& call) {
  NonMaxSuppression<Any> request{.boxes = call.tensor("boxes"),
                                 .scores = call.tensor("scores"),
                                 .selected = call.tensor<std::int64_t>("selected"),
                                 .count = call.tensor<std::int64_t>("count"),
                                 .max_per_class = call.integer("max_per_class", INT64_MAX),
                                 .iou_threshold = call.number("iou_threshold"),
                                 .format = static_cast<BoxFormat>(call.integer("format"))};
  if (call.given.parameters.contains("score_threshold")) {
    request.score_threshold = call.number("score_threshold");
  }
  return sender.send(request);
}

const Family family{"nms", send};

/// Squares of side 8, by their centres. Their scores are whole, and above `least` they pass.
OperationCase squares(Draws& draws, const Dims& scores, std::int64_t field, double least,
                      std::int64_t capacity) {
  Array boxes = random_integers(draws, {scores[0], scores[2], 4}, 0, field);
  for (std::size_t index = 0; index < boxes.values.size(); index += 4) {
    boxes.values[index + 2] = boxes.values[index + 3] = 8;
  }
  return {"NonMaxSuppression",
          {{"format", {1}}, {"iou_threshold", {0.25}}, {"score_threshold", {least}}},
          {{"boxes", boxes}, {"scores", random_integers(draws, scores, 1, 200)}},
          {{"selected", {.shape = {capacity, 3}, .dtype = DType::i64}},
           {"count", {.dtype = DType::i64}}}};
}

/// The plain greedy algorithm, for a case from `squares`.
std::vector<double> greedy_rows(const OperationCase& given) {
  const Array& scores = given.inputs.at("scores");
  std::vector<double> rows;
  for (const Dims& list : all_coordinates({scores.shape[0], scores.shape[1]})) {
    const double* score = &scores.values[row_major_index({list[0], list[1], 0}, scores.shape)];
    const double* boxes = given.inputs.at("boxes").values.data() + (list[0] * scores.shape[2] * 4);
    std::vector<std::int64_t> left(static_cast<std::size_t>(scores.shape[2]));
    std::iota(left.begin(), left.end(), 0);
    const double least = given.parameters.at("score_threshold")[0];
    std::erase_if(left, [&](std::int64_t box) { return score[box] <= least; });
    while (!left.empty()) {
      const std::int64_t best =
          *std::ranges::max_element(left, {}, [&](std::int64_t box) { return score[box]; });
      for (const std::int64_t number : {list[0], list[1], best}) {
        rows.push_back(static_cast<double>(number));
      }
      std::erase_if(left, [&](std::int64_t box) {
        const auto side = [&](int axis) {
          return std::max(8 - std::abs(boxes[(4 * box) + axis] - boxes[(4 * best) + axis]), 0.0);
        };
        const double shared = side(0) * side(1);
        return shared / (128 - shared) > 0.25;
      });
    }
  }
  return rows;
}

TEST_CASE("NonMaxSuppression matches torchvision and ONNX's reference", "[device][nms]") {
  check_fixtures(family);
}

TEST_CASE("NonMaxSuppression matches the mock on random cases", "[device][nms]") {
  check_random_cases(
      family,
      [](Draws& draws) {
        const Dims scores{draws.one_of(std::array{0, 1, 1, 1, 2, 3}), draws.between(0, 4),
                          draws.one_of(std::array{0, 1, 2, 7, 31, 32, 33, 64, 100})};
        OperationCase given = squares(draws, scores, 0, 0, draws.between(0, 150));
        given.inputs["boxes"] = random_integers(draws, {scores[0], scores[2], 4}, 0, 20);
        given.parameters = {
            {"format", {static_cast<double>(draws.between(0, 1))}},
            {"iou_threshold", {static_cast<double>(draws.between(0, 8)) / 8}},
            {"max_per_class", {draws.one_of(std::array{0.0, 1.0, 5.0, 40.0, 1e9})}}};
        if (draws.between(0, 1) == 0) {
          given.parameters["score_threshold"] = {static_cast<double>(draws.between(0, 200))};
        }
        return given;
      },
      50);
}

TEST_CASE("NonMaxSuppression is greedy for many boxes and many classes", "[device][nms]") {
  const TestDevice device;
  Draws draws(3);
  // More candidates than shared memory holds, as many as it holds, few of many, and more lists than
  // a GPU has blocks for them.
  for (const OperationCase& given :
       {squares(draws, {1, 1, 2500}, 40, 0, 200), squares(draws, {1, 1, 2048}, 30, 0, 200),
        squares(draws, {1, 4, 8400}, 200, 198, 400), squares(draws, {2, 2100, 3}, 9, 150, 3500)}) {
    std::vector<double> rows = greedy_rows(given);
    const std::size_t count = rows.size() / 3;
    rows.resize(static_cast<std::size_t>(given.outputs.at("selected").shape[0]) * 3, -1);
    for (const DType dtype : {DType::f16, DType::f64}) {
      INFO(given << ", in " << to_string(dtype));
      const Arrays outputs = run_case(device.gpu, family, given, dtype);
      check_elements(outputs.at("selected").values, rows, DType::i64);
      CHECK(outputs.at("count").values == std::vector{static_cast<double>(count)});
    }
  }
}

TEST_CASE("An f32 box or score exactly at its threshold is not above it", "[device][nms]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const SelectedBoxes found = gpu.compute(NonMaxSuppression<float>{
      .boxes = gpu.upload<float>({1, 3, 4}, {0, 0, 1, 10, 0, 0, 1, 1, 20, 20, 21, 21}),
      .scores = gpu.upload<float>({1, 1, 3}, {0.9F, 0.8F, 0.4F}),
      .iou_threshold = 0.1,
      .score_threshold = 0.4});
  CHECK(read(gpu, found.selected) == Rows{0, 0, 0, 0, 0, 1, -1, -1, -1});
  CHECK(read(gpu, found.count) == Rows{2});
}

TEST_CASE("NonMaxSuppression counts past its capacity, also in a graph", "[device][nms]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> score = gpu.zeros<float>({1});
  const NonMaxSuppression<float> request{
      .boxes = gpu.upload<float>({4}, {0, 0, 1, 1}).expand({2, 5, 4}),
      .scores = score.expand({2, 3, 5}),
      .selected = gpu.zeros<std::int64_t>({2, 3}),
      .count = gpu.zeros<std::int64_t>({1}),
      .max_per_class = 4,
      .score_threshold = 0.5};
  CHECK(request.output_shape().value() == Dims{24, 3});
  const Graph graph = recorded(gpu, [&](const Recorder& to) { to.send(request); });
  gpu.send(graph);
  CHECK(holds_only(gpu, request.selected, std::int64_t{-1}));
  CHECK(read(gpu, request.count) == Rows{0});
  gpu.send(Fill<float>{score, 1});
  gpu.send(graph);
  CHECK(read(gpu, request.selected) == Rows{0, 0, 0, 0, 1, 0});
  CHECK(read(gpu, request.count) == Rows{6});
}

TEST_CASE("A bad NonMaxSuppression is refused with its reason", "[device][nms]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](NonMaxSuppression<Any> request, std::string_view text) {
    request.boxes = request.boxes.is_set() ? request.boxes : gpu.zeros<float>({1, 5, 4});
    request.scores = request.scores.is_set() ? request.scores : gpu.zeros<float>({1, 2, 5});
    const SelectedBoxes found = gpu.compute(request);
    check_error((request.count.is_set() ? found.selected : found.count).ready().get(),
                ErrorCode::invalid_argument, text);
  };
  refuses({.boxes = gpu.zeros<float>({5, 4})}, "NonMaxSuppression: boxes has shape [5, 4]");
  refuses({.scores = gpu.zeros<float>({1, 5, 2})}, "so it must be [1, classes, 5]");
  refuses({.scores = gpu.zeros<double>({1, 2, 5})}, "scores holds f64");
  const Tensor<float> one = gpu.zeros<float>({1});
  refuses({one.expand({1, 1 << 30, 4}), one.expand({1, 1, 1 << 30})}, "can have at most");
  refuses({.selected = gpu.zeros<std::int64_t>({3, 4})}, "selected has shape [3, 4]");
  refuses({.count = gpu.zeros<std::int64_t>({2})}, "count has shape [2]");
  refuses({.max_per_class = -1}, "max_per_class is -1");
  refuses({.iou_threshold = 1.5}, "iou_threshold is 1.5");
  refuses({.score_threshold = std::nan("")}, "score_threshold is nan");
  refuses({.format = BoxFormat{2}}, "format is 2");
}

}  // namespace
}  // namespace cuactor::test::nms_tests
