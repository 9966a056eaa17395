#include <algorithm>
#include <system_error>
#include <vector>

#include "failure.hpp"
#include "npy.hpp"
#include "outputs.hpp"
#include "progress.hpp"

namespace run {

namespace fs = std::filesystem;

std::string output_name(std::size_t index) {
  return fmt::format("{}.npy", index);
}

void remove_earlier_outputs(const Options& options) {
  std::error_code problem;
  for (std::size_t index = 0;; ++index) {
    const fs::path file = *options.output / output_name(index);
    if (!fs::is_regular_file(file, problem)) {
      return;
    }
    const auto is_file = [&](const auto& input) {
      return fs::equivalent(input.second, file, problem);
    };
    if (std::ranges::none_of(options.inputs, is_file) && !fs::remove(file, problem) && problem) {
      fail("cannot remove the earlier output {}: {}", file.string(), problem.message());
    }
  }
}

void make_output_folder(const fs::path& folder) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) {
    fail("cannot make the folder {}: {}", folder.string(), problem.message());
  }
}

void save_outputs(const fs::path& folder, const cuactor::ModelOutputs& outputs) {
  const Progress progress("saving the outputs");
  std::vector<fs::path> written;
  std::error_code problem;
  try {
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      written.push_back(folder / fmt::format(".{}.partial", index));
      write_npy(written.back(), outputs[index]);
    }
    // 0.npy comes last, so even after a kill it shows that all the others are there.
    for (std::size_t index = outputs.size(); index-- > 0;) {
      const fs::path file = folder / output_name(index);
      fs::rename(written[index], file, problem);
      if (problem) {
        fail("cannot write {}: {}", file.string(), problem.message());
      }
      written[index] = file;
    }
  } catch (...) {
    for (const fs::path& file : written) {
      fs::remove(file, problem);
    }
    throw;
  }
}

}  // namespace run
