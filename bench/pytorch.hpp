#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "child.hpp"

namespace cuactor::bench {

/// PyTorch's baselines. Each workload has a process that runs pytorch.py, and is idle until asked.
class PyTorch {
 public:
  std::string python = "python3";
  /// Where `torch.compile` keeps its results, and where the exported models go.
  std::filesystem::path cache = folder() / "torch-cache";

  /// Where the scripts and the tables are.
  static std::filesystem::path folder();
  /// Starts pytorch.py with these arguments.
  [[nodiscard]] std::unique_ptr<Child> run_script(const std::string& command,
                                                  const std::string& argument = {}) const;
  /// Starts this program again with PyTorch's cuDNN, unless that is done or there is none.
  void adopt_cudnn(char** arguments) const;
  /// Compiles the workloads and exports the models, all side by side.
  void start(const std::set<std::string>& workloads, const std::set<std::string>& models);
  /// Waits for that, and says why if one cannot be had.
  void await_start();
  /// False if there is no Python, or it lacks a package that the export needs.
  [[nodiscard]] bool can_export(const std::string& model) const;
  /// The folder of a model that `start` was given. Throws if its export failed.
  [[nodiscard]] std::filesystem::path exported(const std::string& model) const;
  /// The microseconds per call of so many pipelined calls, or NaN if the workload cannot be had.
  [[nodiscard]] double time(const std::string& workload, int calls) const;

  /// Both are empty unless a workload has started.
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const std::string& cudnn_version() const { return cudnn_version_; }

 private:
  [[nodiscard]] std::filesystem::path folder_of(const std::string& model) const;

  std::map<std::string, std::unique_ptr<Child>> processes_;
  std::map<std::string, std::unique_ptr<Child>> exporters_;
  /// For each model: "done", why it cannot be exported here, or nothing if its exporter failed.
  std::map<std::string, std::optional<std::string>> export_answers_;
  std::string version_;
  std::string cudnn_version_;
};

}  // namespace cuactor::bench
