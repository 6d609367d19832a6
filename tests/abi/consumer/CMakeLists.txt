cmake_minimum_required(VERSION 3.10)
project(consumer C)

foreach(unfit 0.9 1.999 2)
  find_package(cldeform ${unfit} QUIET)
  if(cldeform_FOUND)
    message(FATAL_ERROR "${cldeform_VERSION} was taken for ${unfit}")
  endif()
endforeach()
find_package(cldeform 1.0...<2 REQUIRED)
find_package(cldeform 1.0 REQUIRED)

add_executable(snippet snippet.c)
target_link_libraries(snippet cldeform::cldeform)
