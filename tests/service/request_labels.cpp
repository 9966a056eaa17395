#include <string>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/service/trace.hpp>

#include "support/fixture.hpp"
#include "support/probes.hpp"

namespace cuactor::test::request_labels_tests {
namespace {

TEST_CASE("A label starts the errors of the requests in its scope", "[device][labels]") {
  const TestDevice device;
  const Tensor<float> x = device.gpu.zeros<float>({2});
  const auto refusal = [&] {
    return device.gpu.send(Copy<float>{device.gpu.zeros<float>({3}), x}).get().error().message;
  };
  {
    const RequestLabel outer("outer");
    {
      const RequestLabel inner("inner\x01");
      CHECK(refusal().starts_with("inner\\x01: Copy: "));
      const RequestLabel none("");
      CHECK(refusal().starts_with("Copy: "));
    }
    CHECK(refusal().starts_with("outer: Copy: "));
    device.gpu.send(ClearFailure<float>{x});
    CHECK(throw_at_launch(device.gpu, x).get().error().message.starts_with("outer: "));
  }
  const Error later = device.gpu.download(x).get().error();
  CHECK(later.message.starts_with("CopyToHost: "));
  CHECK(later.cause->message.starts_with("outer: "));
}

TEST_CASE("Labels are in traces, and not in metrics", "[labels]") {
  const TestDevice device({.observing = {.metrics = true, .trace_length = 10}});
  const Tensor<float> x = device.gpu.zeros<float>({2});
  for (const char* text : {"first", "a \"second\""}) {
    const RequestLabel label(text);
    device.gpu.send(Fill<float>{x, 1}).get().value();
  }
  const std::string trace = trace_json(device.gpu).value();
  CHECK(trace.find(R"("label":"first")") != std::string::npos);
  CHECK(trace.find(R"("label":"a \"second\"")") != std::string::npos);
  CHECK(device.gpu.statistics().requests.size() == 2);  // Alloc and Fill.
}

}  // namespace
}  // namespace cuactor::test::request_labels_tests
