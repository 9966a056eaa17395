#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <string_view>

#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <netdb.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/addresses.hpp>

namespace cuactor::detail::serving {
namespace {

struct NodeAddress {
  /// Without brackets.
  std::string host{};
  std::uint16_t port = 0;

  [[nodiscard]] bool is_ipv6() const { return host.find(':') != std::string::npos; }
  [[nodiscard]] std::string text() const {
    return is_ipv6() ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
  }
  bool operator<(const NodeAddress& other) const { return text() < other.text(); }
};

bool is_ip_address(int family, const std::string& host) {
  in6_addr parsed{};
  return host.find('\0') == std::string::npos && inet_pton(family, host.c_str(), &parsed) == 1;
}

/// It holds for IPv4 addresses too, and for nothing that has a meaning in a URI.
bool is_host_name(std::string_view host) {
  return !host.empty() && std::ranges::all_of(host, [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '.' || letter == '-' || letter == '_';
  });
}

Result<NodeAddress> parse_node_address(std::string_view given, bool has_tls) {
  std::string_view text = given;
  // As cuactor-serve prints it.
  if (const std::string_view scheme = has_tls ? "grpcs://" : "grpc://"; text.starts_with(scheme)) {
    text.remove_prefix(scheme.size());
  }
  const std::size_t colon = std::min(text.rfind(':'), text.size());
  const std::string_view host = text.substr(0, colon);
  const std::string port(text.substr(std::min(colon + 1, text.size())));
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');

  NodeAddress address{.host = std::string(has_brackets ? host.substr(1, host.size() - 2) : host)};
  const char* const end = port.data() + port.size();
  if (std::from_chars(port.data(), end, address.port).ptr != end || address.port == 0 ||
      !(has_brackets ? is_ip_address(AF_INET6, address.host) : is_host_name(host))) {
    return invalid(
        "the address \"{}\" must be one host and a port from 1 to 65535, as in "
        "gpu1.example.com:8001, 10.0.0.1:8001 or [fd00::1]:8001",
        printable(given));
  }
  return address;
}

Result<void> look_up_node(const NodeAddress& name, std::set<NodeAddress>& nodes) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.host.c_str(), nullptr, &hints, &first); error != 0) {
    return failure(ErrorCode::unavailable, "the name {} does not resolve: {}", printable(name.host),
                   gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      nodes.insert({host.data(), name.port});
    }
  }
  return {};
}

Result<std::string> uri_of_nodes(const std::set<NodeAddress>& given) {
  if (given.size() == 1) {
    return "dns:///" + given.begin()->text();
  }
  std::set<NodeAddress> nodes;
  for (const NodeAddress& address : given) {
    CUACTOR_TRY(look_up_node(address, nodes));
  }
  // One of gRPC's lists has one family. But IPv6 has a way to spell an IPv4 address.
  const bool has_ipv6 = std::ranges::any_of(nodes, &NodeAddress::is_ipv6);
  std::vector<std::string> list;
  list.reserve(nodes.size());
  for (NodeAddress node : nodes) {
    if (has_ipv6 && !node.is_ipv6()) {
      node.host.insert(0, "::ffff:");
    }
    list.push_back(node.text());
  }
  return fmt::format("{}:{}", has_ipv6 ? "ipv6" : "ipv4", fmt::join(list, ","));
}

Result<std::string> authority_of_nodes(const std::set<NodeAddress>& nodes,
                                       const RemoteOptions& options) {
  const NodeAddress& first = *nodes.begin();
  if (const std::string& name = options.server_name; !name.empty()) {
    if (!is_host_name(name) && !is_ip_address(AF_INET6, name)) {
      return invalid("server_name is \"{}\", but must be a host, without a port", printable(name));
    }
    return is_host_name(name) ? name : fmt::format("[{}]", name);
  }
  for (const NodeAddress& other : nodes) {
    if (options.tls && other.host != first.host) {
      return invalid(
          "TLS checks one name for all nodes, but the addresses have {} and {}. Set server_name to "
          "a name that every node's certificate has",
          printable(first.host), printable(other.host));
    }
  }
  return first.text();
}

}  // namespace

Result<Target> find_target(const std::vector<std::string>& addresses,
                           const RemoteOptions& options) {
  if (addresses.empty()) {
    return invalid("it needs at least one address");
  }
  std::set<NodeAddress> nodes;
  for (const std::string& address : addresses) {
    const Result<NodeAddress> node = parse_node_address(address, options.tls.has_value());
    CUACTOR_TRY(node);
    nodes.insert(*node);
  }
  const Result<std::string> authority = authority_of_nodes(nodes, options);
  CUACTOR_TRY(authority);
  const Result<std::string> uri = uri_of_nodes(nodes);
  CUACTOR_TRY(uri);
  return Target{.uri = *uri, .authority = *authority};
}

}  // namespace cuactor::detail::serving
