// Prints the error of a request that an actor sends to a device.

#include <iostream>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scoped_actor.hpp>

#include <cuactor/caf.hpp>

int main() {  // NOLINT(bugprone-exception-escape)
  using namespace cuactor;
  caf::actor_system_config config;
  caf::actor_system system(config);
  Runtime runtime{system};
  const caf::actor gpu = actor_of(runtime.open({.backend = Backend::mock}).value()).value();
  const caf::scoped_actor self(system);
  self->request(gpu, caf::infinite, Message(Fill<float>{}))
      .receive([] {}, [](caf::error& error) { std::cout << from_caf_error(error).code << '\n'; });
}
