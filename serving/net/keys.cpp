#include <openssl/err.h>
#include <openssl/pem.h>

#include <cuactor/serving/net/keys.hpp>

namespace cuactor::detail::serving {
namespace {

std::unique_ptr<BIO, FreedBy<BIO_free>> pem_source(std::string_view pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), {}};
}

/// OpenSSL's default would ask on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*context*/) {
  return -1;
}

}  // namespace

std::vector<X509Pointer> certificates_in(std::string_view pem) {
  std::vector<X509Pointer> certificates;
  if (const auto source = pem_source(pem)) {
    while (X509Pointer next{PEM_read_bio_X509_AUX(source.get(), nullptr, no_passphrase, nullptr)}) {
      certificates.push_back(std::move(next));
    }
  }
  // The end of the text shows as this error.
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    certificates.clear();
  }
  ERR_clear_error();
  return certificates;
}

KeyPointer private_key_in(std::string_view pem) {
  const auto source = pem_source(pem);
  KeyPointer key(source ? PEM_read_bio_PrivateKey(source.get(), nullptr, no_passphrase, nullptr)
                        : nullptr);
  ERR_clear_error();
  return key;
}

}  // namespace cuactor::detail::serving
