#pragma once

#include <filesystem>
#include <string>

#include <cuactor/actors/config/options.hpp>

namespace cuactor::test {

/// A link to this program, whose name makes it a worker that misbehaves. fakes.cpp has the names.
class FakeWorker {
 public:
  explicit FakeWorker(const std::string& name);
  FakeWorker(const FakeWorker&) = delete;
  FakeWorker& operator=(const FakeWorker&) = delete;
  ~FakeWorker();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] DeviceOptions options() const { return options_; }

 private:
  std::filesystem::path folder_;
  DeviceOptions options_;
};

}  // namespace cuactor::test
