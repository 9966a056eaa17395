#include <iterator>
#include <limits>

#include <fmt/format.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/http/asio.hpp>
#include <cuactor/serving/http/messages.hpp>
#include <cuactor/serving/http/request_reader.hpp>

// After asio.hpp, which configures Boost.
#include <boost/beast/http/parser.hpp>

namespace cuactor::detail::serving::http1 {

namespace beast = boost::beast;

/// A kind of body for Beast that copies nothing. It points at the bytes that were parsed last.
struct LatestPiece {
  using value_type = std::string_view;

  struct reader {  // NOLINT(readability-identifier-naming): Beast's name.
    template <class Header>
    reader(Header& /*header*/, value_type& value) : piece(&value) {}

    static void init(const boost::optional<std::uint64_t>& /*size*/, beast::error_code& error) {
      error = {};
    }
    std::size_t put(asio::const_buffer bytes, beast::error_code& error) const {
      error = {};
      *piece = {static_cast<const char*>(bytes.data()), bytes.size()};
      return bytes.size();
    }
    static void finish(beast::error_code& error) { error = {}; }

    value_type* piece;
  };
};

struct RequestReader::Parser : beast::http::request_parser<LatestPiece> {};

namespace {

std::string text_of(beast::string_view view) {
  return {view.data(), view.size()};
}

http::Response malformed(std::string_view why) {
  return http::error_response(400, fmt::format("the request is not valid HTTP/1.1: {}", why));
}

/// Proxies may send a whole URL.
std::string path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  if (const std::size_t scheme = target.find("://");
      !target.starts_with('/') && scheme != std::string_view::npos) {
    const std::size_t slash = target.find('/', scheme + 3);
    target = slash == std::string_view::npos ? "/" : target.substr(slash);
  }
  return std::string(target);
}

/// Notes in `head` what one header asks of the server.
Refusal obey_header(std::string_view name, std::string_view value, bool is_http11, Head& head) {
  // Beast takes an unknown coding for no body at all, which a proxy in front may see otherwise.
  if (same_token(name, "Transfer-Encoding") && !(is_http11 && same_token(value, "chunked"))) {
    return malformed("the only Transfer-Encoding is \"chunked\", and HTTP/1.0 has none");
  }
  if (same_token(name, "Content-Encoding") && !value.empty() && !same_token(value, "identity")) {
    const bool is_known =
        same_token(value, "gzip") || same_token(value, "x-gzip") || same_token(value, "deflate");
    if (!is_known || std::exchange(head.is_compressed, true)) {
      return http::error_response(
          415, fmt::format("the Content-Encoding is \"{}\", but must be one gzip or deflate",
                           printable(value)));
    }
  }
  if (same_token(name, "Expect") && is_http11 && !value.empty()) {
    if (!same_token(value, "100-continue")) {
      return http::error_response(417, "the only expectation is \"100-continue\"");
    }
    head.expects_continue = true;
  }
  return std::nullopt;
}

}  // namespace

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {
  // The limits are checked here instead. Beast counts headers anew in each piece that comes.
  parser_->header_limit(2 * most_head_bytes);
  parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

RequestReader::~RequestReader() = default;

bool RequestReader::has_head() const {
  return parser_->is_header_done();
}

bool RequestReader::is_done() const {
  return parser_->is_done();
}

std::optional<std::uint64_t> RequestReader::bytes_to_come() const {
  if (is_done()) {
    return 0;
  }
  const auto bytes = parser_->content_length_remaining();
  return bytes ? std::optional(*bytes) : std::nullopt;
}

Refusal RequestReader::read(std::string_view& input) {
  return has_head() ? read_body(input) : read_head(input);
}

Refusal RequestReader::read_head(std::string_view& input) {
  const std::size_t room = most_head_bytes - head_bytes_;
  const bool is_full = input.size() >= room;
  beast::error_code error;
  const std::size_t used =
      parser_->put(asio::buffer(input.data(), std::min(input.size(), room)), error);
  input.remove_prefix(used);
  head_bytes_ += used;
  const auto& message = parser_->get();
  head.is_head = message.method() == beast::http::verb::head;
  if (error && error != beast::http::error::need_more) {
    return malformed(error.message());
  }
  if ((is_full && !has_head()) ||
      std::distance(message.begin(), message.end()) > most_header_count) {
    return http::error_response(431, fmt::format("the headers are over {} bytes or {} lines",
                                                 most_head_bytes, most_header_count));
  }
  if (!has_head()) {
    return std::nullopt;
  }
  head.keeps_alive = parser_->keep_alive();
  head.request.method = head.is_head ? "GET" : text_of(message.method_string());
  head.request.path = path_of(text_of(message.target()));
  for (const auto& field : message) {
    const auto& [name, value] =
        head.request.headers.emplace_back(text_of(field.name_string()), text_of(field.value()));
    if (Refusal refusal = obey_header(name, value, message.version() == 11, head)) {
      return refusal;
    }
  }
  return std::nullopt;
}

Refusal RequestReader::read_body(std::string_view& input) {
  while (!input.empty() && !is_done()) {
    const std::size_t offered = std::min(input.size(), most_head_bytes);
    beast::error_code error;
    input.remove_prefix(parser_->put(asio::buffer(input.data(), offered), error));
    if (error == beast::http::error::need_more) {
      return offered < most_head_bytes ? Refusal() : malformed("a chunk's line is too long");
    }
    if (error) {
      return malformed(error.message());
    }
    const std::string_view piece = std::exchange(parser_->get().body(), {});
    body_bytes_ += piece.size();
    if (Refusal refusal = body && !piece.empty() ? body->append(piece) : Refusal()) {
      return refusal;
    }
  }
  return std::nullopt;
}

}  // namespace cuactor::detail::serving::http1
