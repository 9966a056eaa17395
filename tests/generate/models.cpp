// Against transformers, through files from make_reference.py. CUACTOR_LLAMA names a further folder
// that it has written.

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "prompts.hpp"
#include "support/fixture.hpp"
#include "support/folder.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace generate::test {
namespace {

namespace fs = std::filesystem;
using namespace cuactor;
using namespace cuactor::test;
using Tokens = std::vector<Token>;

fs::path tiny(const std::string& name) {
  const char* data = std::getenv("CUACTOR_TEST_DATA");
  return (data == nullptr || *data == '\0' ? GENERATE_DATA : fs::path(data) / "generate") / name;
}

std::vector<fs::path> models() {
  std::vector folders{tiny("tiny-llama"), tiny("tiny-mistral"), tiny("tiny-qwen3")};
  if (const char* further = std::getenv("CUACTOR_LLAMA")) {
    folders.emplace_back(further);
  }
  return folders;
}

struct Answers {
  explicit Answers(const fs::path& folder) {
    std::ifstream file(folder / "answers.txt");
    for (std::string prompt, answer; file >> max_tokens >> prompt >> answer;) {
      prompts.push_back(parse_ids(prompt));
      expected.push_back(parse_ids(answer));
    }
    REQUIRE(!prompts.empty());
  }

  /// Lets a conversation join before each step, and calls `after_step` with the step's number.
  std::vector<Tokens> from(Scheduler scheduler,
                           const std::function<void(std::size_t)>& after_step = {}) const {
    std::vector<Tokens> answers(prompts.size());
    std::size_t finished = 0;
    for (std::size_t step = 0; step < prompts.size() || !scheduler.is_idle(); ++step) {
      if (step < prompts.size()) {
        scheduler.add({prompts[step], max_tokens,
                       [&, step](Token token) { answers[step].push_back(token); },
                       [&](Finish) { ++finished; }});
      }
      scheduler.step();
      if (after_step) {
        after_step(step);
      }
    }
    CHECK(finished == prompts.size());
    return answers;
  }

