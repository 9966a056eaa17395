#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/rest/json_cursor.hpp>
#include <cuactor/serving/rest/json_document.hpp>
#include <cuactor/serving/rest/repository_body.hpp>

namespace cuactor::detail::serving {

Result<RepositoryBody> parse_repository_body(std::string_view body) {
  RepositoryBody parsed;
  if (std::ranges::all_of(body, is_json_space)) {
    return parsed;
  }
  const Result<JsonDocument> document = parse_json_document(body);
  CUACTOR_TRY(document);
  CUACTOR_TRY(read_json_flag(document->root, "ready", parsed.only_ready));
  const Result<const nlohmann::json*> parameters = json_parameters(document->root);
  CUACTOR_TRY(parameters);
  for (const auto& parameter : (*parameters)->items()) {
    parsed.parameters.push_back(parameter.key());
  }
  return parsed;
}

}  // namespace cuactor::detail::serving
