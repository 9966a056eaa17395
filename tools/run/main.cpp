// Describes, runs or times an ONNX model. docs/cuactor-run.md is its manual.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <map>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "command.hpp"
#include "options.hpp"

namespace run {
namespace {

constexpr int other_failure = 1;
constexpr int wrong_usage = 2;
constexpr int unsupported_model = 3;

std::string file_in(const std::string& text) {
  if (text.empty()) {
    throw CLI::ValidationError("--input", "the file after NAME= is missing");
  }
  return text;
}

/// "1,128", or nothing for a scalar.
cuactor::Dims sizes_in(const std::string& text) {
  cuactor::Dims shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::string word = CLI::detail::trim_copy(text.substr(start, end - start));
    std::int64_t size = 0;
    const auto [stop, problem] = std::from_chars(word.data(), word.data() + word.size(), size);
    if (problem != std::errc() || stop != word.data() + word.size() || size < 0 ||
        shape.size() == cuactor::max_rank) {
      throw CLI::ValidationError("--shape", fmt::format("'{}' is not up to {} sizes, as in 1,128",
                                                        text, cuactor::max_rank));
    }
    shape.push_back(size);
    start = end + 1;
  }
  return shape;
}

/// Adds an option that is given once for each input, as NAME=VALUE.
template <class Values, class Parse>
void add_named(CLI::App& app, const std::string& option, const std::string& form,
               const std::string& help, Values& values, Parse parse) {
  const auto add = [=, &values](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const std::size_t equals = word.find('=');
      if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(option, fmt::format("'{}' is not {}", word, form));
      }
      if (!values.emplace(word.substr(0, equals), parse(word.substr(equals + 1))).second) {
        throw CLI::ValidationError(option, word.substr(0, equals) + " is given twice");
      }
    }
  };
  app.add_option_function<std::vector<std::string>>(option, add, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

void add_options(CLI::App& app, Options& options) {
  static const std::map<std::string, cuactor::DType> dtypes{
      {"f32", cuactor::DType::f32}, {"f16", cuactor::DType::f16}, {"bf16", cuactor::DType::bf16}};
  const auto not_empty = [](const std::string& path) { return path.empty() ? "it is empty" : ""; };
  app.add_option_function<std::string>(
         "MODEL", [&](const std::string& path) { options.model = path; }, "An ONNX file")
      ->type_name("FILE")
      ->check(not_empty)
      ->required();
  app.add_option("--backend", options.backend, "auto, the default, is the mock if there is no GPU")
      ->check(CLI::IsMember({"auto", "cuda", "mock"}));
  app.add_option_function<std::string>(
         "--dtype", [&](const std::string& name) { options.model_options.dtype = dtypes.at(name); },
         "What the file's f32 is computed in; inputs and outputs keep their dtypes")
      ->check(CLI::IsMember(dtypes));
  add_named(app, "--input", "NAME=FILE.npy", "An input, as numpy.save writes it", options.inputs,
            file_in);
  app.add_option_function<std::string>(
         "--output", [&](const std::string& path) { options.output = path; },
         "Gets the outputs as 0.npy, 1.npy and so on; earlier ones there are removed")
      ->type_name("FOLDER")
      ->check(not_empty);
  app.add_flag("--bench", options.bench, "Time it, with random values for inputs without a file");
  app.add_flag("--steps", options.steps,
               "List each step after fusion, with its requests and nodes");
  add_named(app, "--shape", "NAME=1,128", "The shape of an input without a file", options.shapes,
            sizes_in);
  app.add_option("--disable-rewrite", options.model_options.disabled_rewrites,
                 "Leave out a rewrite, or all, to find a fault")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.set_version_flag("--version", "cuactor-run " CUACTOR_VERSION);
  app.footer(
      "With no input and no output, it describes the model and says whether it can run.\n"
      "Exit status: 3 for an unsupported model, 2 for wrong usage, 1 for any other failure.");
}

void check_shapes_have_no_file(const Options& options) {
  for (const auto& [name, shape] : options.shapes) {
    if (options.inputs.contains(name)) {
      throw CLI::ValidationError("--shape", name + " has a file, which gives its shape");
    }
  }
}

int report_failure(int status, std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("cuactor-run: {}\n", message).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace run

int main(int argc, char** argv) {
  run::Options options;
  CLI::App app("Describes, runs or times an ONNX model.", "cuactor-run");
  run::add_options(app, options);
  try {
    app.parse(argc, argv);
    run::check_shapes_have_no_file(options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : run::wrong_usage;
  }

  try {
    run::execute(options);
    return 0;
  } catch (const cuactor::Exception& failure) {
    const bool is_unsupported = failure.error().code == cuactor::ErrorCode::unsupported;
    return run::report_failure(is_unsupported ? run::unsupported_model : run::other_failure,
                               failure.what());
  } catch (const std::bad_alloc&) {
    return run::report_failure(run::other_failure, "there is not enough host memory");
  } catch (const std::exception& failure) {
    return run::report_failure(run::other_failure, failure.what());
  }
}