  std::int64_t max_tokens = 0;
  std::vector<Tokens> prompts;
  std::vector<Tokens> expected;
};

TEST_CASE("A model's logits match transformers', in one piece and in several", "[device]") {
  const fs::path folder = GENERATE(from_range(models()));
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  CAPTURE(folder, to_string(dtype));
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Llama model(gpu, folder, dtype);
  const Weights reference = load_weights(gpu, folder / "reference.safetensors").get().value();

  const Tensor<Token> ids = reference["ids"].as<Token>();
  const Tensor<std::int64_t> status = index_status(gpu);
  for (const std::vector<int>& cuts : {std::vector{0, 23}, {0, 16, 21, 22, 23}}) {
    const KvCache cache = model.make_cache(gpu, 2, 32);
    for (std::size_t piece = 1; piece < cuts.size(); ++piece) {
      const int begin = cuts[piece - 1];
      const int end = cuts[piece];
      const Batch batch{ids.slice(1, begin, end), filled<std::int32_t>(gpu, {2}, begin), cache,
                        status};
      const double error = relative_error(
          converted<double>(read(gpu, model.logits(gpu, model.forward(gpu, batch)))),
          converted<double>(read(gpu, reference["logits"].as<float>().slice(1, begin, end))));
      CHECK(error < (dtype == DType::f32 ? 1e-5 : dtype == DType::f16 ? 1e-2 : 6e-2));
    }
  }
  CHECK(check_indices(gpu, status).get().has_value());
}

TEST_CASE("Greedy answers are transformers', alone and among other conversations", "[device]") {
  const fs::path folder = GENERATE(from_range(models()));
  CAPTURE(folder);
  const TestDevice device;
  const Llama model(device.gpu, folder, DType::f32);
  const Answers answers(folder);
  for (const std::int64_t rows : {1, 3}) {
    CHECK(answers.from({device.gpu, model, {.rows = rows, .context = 64}}) == answers.expected);
  }
}

TEST_CASE("Sampled answers follow from the seed, whatever runs beside them", "[device]") {
  const TestDevice device;
  const Llama model(device.gpu, tiny("tiny-llama"), DType::f32);
  const Answers answers(tiny("tiny-llama"));
  const auto drawn = [&](std::int64_t rows, const Sampling& sampling) {
    return answers.from({device.gpu, model, {rows, 64, sampling}});
  };
  const std::vector<Tokens> alone = drawn(1, {1, 20, 0.9, 7});
  CHECK(drawn(4, {1, 20, 0.9, 7}) == alone);
  CHECK(drawn(4, {1, 20, 0.9, 8}) != alone);
  CHECK(drawn(4, {.temperature = 1, .top_k = 1}) == answers.expected);
}

TEST_CASE("Conversations go on unchanged when the worker is killed", "[device]") {
  const TestDevice device(isolated());
  const Llama model(device.gpu, tiny("tiny-mistral"), DType::f32);
  const Answers answers(tiny("tiny-mistral"));
  const auto kill = [&](std::size_t step) {
    if (step == 2 || step == 3 || step == 11) {
      signal_worker(device.gpu, SIGKILL);
    }
    if (step == 11) {  // The next step then finds the restart over, not under way.
      while (device.gpu.health().generation < 4 ||
             device.gpu.health().state != DeviceState::ready) {
        REQUIRE(device.gpu.status().has_value());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  };
  CHECK(answers.from({device.gpu, model, {.rows = 3, .context = 64}}, kill) == answers.expected);
  CHECK(device.gpu.health().generation == 4);
}

/// A copy of a model, in whose config `from` has become `to`.
struct Edited : Folder {
  Edited(const std::string& from, const std::string& to, const std::string& model = "tiny-llama") {
    fs::copy(tiny(model), path());
    std::string text =
        (std::ostringstream() << std::ifstream(path() + "/config.json").rdbuf()).str();
    REQUIRE(text.find(from) != std::string::npos);
    write(path() + "/config.json", text.replace(text.find(from), from.size(), to));
  }
};

TEST_CASE("A config from before transformers 5 means the same") {
  const Edited older(R"("rope_parameters")", R"("rope_theta": 7, "rope_scaling")");
  CHECK(Config::read(older.path()).rotary_frequencies ==
        Config::read(tiny("tiny-llama")).rotary_frequencies);
  const Edited plain(R"("rope_parameters")", R"("rope_theta": 16, "rope_scaling": null, "unused")");
  CHECK(Config::read(plain.path()).rotary_frequencies == std::vector{1.0F, 0.5F, 0.25F, 0.125F});
}

TEST_CASE("Mistral's window is 4096 if absent, none if null, and the same in all layers") {
  const auto window_after = [](const std::string& to) {
    return Config::read(Edited(R"("sliding_window": 5)", to, "tiny-mistral").path()).sliding_window;
  };
  CHECK(window_after(R"("unused": 5)") == 4096);
  CHECK(!window_after(R"("sliding_window": null)"));
  CHECK_THROWS(window_after(R"("layer_types": ["full_attention", "sliding_attention"])"));
}

TEST_CASE("A stored head is used, even if the config says that it is tied") {
  const TestDevice device;
  const Edited tied(R"(embeddings": false)", R"(embeddings": true)");
  const Llama model(device.gpu, tied.path(), DType::f32);
  const Answers answers(tied.path());
  CHECK(answers.from({device.gpu, model, {.rows = 4, .context = 64}}) == answers.expected);
}

TEST_CASE("A model that would give wrong answers is refused with the cause") {
  const TestDevice device;
  const auto refuses = [&](const std::string& from, const std::string& to,
                           const std::string& cause) {
    std::string message = "nothing was thrown";
    try {
      const Llama model(device.gpu, Edited(from, to).path(), DType::f32);
    } catch (const std::exception& error) {
      message = error.what();
    }
    CAPTURE(message);
    CHECK(message.find(cause) != std::string::npos);
  };
  refuses(R"("llama")", R"("gpt2")", "must be llama, mistral");
  refuses(R"("llama3")", R"("yarn")", "must be default, linear or llama3");
  refuses(R"("silu")", R"("gelu")", "must be silu");
  refuses(R"(layers": 2)", R"(layers": 1)", "more than the config's 1 layers");
  refuses(R"(layers": 2)", R"(layers": 3)", "model.layers.2.input_layernorm.weight");
  refuses(R"(value_heads": 2)", R"(value_heads": 3)", "a divisor of num_attention_heads");
  refuses(R"(intermediate_size": 40)", R"(intermediate_size": 48)", "gate_proj.weight");
}

}  // namespace
}  // namespace generate::test
