#pragma once

#include <filesystem>

namespace cuactor {

/// The PEM files of one side of a TLS connection.
struct TlsFiles {
  /// This side's certificate chain and its private key. A server needs them, and a client only if
  /// its server asks.
  std::filesystem::path certificate{};
  std::filesystem::path key{};
  /// The authorities that the other side's certificate must come from. Without them, a server asks
  /// for none, and a client trusts the system's.
  std::filesystem::path authorities{};
};

}  // namespace cuactor
