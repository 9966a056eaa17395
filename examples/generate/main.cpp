// Continues token ids with a language model. See README.md in this folder.

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "common/hub.hpp"
#include "common/open_device.hpp"
#include "prompts.hpp"

namespace generate {
namespace {

using cuactor::DType;

constexpr int bad_usage = 2;
constexpr std::int64_t default_rows = 4;
constexpr std::int64_t default_context = 2048;

struct Options {
  std::string model = "HuggingFaceTB/SmolLM2-135M-Instruct";
  std::string backend = "auto";
  std::optional<DType> dtype{};
  /// With none, they come from standard input.
  std::vector<std::vector<Token>> prompts{};
  std::int64_t max_tokens = 64;
  std::optional<std::int64_t> rows{};
  std::optional<std::int64_t> context{};
  Sampling sampling{};
};

/// What is left out is as small as the prompts allow.
DecoderOptions decoder_options(const Options& options, const Config& config) {
  if (options.context > config.max_context) {
    throw std::invalid_argument(
        fmt::format("--context is {}, but the model takes at most {} tokens", *options.context,
                    config.max_context));
  }
  std::int64_t context = options.prompts.empty() ? default_context : 1;
  for (const std::vector<Token>& prompt : options.prompts) {
    context = std::max(context, std::ssize(prompt) + options.max_tokens);
  }
  const std::int64_t rows =
      options.prompts.empty() ? default_rows : std::min(std::ssize(options.prompts), default_rows);
  return {.rows = options.rows.value_or(rows),
          .context = options.context.value_or(std::min(context, config.max_context)),
          .sampling = options.sampling};
}

void run(const Options& options) {
  const std::filesystem::path folder = examples::find_model(
      options.model, {examples::config_file, examples::if_present(generation_config_file)});

  // An isolated device runs in a worker process, which is replaced if it crashes or is killed.
  cuactor::Runtime runtime;
  const cuactor::Device gpu = examples::open_device(runtime, options.backend, {.isolated = true});
  const bool on_gpu = gpu.properties().backend == cuactor::Backend::cuda;
  const DType dtype = options.dtype.value_or(on_gpu ? DType::bf16 : DType::f32);
  std::cout << "worker:  process " << gpu.health().worker_process << '\n' << std::flush;

  const Llama model(gpu, folder, dtype);
  std::cout << "model:   " << options.model << ", in " << to_string(dtype) << '\n' << std::flush;

  Scheduler scheduler(gpu, model, decoder_options(options, model.config()));
  if (options.prompts.empty()) {
    answer_standard_input(scheduler, options.max_tokens);
  } else {
    answer_prompts(scheduler, options.prompts, options.max_tokens);
  }
}

int parse_and_run(int argc, char** argv) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const std::map<std::string, DType> dtypes{
      {"f32", DType::f32}, {"f16", DType::f16}, {"bf16", DType::bf16}};
  Options options;
  CLI::App app("Continues token ids with a Llama-style language model.", "generate");
  app.option_defaults()->always_capture_default();

  CLI::App* input = app.add_option_group("Input")->require_option(1);
  input
      ->add_option_function<std::vector<std::string>>(
          "--ids",
          [&](const std::vector<std::string>& prompts) {
            for (const std::string& ids : prompts) {
              options.prompts.push_back(parse_ids(ids));
            }
          },
          "A prompt, as in 1,4093,198. Repeat it for several conversations")
      ->type_name("ID,ID,...");
  input->add_flag("--stdin")->description(
      "Read a prompt from each line of input, and print tokens as they come");

  app.add_option("--model", options.model, "A name on the Hugging Face hub, or a folder")
      ->type_name("NAME_OR_FOLDER");
  app.add_option("--backend", options.backend, "auto takes the mock where there is no GPU")
      ->check(CLI::IsMember({"auto", "cuda", "mock"}));
  app.add_option_function<std::string>(
         "--dtype", [&](const std::string& name) { options.dtype = dtypes.at(name); },
         "By default bf16 on a GPU, and f32 on the mock")
      ->check(CLI::IsMember(dtypes));
  app.add_option("--max-tokens", options.max_tokens, "The most new tokens for each prompt")
      ->check(CLI::Range(std::int64_t{0}, most).description(""));
  app.add_option("--rows", options.rows, "How many conversations run at once; by default up to 4")
      ->check(CLI::Range(1, 4096).description(""));
  app.add_option("--context", options.context, "The most tokens in a conversation")
      ->check(CLI::Range(std::int64_t{1}, most).description(""));
  app.add_option("--temperature", options.sampling.temperature, "0 takes the likeliest token")
      ->check(CLI::Range(0.0, 100.0).description(""));
  app.add_option("--top-k", options.sampling.top_k, "Draw from this many tokens; 0 is all")
      ->check(CLI::Range(std::int64_t{0}, most).description(""));
  app.add_option("--top-p", options.sampling.top_p, "Draw from this share of the probability")
      ->check(CLI::Range(0.0, 1.0).description(""));
  app.add_option("--seed", options.sampling.seed, "The same seed draws the same tokens");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : bad_usage;
  } catch (const std::invalid_argument& error) {
    std::cerr << "--ids: " << error.what() << '\n';
    return bad_usage;
  }
  run(options);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace generate

int main(int argc, char** argv) {
  try {
    return generate::parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "generate: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
