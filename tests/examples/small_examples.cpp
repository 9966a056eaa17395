#include <chrono>
#include <string>

#include "support/child.hpp"
#include "support/fixture.hpp"

namespace cuactor::test::small_examples_tests {
namespace {

void check_ends_with(const std::string& program, std::string_view text) {
  const ChildOutcome outcome =
      run_sibling(program, {std::string(to_string(backend()))}, std::chrono::seconds(60));
  INFO(program << " printed:\n" << outcome.output);
  CHECK(outcome.status == 0);
  CHECK(outcome.output.ends_with(text));
}

TEST_CASE("The examples print what their comments say", "[device]") {
  check_ends_with("example-kernel", "\n3 5 8 -7 17.5\n4 7 11.5 -11 25.75\n");
  check_ends_with("example-embedded", "\n31.5\n");
  check_ends_with("example-fft", "\nfrequency 50, height 1000\nfrequency 120, height 1000\n");
}

}  // namespace
}  // namespace cuactor::test::small_examples_tests
