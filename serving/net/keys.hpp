#pragma once

// PEM text as OpenSSL's objects.

#include <memory>
#include <string_view>
#include <vector>

#include <openssl/evp.h>
#include <openssl/x509.h>

namespace cuactor::detail::serving {

template <auto Free>
struct FreedBy {
  template <class T>
  void operator()(T* object) const {
    Free(object);
  }
};

using X509Pointer = std::unique_ptr<X509, FreedBy<X509_free>>;
using KeyPointer = std::unique_ptr<EVP_PKEY, FreedBy<EVP_PKEY_free>>;

/// In their order. None if any is damaged.
std::vector<X509Pointer> certificates_in(std::string_view pem);
/// Null if there is none, or it needs a passphrase.
KeyPointer private_key_in(std::string_view pem);

}  // namespace cuactor::detail::serving
