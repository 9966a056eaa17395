#include <algorithm>
#include <array>

#include <openssl/err.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/http/tls_context.hpp>
#include <cuactor/serving/net/pem.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

bool present_identity(SSL_CTX* context, const Pem& pem) {
  const std::vector<X509Pointer> chain = certificates_in(pem.certificate);
  return !chain.empty() && SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
         SSL_CTX_use_PrivateKey(context, private_key_in(pem.key).get()) == 1 &&
         std::all_of(chain.begin() + 1, chain.end(), [&](const X509Pointer& link) {
           return SSL_CTX_add1_chain_cert(context, link.get()) == 1;
         });
}

bool require_client_certificates(SSL_CTX* context, const Pem& pem) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without some name, a client that resumes its session is refused.
  constexpr std::array<unsigned char, 4> name{'h', 't', 't', 'p'};
  return SSL_CTX_set_session_id_context(context, name.data(), name.size()) == 1 &&
         std::ranges::all_of(certificates_in(pem.authorities), [&](const X509Pointer& authority) {
           return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) == 1 &&
                  SSL_CTX_add_client_CA(context, authority.get()) == 1;
         });
}

}  // namespace

Result<TlsContext> make_tls_context(const TlsFiles& files) {
  const Result<Pem> pem = read_pem(files);
  CUACTOR_TRY(pem);
  if (pem->certificate.empty()) {
    return invalid("a server with TLS needs a certificate and its key");
  }
  TlsContext context(SSL_CTX_new(TLS_server_method()));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1 ||
      !present_identity(context.get(), *pem) ||
      (!pem->authorities.empty() && !require_client_certificates(context.get(), *pem))) {
    const char* why = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return invalid("the TLS certificate {} cannot be used: {}",
                   printable(files.certificate.string()), why != nullptr ? why : "OpenSSL failed");
  }
  // HTTP marks the end of each request itself, and many clients close without TLS's own farewell.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  return context;
}

}  // namespace cuactor::detail::serving::http1
