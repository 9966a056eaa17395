#pragma once

#include <memory>

#include <openssl/ssl.h>

#include <cuactor/base/result.hpp>
#include <cuactor/serving/net/keys.hpp>
#include <cuactor/serving/net/tls.hpp>

namespace cuactor::detail::serving::http1 {

using TlsContext = std::unique_ptr<SSL_CTX, FreedBy<SSL_CTX_free>>;

/// For a server of TLS 1.2 or later. With authorities, each client must show a certificate.
Result<TlsContext> make_tls_context(const TlsFiles& files);

}  // namespace cuactor::detail::serving::http1
