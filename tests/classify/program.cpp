// Runs the `classify` that lies beside the test program.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <sys/wait.h>

#include "files/folder.hpp"
#include "samples.hpp"
#include "support/fixture.hpp"

namespace classify::test::program_tests {
namespace {

namespace fs = std::filesystem;

struct Outcome {
  int status = 0;
  std::string out{};
  std::string err{};

  [[nodiscard]] bool prints(std::string_view text) const {
    return out.find(text) != std::string::npos;
  }
  [[nodiscard]] bool complains(std::string_view text) const {
    return err.find(text) != std::string::npos;
  }
  [[nodiscard]] std::ptrdiff_t labels() const { return std::ranges::count(out, '%'); }
};

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << "status " << outcome.status << '\n' << outcome.out << outcome.err;
}

std::string shell_word(const std::string& text) {
  std::string word = " '";
  for (const char letter : text) {
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return word + '\'';
}

/// `environment` holds arguments for env(1).
Outcome run(const std::vector<std::string>& arguments, std::vector<std::string> environment = {}) {
  environment.push_back(fs::read_symlink("/proc/self/exe").replace_filename("classify"));
  environment.insert(environment.end(), arguments.begin(), arguments.end());
  std::string command = "env";
  for (const std::string& word : environment) {
    command += shell_word(word);
  }
  const Scratch scratch;
  command += " >" + shell_word(scratch.path() / "out") + " 2>" + shell_word(scratch.path() / "err");
  const int status = std::system(command.c_str());
  const auto text_of = [&](const char* name) {
    return (std::ostringstream() << std::ifstream(scratch.path() / name).rdbuf()).str();
  };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text_of("out"), text_of("err")};
}

TEST_CASE("classify prints five labels for the cat, with the backend and the times",
          "[device][resnet]") {
  const std::string backend(to_string(cuactor::test::backend()));
  const Checkpoint reference =
      Checkpoint::open(setting("CUACTOR_REFERENCE", sample("resnet-50.safetensors"))).value();
  const Outcome outcome = run({"--backend", backend, "--model",
                               setting("CUACTOR_MODEL", default_model), sample("cat.png")});
  INFO(outcome);
  CHECK(outcome.status == 0);
  CHECK(outcome.prints("backend: " + backend));
  CHECK(outcome.prints("f16, NHWC"));
  CHECK(outcome.labels() == 5);
  CHECK(outcome.out.find("%  " + reference.metadata().at("label") + '\n') == outcome.out.find('%'));
  CHECK(outcome.prints("first run"));
  CHECK(outcome.prints("warm run"));
}

TEST_CASE("classify runs a ViT where the config names one", "[device]") {
  const Checkpoint reference =
      Checkpoint::open(sample("tiny-vit") / "reference.safetensors").value();
  const Outcome outcome = run({"--backend", std::string(to_string(cuactor::test::backend())),
                               "--model", sample("tiny-vit"), sample("cat.png")});
  INFO(outcome);
  CHECK(outcome.status == 0);
  CHECK(outcome.labels() == 5);
  CHECK(outcome.out.find("%  " + reference.metadata().at("label") + '\n') == outcome.out.find('%'));
}

TEST_CASE("classify reports a bad photo, goes on with the others, and fails at the end") {
  const Scratch scratch;
  const std::string cut = scratch.write("cut.png", contents(sample("cat.png")).substr(0, 9999));
  const Outcome outcome =
      run({"--backend", "mock", "--model", sample("tiny-basic"), "--dtype", "f32", "--top", "99",
           cut, sample("cat.png"), "absent.jpg", sample("photos/grey.jpg")});
  INFO(outcome);
  CHECK(outcome.status == 1);
  CHECK(outcome.complains(cut + ": is cut off"));
  CHECK(outcome.complains("absent.jpg: No such file"));
  CHECK(outcome.prints("f32, NHWC"));
  CHECK(outcome.labels() == 2 * 7);
  CHECK(outcome.out.find("first run") == outcome.out.rfind("first run"));
}

TEST_CASE("Without a GPU classify takes the mock and says why, unless cuda was asked for") {
  const std::vector<std::string> no_gpu{"CUDA_VISIBLE_DEVICES=-1"};
  const Outcome automatic = run({"--model", sample("tiny-basic"), sample("cat.png")}, no_gpu);
  const Outcome insisting =
      run({"--backend", "cuda", "--model", sample("tiny-basic"), sample("cat.png")}, no_gpu);
  INFO(automatic << insisting);
  CHECK(automatic.status == 0);
  CHECK(automatic.prints("backend: mock (on the CPU), since there is no GPU: "));
  CHECK(insisting.status == 1);
  CHECK(insisting.out.empty());
  CHECK(insisting.complains("classify: "));
}

TEST_CASE("classify finds a model in the hub's cache wherever the environment puts it") {
  const Scratch home;
  const std::string repository = ".cache/huggingface/hub/models--owner--net/";
  home.write(repository + "refs/main", "abc");
  for (const char* file : {config_file, preprocessor_file, weights_file}) {
    home.write(repository + "snapshots/abc/" + file, contents(sample("tiny-basic") / file));
  }
  const std::string root = home.path();
  for (const std::string& variable : {"HOME=" + root, "XDG_CACHE_HOME=" + root + "/.cache",
                                      "HF_HOME=" + root + "/.cache/huggingface",
                                      "HF_HUB_CACHE=" + root + "/.cache/huggingface/hub"}) {
    const Outcome outcome = run({"--backend", "mock", "--model", "owner/net", sample("cat.png")},
                                {"-uHF_HUB_CACHE", "-uHUGGINGFACE_HUB_CACHE", "-uHF_HOME",
                                 "-uXDG_CACHE_HOME", "HF_HUB_OFFLINE=1", variable});
    INFO(variable << '\n' << outcome);
    CHECK(outcome.labels() == 5);
  }
}

TEST_CASE("classify prints no labels from a model that overflows f16, or has no weights") {
  const Scratch model(sample("tiny-bottleneck"));
  model.set_weight("resnet.embedder.embedder.normalization.weight", 60000);
  model.set_weight("resnet.embedder.embedder.normalization.running_var", 0);
  const std::vector<std::string> arguments{"--backend", "mock", "--model", model.path(),
                                           sample("cat.png")};
  const Outcome overflowed = run(arguments);
  model.write(weights_file, lfs_pointer);
  const Outcome pointer = run(arguments);
  INFO(overflowed << pointer);
  CHECK(overflowed.status == 1);
  CHECK(overflowed.complains("Try --dtype f32"));
  CHECK(pointer.status == 1);
  CHECK(pointer.complains("model.safetensors: is a Git LFS pointer"));
  CHECK(overflowed.labels() + pointer.labels() == 0);
}

TEST_CASE("classify refuses a wrong command line with status 2") {
  for (const char* option : {"--top=0", "--top=-1", "--dtype=f8", "--backend=cpu", "--fast"}) {
    const Outcome outcome = run({option, "cat.png"});
    INFO(outcome);
    CHECK(outcome.status == 2);
    CHECK(outcome.complains(std::string_view(option).substr(0, 5)));
  }
  CHECK(run({}).status == 2);
  CHECK(run({"--help"}).status == 0);
}

}  // namespace
}  // namespace classify::test::program_tests
