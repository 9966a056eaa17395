#pragma once

// CUACTOR_ASAN and CUACTOR_TSAN are 1 under that sanitizer, and otherwise 0. g++ and Clang tell in
// different ways.

#ifdef __has_feature
#define CUACTOR_HAS_FEATURE(name) __has_feature(name)
#else
#define CUACTOR_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || CUACTOR_HAS_FEATURE(address_sanitizer)
#define CUACTOR_ASAN 1
#else
#define CUACTOR_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || CUACTOR_HAS_FEATURE(thread_sanitizer)
#define CUACTOR_TSAN 1
#else
#define CUACTOR_TSAN 0
#endif
