#include <cuactor/serving.hpp>
