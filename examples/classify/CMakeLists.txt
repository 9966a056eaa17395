find_package(CLI11 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

# Reads photos and models.
cuactor_sources(sources files)
add_library(classify_files STATIC ${sources})
target_include_directories(classify_files PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(classify_files SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
target_link_libraries(classify_files
  PUBLIC examples_common
  PRIVATE fmt::fmt JPEG::JPEG PNG::PNG ${EXIF_LIBRARY})
cuactor_join(classify_files files.cpp .)

add_library(classify_networks STATIC network.cpp resnet.cpp vit.cpp)
target_link_libraries(classify_networks PUBLIC classify_files cuactor::cuactor)
cuactor_join(classify_networks networks.cpp .)

add_executable(classify main.cpp)
cuactor_optimise_lightly(main.cpp)
target_link_libraries(classify PRIVATE classify_networks CLI11::CLI11 fmt::fmt)
