// Needs every part of cuactor::serving to link and to start.

#include <iostream>

#include <cuactor/serving.hpp>

int main() {
  using namespace cuactor;
  const Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  const Server server = Server::start(repository, {.http_port = 0, .grpc_port = 0}).value();
  std::cout << server.host() << '\n';
}
