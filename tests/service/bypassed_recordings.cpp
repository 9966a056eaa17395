// The calls outside `Sender` that can be given a tensor which exists only in a recording.

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/dlpack.hpp>

#include "support/streams.hpp"

namespace cuactor::test::bypassed_recordings_tests {
namespace {

TEST_CASE_METHOD(TestDevice, "Copying or exporting a recording's own tensor fails the recording",
                 "[graphs][in-process]") {
  const Device other = runtime.open({.backend = Backend::mock}).value();
  const auto there = other.zeros<float>({2});
  const auto fails = [&](const char* text, const auto& mistake) {
    const auto graph = gpu.record_graph([&](const Recorder& r) {
      check_error(mistake(r.zeros<float>({2})).get(), ErrorCode::invalid_argument, "Recorder");
    });
    check_error(graph.get(), ErrorCode::invalid_argument, text);
  };
  fails("copy_between: destination exists only",
        [&](const auto& y) { return copy_between(other, there, gpu, y); });
  fails("copy_between: source exists only",
        [&](const auto& y) { return copy_between(gpu, y, other, there); });
  fails("to_dlpack: the tensor exists only", [&](const auto& y) { return to_dlpack(gpu, y); });
}

}  // namespace
}  // namespace cuactor::test::bypassed_recordings_tests
