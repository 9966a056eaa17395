#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

#include <openssl/err.h>

#include <cuactor/base/files.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/net/keys.hpp>
#include <cuactor/serving/net/pem.hpp>

namespace cuactor::detail::serving {
namespace {

/// A system's whole list of authorities has about 200 KB.
constexpr std::size_t most_pem_bytes = std::size_t{16} << 20U;

Error bad_pem_file(std::string_view role, const std::filesystem::path& path, std::string_view why) {
  // In two parts, so that a long folder does not push out the file's name.
  return invalid("the TLS {} {}{} {}", role,
                 printable(std::filesystem::path(path).remove_filename().string()),
                 printable(path.filename().string()), why);
}

Result<std::string> read_pem_text(std::string_view role, const std::filesystem::path& path) {
  std::optional<std::string> text = read_file(path, most_pem_bytes);
  if (!text) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    return bad_pem_file(role, path,
                        error                   ? "cannot be read: " + error.message()
                        : size > most_pem_bytes ? "is too large for a PEM file"
                                                : "cannot be read: check its permissions");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text->starts_with(byte_order_mark)) {
    text->erase(0, byte_order_mark.size());
  }
  return std::move(*text);
}

Result<std::string> read_pem_certificates(std::string_view role,
                                          const std::filesystem::path& path) {
  if (path.empty()) {
    return std::string();
  }
  Result<std::string> text = read_pem_text(role, path);
  if (text && certificates_in(*text).empty()) {
    return bad_pem_file(role, path, "holds no PEM certificate, or a damaged one");
  }
  return text;
}

Result<std::string> read_pem_key(const TlsFiles& files, std::string_view chain) {
  Result<std::string> text = read_pem_text("key", files.key);
  CUACTOR_TRY(text);
  const KeyPointer key = private_key_in(*text);
  if (!key) {
    return bad_pem_file("key", files.key,
                        text->find("ENCRYPTED") != std::string::npos
                            ? "needs a passphrase: remove it with `openssl pkey`"
                            : "holds no PEM private key, or a damaged one");
  }
  if (X509_check_private_key(certificates_in(chain).front().get(), key.get()) != 1) {
    ERR_clear_error();
    return bad_pem_file(
        "key", files.key,
        "is not the key of the first certificate in " + printable(files.certificate.string()));
  }
  return text;
}

}  // namespace

Result<Pem> read_pem(const TlsFiles& files) {
  if (files.certificate.empty() && !files.key.empty()) {
    return bad_pem_file("key", files.key, "is given without its certificate");
  }
  if (!files.certificate.empty() && files.key.empty()) {
    return bad_pem_file("certificate", files.certificate, "is given without its key");
  }
  Result<std::string> chain = read_pem_certificates("certificate", files.certificate);
  CUACTOR_TRY(chain);
  Result<std::string> key = chain->empty() ? std::string() : read_pem_key(files, *chain);
  CUACTOR_TRY(key);
  Result<std::string> authorities = read_pem_certificates("authorities file", files.authorities);
  CUACTOR_TRY(authorities);
  return Pem{std::move(*chain), std::move(*key), std::move(*authorities)};
}

}  // namespace cuactor::detail::serving
