#pragma once

// Certificates for tests, made at run time so that no key is ever committed.

#include <filesystem>
#include <string>
#include <vector>

#include <cuactor/serving/net/tls.hpp>

namespace cuactor::test {

/// A new certificate authority. Make a second one for certificates that must be refused. Its files,
/// and those that it issues, are in a temporary folder that goes with it.
class Authority {
 public:
  Authority();
  Authority(const Authority&) = delete;
  Authority& operator=(const Authority&) = delete;
  ~Authority();

  /// Its own certificate, for `TlsFiles::authorities`.
  [[nodiscard]] std::filesystem::path file() const { return folder_ / "authority.pem"; }

  /// A certificate and key for these host names and IP addresses. `authorities` is left empty.
  [[nodiscard]] TlsFiles server(const std::vector<std::string>& names = {"localhost", "127.0.0.1",
                                                                         "::1"}) const;
  /// A client's certificate and key. `authorities` is left empty.
  [[nodiscard]] TlsFiles client() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace cuactor::test
