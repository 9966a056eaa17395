// libFuzzer's way into the entry point that CUACTOR_FUZZ_PARSER names.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include "serving/fuzz/entry_points.hpp"

namespace {

bool (*chosen_parser)(std::string_view) = nullptr;

}  // namespace

/// Also writes the parser's seeds to the corpus, which is the last argument.
// NOLINTNEXTLINE(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const char* name = std::getenv("CUACTOR_FUZZ_PARSER");
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  for (const cuactor::test::fuzz::EntryPoint& entry : cuactor::test::fuzz::entry_points()) {
    if (name != nullptr && entry.name == name) {
      chosen_parser = entry.parse;
      for (std::size_t index = 0; index < entry.seeds.size() && is_directory(corpus); ++index) {
        std::ofstream(corpus / ("seed-" + std::to_string(index))) << entry.seeds[index];
      }
      return 0;
    }
  }
  std::cerr << "Set CUACTOR_FUZZ_PARSER to path, json, binary or grpc.\n";
  std::exit(2);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen_parser({reinterpret_cast<const char*>(data), size});
  return 0;
}
