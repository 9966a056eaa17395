#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/serving/repository/repository.hpp>

#include "serving/test_models.hpp"
#include "support/folder.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test {

inline std::vector<ModelInput> row_of(float value) {
  return {{"x", HostArray({1, 2}, std::vector<float>{value, value})}};
}

inline float first_of(const ModelOutputs& outputs) {
  return outputs["y"].view<float>().value()[0];
}

/// As `scaling_model`, with a weight of a megabyte that stays in the file until it is uploaded.
inline ModelWriter heavy_model(float factor) {
  ModelWriter model(17);
  model.input("x", DType::f32, {"batch", 2});
  model.initializer("wide", HostArray({2, 1 << 17}, std::vector<float>(1 << 18, factor / 2)));
  model.node("MatMul", {"x", "wide"}, {"y"});
  model.output("y", DType::f32, {"batch", 1 << 17});
  return model;
}

/// The future's result, which must come soon.
template <class T>
Result<T> outcome_of(const Future<T>& future) {
  REQUIRE(future.wait_for(3 * patience));
  return future.get();
}

/// A repository on the backend under test, and a folder for its models.
struct TestRepository {
  explicit TestRepository(RepositoryOptions options = {})
      : repository(Repository::start(for_this_run(std::move(options))).value()) {}

  static RepositoryOptions for_this_run(RepositoryOptions options) {
    options.device.backend = backend();
    options.device.waiting = Waiting::never_awake;
    options.device.isolated = options.device.isolated || is_isolated();
    options.device.isolation = isolated(options.device).isolation;
    return options;
  }

  /// A version that multiplies by its own number.
  ModelSource source(const std::string& name, std::int64_t version, ModelSettings settings = {}) {
    const std::string file = folder.path() + "/" + std::to_string(++files) + ".onnx";
    settings.options.batching.max_batch = 4;
    return {.name = name,
            .version = version,
            .file = scaling_model(static_cast<float>(version)).save(file),
            .settings = std::move(settings)};
  }
  void load(const ModelSource& source) const { outcome_of(repository.load(source)).value(); }

  /// The number of the version that answers.
  [[nodiscard]] float answer(const ModelId& model) const {
    return first_of(outcome_of(repository.run(model, row_of(1))).value());
  }
  [[nodiscard]] ModelStatus status(const ModelId& model) const {
    return repository.status(model).value();
  }
  [[nodiscard]] bool becomes(const ModelId& model, ModelState state) const {
    return eventually([&] { return status(model).state == state; });
  }
  /// As in "a/1 ready, b/2 failed".
  [[nodiscard]] std::string listing() const {
    std::string text;
    for (const ModelStatus& each : repository.list()) {
      text += (text.empty() ? "" : ", ") + each.name + "/" + std::to_string(each.version) + " " +
              std::string(to_string(each.state));
    }
    return text;
  }

  /// Kills the worker of a model once that is ready, and returns when its status shows that.
  void kill_worker(const ModelId& model) const {
    ModelStatus seen;
    REQUIRE(eventually([&] {
      seen = status(model);
      return seen.state == ModelState::ready;
    }));
    REQUIRE(seen.worker_process > 0);
    REQUIRE(kill(seen.worker_process, SIGKILL) == 0);
    REQUIRE(eventually([&] { return status(model).worker_process != seen.worker_process; }));
  }

  Folder folder;
  int files = 0;
  Repository repository;
};

/// Makes a source's loads wait while it is shut, or fail while it is broken.
class LoadValve {
 public:
  ModelSource on(ModelSource source) const {  // NOLINT(modernize-use-nodiscard)
    source.load = [state = state_, file = std::exchange(source.file, {})](
                      const Device&, const Client& client, const ModelOptions& options) {
      ++state->loads;
      state->is_shut.wait(true);
      return Model::load(client, state->is_broken ? "missing.onnx" : file, options);
    };
    return source;
  }
  LoadValve() = default;
  LoadValve(const LoadValve&) = delete;
  LoadValve& operator=(const LoadValve&) = delete;
  ~LoadValve() { open(); }

  void shut() { state_->is_shut = true; }
  void open() {
    state_->is_shut = false;
    state_->is_shut.notify_all();
  }
  void set_broken(bool is_broken) { state_->is_broken = is_broken; }
  /// Whether this many loads have begun, now or soon.
  [[nodiscard]] bool sees(int loads) const {
    return eventually([&] { return state_->loads >= loads; });
  }

 private:
  struct State {
    std::atomic<bool> is_shut{false};
    std::atomic<bool> is_broken{false};
    std::atomic<int> loads{0};
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// Callers that run a model again and again, and check that the version named is what answered.
class Traffic {
 public:
  Traffic(const Repository& repository, const std::string& name, int callers = 3) {
    for (int caller = 1; caller <= callers; ++caller) {
      threads_.emplace_back([=, this] {
        while (!is_over_) {
          call(repository, name, static_cast<float>(caller));
        }
      });
    }
  }
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  ~Traffic() { end(); }

  /// Whether another right answer comes soon.
  [[nodiscard]] bool flows() const {
    return eventually([this, before = right_.load()] { return right_ > before; });
  }
  /// Gives each kind of failure, with the last message of it.
  std::string end() {
    is_over_ = true;
    for (std::thread& thread : std::exchange(threads_, {})) {
      thread.join();
    }
    std::string text;
    for (const auto& [kind, message] : failures_) {
      text.append(kind).append(": ").append(message).append("\n");
    }
    return text;
  }
  /// After `end`.
  [[nodiscard]] std::size_t kinds_besides(const std::string& kind) const {
    return failures_.size() - failures_.count(kind);
  }

 private:
  void call(const Repository& repository, const std::string& name, float value) {
    const ServedRun run = repository.start_run({name}, row_of(value));
    const Result<ModelOutputs>& outputs = run.outputs.get();
    if (outputs && first_of(*outputs) == value * static_cast<float>(run.version)) {
      ++right_;
      return;
    }
    const std::scoped_lock lock(mutex_);
    failures_[outputs ? "a wrong answer" : std::string(to_string(outputs.error().code))] =
        outputs ? "" : outputs.error().message;
  }

  std::atomic<bool> is_over_{false};
  std::atomic<int> right_{0};
  std::mutex mutex_;
  std::map<std::string, std::string> failures_;
  std::vector<std::thread> threads_;
};

}  // namespace cuactor::test
