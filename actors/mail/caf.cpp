#include <cuactor/actors/mail/caf.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
#endif

namespace cuactor::detail {

// "testing" is the one scheduler that starts no threads. The others end the process if the system
// refuses one of theirs. It runs no pooled actor and no delayed message, and ours need neither.
// CAF 1.x still starts threads for its clock, its printer and its pool of detached actors.

#if CAF_MAJOR_VERSION >= 1

void register_mail_types() {
  [[maybe_unused]] static const bool done = [] {
    caf::core::init_global_meta_objects();
    caf::init_global_meta_objects<caf::id_block::cuactor_mail>();
    return true;
  }();
}

OwnConfig::OwnConfig() {
  set("caf.scheduler.policy", "testing");
}

bool is_in_actor() {
  return caf::logger::thread_local_aid() != 0;
}

#else

void register_mail_types() {}

OwnConfig::OwnConfig() {
  set("scheduler.policy", caf::atom("testing"));
}

bool is_in_actor() {
  caf::logger* logger = caf::logger::current_logger();
  return logger != nullptr && logger->thread_local_aid() != 0;
}

#endif

}  // namespace cuactor::detail
