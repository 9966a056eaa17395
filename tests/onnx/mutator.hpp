#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace cuactor::test {

/// Damages protobuf messages. A flipped byte mostly breaks a length, and the file is then rejected
/// at once. So this descends to one field, changes that, and writes the lengths around it anew.
class Mutator {
 public:
  explicit Mutator(std::uint32_t seed) : random_(seed) {}

  /// Collects a file's fields, which mutants then get at the same kind of place.
  void learn(std::string_view file) { learn(file, 0, 0); }
  /// `file` with one to three changes.
  std::string mutant(std::string file);
  /// A random number from 0 to `count` - 1, the same with every standard library.
  std::size_t below(std::size_t count) { return random_() % count; }

 private:
  /// Stands for the numbers of the last two fields on the way to a message.
  using Place = std::uint32_t;

  void learn(std::string_view message, Place place, int depth);
  std::string change_message(std::string_view message, Place place);
  std::string change_bytes(std::string bytes);
  std::int64_t awkward_integer(std::int64_t old);

  std::mt19937 random_;
  std::map<Place, std::vector<std::string>> known_fields_;
};

/// How many mutants to try: `usual` times the number in CUACTOR_FUZZ, if that is set.
std::size_t mutant_count(std::size_t usual);

}  // namespace cuactor::test
