// A short run of the fuzzer's entry points, with no libFuzzer and the same inputs each time.

#include <algorithm>
#include <array>
#include <random>
#include <string>

#include <cuactor/base/printable.hpp>

#include "serving/fuzz/entry_points.hpp"
#include "support/catch.hpp"

namespace cuactor::test::mutations_tests {

void mutate(std::string& bytes, std::mt19937& random) {
  constexpr std::array words{"[",    "]",    "{",    "}",  ",",         "\"",
                             "\\",   "-",    "0",    "%",  "/",         "\n",
                             "e400", "null", "\xFF", ".5", "[[[[[[[[[", "4294967296"};
  const std::size_t at = random() % (bytes.size() + 1);
  const std::size_t length = 1 + random() % 8;
  switch (random() % 6) {
    case 0:
      bytes.erase(at, length);
      break;
    case 1:
      bytes.insert(at, words.at(random() % words.size()));
      break;
    case 2:
      bytes.insert(at, bytes.substr(random() % (bytes.size() + 1), 4 * length));
      break;
    case 3:
      bytes.resize(at);
      break;
    case 4:
      bytes.replace(at, 1, 1, static_cast<char>('0' + random() % 10));
      break;
    default:
      bytes.replace(at, 1, 1, static_cast<char>(random()));
  }
}

TEST_CASE("each parser of requests keeps its promises on damaged requests") {
  constexpr std::size_t rounds = 2000;
  for (const fuzz::EntryPoint& entry : fuzz::entry_points()) {
    CAPTURE(entry.name);
    CHECK(std::ranges::all_of(entry.seeds, entry.parse));
    std::mt19937 random(1);
    std::size_t accepted = 0;
    for (std::size_t round = 0; round < rounds; ++round) {
      std::string bytes = entry.seeds[round % entry.seeds.size()];
      for (std::size_t changes = 1 + random() % 3; changes > 0; --changes) {
        mutate(bytes, random);
      }
      // Of the exact size, so that AddressSanitizer sees a read past the end.
      const std::vector<char> exact(bytes.begin(), bytes.end());
      CAPTURE(round, detail::printable(bytes));
      accepted += entry.parse({exact.data(), exact.size()}) ? 1 : 0;
    }
    CHECK(accepted > 0);
    CHECK(accepted < rounds);
  }
}

}  // namespace cuactor::test::mutations_tests
