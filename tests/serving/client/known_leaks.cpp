// gRPC resolves names with c-ares, whose version 1.18 loses a copy of the name when it looks up
// "localhost". LeakSanitizer asks this function what to ignore.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" const char* __lsan_default_suppressions() {
  return "leak:libcares.so\n";
}
