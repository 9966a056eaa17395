find_package(CLI11 REQUIRED)

add_executable(train data.cpp main.cpp network.cpp)
cuactor_optimise_lightly(main.cpp)
cuactor_join(train train.cpp .)
target_link_libraries(train PRIVATE cuactor::cuactor CLI11::CLI11 fmt::fmt)
