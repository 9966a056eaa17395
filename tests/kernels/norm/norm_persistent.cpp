// Persistent batch norm at sizes that fill a GPU, against the plain routes. The mock, which has one
// route, runs these scaled down.

#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/messages/ops/batch_norm.hpp>

#include "support/fixture.hpp"
#include "support/graphs.hpp"
#include "support/operands.hpp"

namespace cuactor::test::norm_persistent_tests {
namespace {

/// One step of training on x and dy, with outputs of its own.
struct Step {
  Step(const Sender& sender, const Tensor<float>& x, const Tensor<float>& dy, bool persistent) {
    const Format format = x.strides()[1] == 1 ? Format::channels_last : Format::row_major;
    const auto like_x = [&] { return filled<float>(sender, x.shape(), -7, format); };
    const auto per_channel = [&](double value) {
      return filled<float>(sender, {x.shape()[1]}, value);
    };
    forward = {.x = x,
               .y = like_x(),
               .running_mean = per_channel(1),
               .running_variance = per_channel(2),
               .scale = per_channel(1.5),
               .bias = per_channel(0.25),
               .mean = per_channel(-7),
               .inverse_deviation = per_channel(-7),
               .persistent = persistent};
    backward = {x,
                dy,
                like_x(),
                forward.mean,
                forward.inverse_deviation,
                forward.scale,
                per_channel(-7),
                per_channel(-7),
                persistent};
  }

  void send(const Sender& sender) const {
    sender.send(forward);
    sender.send(backward);
  }

  [[nodiscard]] PlanInfo plan(const Sender& sender, bool of_backward) const {
    return (of_backward ? sender.prepare(backward) : sender.prepare(forward)).get().value();
  }

  [[nodiscard]] std::vector<std::vector<float>> outputs(const Sender& sender) const {
    std::vector<std::vector<float>> values;
    for (const Tensor<float>& tensor :
         {forward.y, forward.running_mean, forward.running_variance, forward.mean,
          forward.inverse_deviation, backward.dx, backward.dscale, backward.dbias}) {
      values.push_back(read(sender, tensor));
    }
    return values;
  }

  BatchNormTraining<float> forward;
  BatchNormBackward<float> backward;
};

struct Persistence : TestDevice {
  /// On the start of `x` and `dy`. The shape has three axes.
  [[nodiscard]] Step step(const Dims& shape, Format format, bool persistent = true) const {
    const auto shaped = [&](const Tensor<float>& flat) {
      const Tensor<float> part = flat.slice(0, 0, shape[0] * shape[1] * shape[2]);
      return format == Format::row_major
                 ? part.reshape(shape)
                 : part.reshape({shape[0], shape[2], shape[1]}).permute({0, 2, 1});
    };
    return {gpu, shaped(x), shaped(dy), persistent};
  }

  void check_against_plain(const Dims& shape, Format format) const {
    const Step persistent = step(shape, format);
    const Step plain = step(shape, format, false);
    persistent.send(gpu);
    plain.send(gpu);
    const auto actual = persistent.outputs(gpu);
    const auto expected = plain.outputs(gpu);
    for (std::size_t output = 0; output < actual.size(); ++output) {
      CAPTURE(shape, output);
      // The last two, dscale and dbias, are sums of up to a million terms.
      check_elements(converted<double>(actual[output]), converted<double>(expected[output]),
                     DType::f32, output < 6 ? 1 : 100);
    }
  }

  [[nodiscard]] Tensor<float> drawn(std::uint32_t seed) const {
    return gpu.upload<float>({size},
                             converted<float>(random_values(static_cast<std::size_t>(size), seed)));
  }

