# A user's project, which finds the installed library in both ways.
cmake_minimum_required(VERSION 3.18)
project(user C)

find_package(Weft REQUIRED)
add_executable(with_cmake exchange.c)
target_link_libraries(with_cmake Weft::weft)

find_package(PkgConfig REQUIRED)
pkg_check_modules(weft REQUIRED IMPORTED_TARGET weft)
add_executable(with_pkg_config exchange.c)
target_link_libraries(with_pkg_config PkgConfig::weft)

add_custom_target(run ALL COMMAND with_cmake COMMAND with_pkg_config)
