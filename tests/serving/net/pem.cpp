#include <fstream>
#include <string>

#include <openssl/pem.h>

#include <cuactor/base/files.hpp>
#include <cuactor/serving/net/keys.hpp>
#include <cuactor/serving/net/pem.hpp>

#include "certificates.hpp"
#include "support/catch.hpp"

namespace cuactor::test::pem_tests {
namespace {

using namespace detail::serving;

std::string contents(const std::filesystem::path& path) {
  return detail::read_file(path, 1 << 20).value();
}

std::filesystem::path saved(const Authority& beside, const char* name, const std::string& text) {
  std::filesystem::path path = beside.file().replace_filename(name);
  std::ofstream(path) << text;
  return path;
}

TEST_CASE("read_pem gives the files that are named, also as Windows saves them") {
  const Authority authority;
  TlsFiles files = authority.server();
  files.authorities = authority.file();
  const Pem pem = read_pem(files).value();
  CHECK(pem.certificate == contents(files.certificate));
  CHECK(pem.key == contents(files.key));
  CHECK(pem.authorities == contents(files.authorities));
  CHECK(read_pem({.authorities = authority.file()}).value().certificate.empty());
  CHECK(read_pem({}).value().authorities.empty());

  std::string both = "\xEF\xBB\xBF";
  for (const char letter : pem.key + pem.certificate + pem.authorities) {
    both += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  const auto path = saved(authority, "both.pem", both);
  CHECK(certificates_in(read_pem({.certificate = path, .key = path}).value().certificate).size() ==
        2);
}

TEST_CASE("read_pem names the file that is wrong, and why") {
  const Authority authority;
  const TlsFiles good = authority.server();
  const auto refuses = [](const TlsFiles& files, const std::filesystem::path& file,
                          const char* why) {
    const Error error = read_pem(files).error();
    CAPTURE(error.message, why);
    CHECK(error.code == ErrorCode::invalid_argument);
    CHECK(error.message.find(file.string()) != std::string::npos);
    CHECK(error.message.find(why) != std::string::npos);
  };
  refuses({.certificate = good.certificate}, good.certificate, "without its key");
  refuses({.key = good.key}, good.key, "without its certificate");
  refuses({good.key, good.certificate}, good.key, "no PEM certificate");
  refuses({good.certificate, authority.file()}, authority.file(), "no PEM private key");
  const TlsFiles other = authority.client();
  refuses({good.certificate, other.key}, other.key, "is not the key of");

  const auto folder = authority.file().parent_path();
  refuses({.authorities = folder / "none"}, folder / "none", "No such file");
  refuses({.authorities = folder}, folder, "Is a directory");
  const std::string whole = contents(good.certificate);
  for (const std::string& text : {std::string(), whole + whole.substr(0, whole.size() / 2)}) {
    const auto path = saved(authority, "damaged.pem", text);
    refuses({.authorities = path}, path, "damaged one");
  }

  const auto locked = folder / "locked.key";
  BIO* file = BIO_new_file(locked.c_str(), "w");
  std::string passphrase = "secret";
  PEM_write_bio_PrivateKey(file, private_key_in(contents(good.key)).get(), EVP_aes_128_cbc(),
                           nullptr, 0, nullptr, passphrase.data());
  BIO_free(file);
  refuses({good.certificate, locked}, locked, "passphrase");
}

}  // namespace
}  // namespace cuactor::test::pem_tests
