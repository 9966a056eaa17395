#pragma once

#include <string>

#include <cuactor/base/result.hpp>
#include <cuactor/serving/net/tls.hpp>

namespace cuactor::detail::serving {

/// The contents of `TlsFiles`. Each is empty where its path is.
struct Pem {
  std::string certificate{};
  std::string key{};
  std::string authorities{};
};

/// Fails with `invalid_argument`, and names the file, for one that cannot be read or holds
/// something else, for a certificate without its key, and for a key of another certificate.
Result<Pem> read_pem(const TlsFiles& files);

}  // namespace cuactor::detail::serving