  bool on_gpu = backend() == Backend::cuda;
  /// More elements than the chip has room for.
  std::int64_t size =
      on_gpu ? gpu.properties().multiprocessors *
                   static_cast<std::int64_t>(gpu.properties().shared_memory_per_block + 65536) / 4
             : 4096;
  Tensor<float> x = drawn(1);
  Tensor<float> dy = drawn(2);
};

bool is_persistent(const PlanInfo& plan) {
  return plan.route.starts_with("own kernel, persistent");
}

TEST_CASE_METHOD(Persistence, "Persistent batch norm serves all that fits, and says what does not",
                 "[device][norm][persistent]") {
  const Format format = GENERATE(Format::row_major, Format::channels_last);
  const bool backward = GENERATE(false, true);
  CAPTURE(format, backward);
  const auto shape = [](std::int64_t rows) { return Dims{rows, 4, 64}; };
  const auto plan = [&](std::int64_t rows) {
    return step(shape(rows), format).plan(gpu, backward);
  };
  std::int64_t fitting = 1;
  std::int64_t excessive = size / 256;
  if (on_gpu) {
    CHECK(plan(fitting).route == "own kernel, persistent within blocks");
    CHECK(!is_persistent(step(shape(fitting), format, false).plan(gpu, backward)));
    while (fitting + 1 < excessive) {
      const std::int64_t middle = (fitting + excessive) / 2;
      (is_persistent(plan(middle)) ? fitting : excessive) = middle;
    }
    CAPTURE(fitting, size);
    CHECK(fitting * 256 * (backward ? 2 : 1) > size / 3);
    CHECK(plan(fitting).route == "own kernel, persistent across blocks");
    CHECK(plan(fitting).passed_over.empty());
    const PlanInfo fallen = plan(excessive);
    CHECK(fallen.route ==
          (format == Format::row_major ? "own kernel, along rows" : "own kernel, down columns"));
    CAPTURE(fallen.passed_over);
    CHECK(fallen.passed_over.starts_with("own kernel, persistent: keeping x"));
  }
  check_against_plain(shape(fitting), format);
  check_against_plain(shape(excessive), format);
}

TEST_CASE_METHOD(Persistence, "Persistent batch norm takes more small channels than fit at once",
                 "[device][norm][persistent]") {
  const Dims shape = on_gpu ? Dims{3, size / 9003, 3001} : Dims{3, 5, 31};
  if (on_gpu) {
    for (const bool backward : {false, true}) {
      CHECK(step(shape, Format::row_major).plan(gpu, backward).route ==
            "own kernel, persistent within blocks");
    }
  }
  check_against_plain(shape, Format::row_major);
}

TEST_CASE_METHOD(Persistence,
                 "Persistent batch norm gives the same bits in graphs and side by side",
                 "[device][norm][persistent]") {
  const Format format = GENERATE(Format::row_major, Format::channels_last);
  CAPTURE(format);
  // On a GPU, each launch wants most of the multiprocessors.
  const Dims shape{size / 4096, 16, 64};
  const Step alone = step(shape, format);
  if (on_gpu) {
    for (const bool backward : {false, true}) {
      CHECK(alone.plan(gpu, backward).route == "own kernel, persistent across blocks");
    }
  }
  constexpr int rounds = 10;
  for (int round = 0; round < rounds; ++round) {
    alone.send(gpu);
  }
  const auto expected = alone.outputs(gpu);

  const std::vector steps{step(shape, format), step(shape, format), step(shape, format),
                          step(shape, format)};
  const std::vector streams{gpu.dedicated_stream(), gpu.dedicated_stream(), gpu.dedicated_stream()};
  const Graph two_branches = recorded(streams[2], [&](const Recorder& first) {
    const Recorder second = first.stream();
    steps[2].send(first);
    steps[3].send(second);
  });
  for (int round = 0; round < rounds; ++round) {
    steps[0].send(streams[0]);
    steps[1].send(streams[1]);
    streams[2].send(two_branches);
  }
  for (std::size_t number = 0; number < steps.size(); ++number) {
    CAPTURE(number);
    // In brackets, so that a failure does not print millions of values.
    CHECK((steps[number].outputs(gpu) == expected));
  }
}

}  // namespace
}  // namespace cuactor::test::norm_persistent_tests
