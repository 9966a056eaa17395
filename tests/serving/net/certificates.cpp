#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cuactor/base/files.hpp>
#include <cuactor/serving/net/keys.hpp>

#include "certificates.hpp"

namespace cuactor::test {
namespace certificate_making {
namespace {

using namespace detail::serving;
using Extensions = std::vector<std::pair<int, std::string>>;

void require(bool is_done) {
  if (!is_done) {
    throw std::runtime_error("a certificate for the test cannot be made");
  }
}

std::unique_ptr<BIO, FreedBy<BIO_free>> new_file(const std::filesystem::path& path) {
  return {BIO_new_file(path.c_str(), "w"), {}};
}

/// Writes a certificate and its key. Without an authority in the folder, it becomes that.
TlsFiles issue(const std::filesystem::path& folder, const Extensions& extensions) {
  const auto read = [&](const char* name) {
    return detail::read_file(folder / name, 1 << 20).value_or("");
  };
  const std::vector<X509Pointer> issuers = certificates_in(read("authority.pem"));
  const KeyPointer issuer_key = private_key_in(read("authority.key"));
  static std::atomic<long> serials{0};
  const long serial = ++serials;
  const std::string stem = issuer_key ? std::to_string(serial) : "authority";
  const std::string name = folder.filename().string() + " " + stem;

  const KeyPointer key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const X509Pointer owned(X509_new());
  require(key && owned);
  X509* made = owned.get();
  X509* issuer = issuer_key ? issuers.at(0).get() : made;
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), serial);
  X509_gmtime_adj(X509_getm_notBefore(made), -3600);
  X509_gmtime_adj(X509_getm_notAfter(made), 24 * 3600);
  X509_set_pubkey(made, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, FreedBy<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    require(extension && X509_add_ext(made, extension.get(), -1) == 1);
  }
  require(X509_sign(made, (issuer_key ? issuer_key : key).get(), EVP_sha256()) > 0);

  TlsFiles files{.certificate = folder / (stem + ".pem"), .key = folder / (stem + ".key")};
  require(PEM_write_bio_X509(new_file(files.certificate).get(), made) == 1);
  require(PEM_write_bio_PrivateKey(new_file(files.key).get(), key.get(), nullptr, nullptr, 0,
                                   nullptr, nullptr) == 1);
  return files;
}

}  // namespace
}  // namespace certificate_making

Authority::Authority() {
  std::string folder = std::filesystem::temp_directory_path() / "cuactor-tls-XXXXXX";
  certificate_making::require(mkdtemp(folder.data()) != nullptr);
  folder_ = folder;
  certificate_making::issue(folder_, {{NID_basic_constraints, "critical,CA:TRUE"},
                                      {NID_key_usage, "critical,keyCertSign"},
                                      {NID_subject_key_identifier, "hash"}});
}

Authority::~Authority() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

TlsFiles Authority::server(const std::vector<std::string>& names) const {
  std::string list;
  for (const std::string& name : names) {
    const bool is_address = name.find(':') != std::string::npos ||
                            name.find_first_not_of("0123456789.") == std::string::npos;
    list += list.empty() ? "" : ",";
    list += (is_address ? "IP:" : "DNS:") + name;
  }
  return certificate_making::issue(folder_, {{NID_subject_alt_name, list},
                                             {NID_ext_key_usage, "serverAuth"},
                                             {NID_authority_key_identifier, "keyid"}});
}

TlsFiles Authority::client() const {
  return certificate_making::issue(
      folder_, {{NID_ext_key_usage, "clientAuth"}, {NID_authority_key_identifier, "keyid"}});
}

}  // namespace cuactor::test
