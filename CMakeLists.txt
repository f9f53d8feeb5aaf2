# Builds Weft's C as a library for C programs. Go programs do not need this.
cmake_minimum_required(VERSION 3.18)
project(Weft VERSION 0.1.0 DESCRIPTION "Eager and rendezvous messages over libfabric" LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(BUILD_SHARED_LIBS "Build a shared library" ON)
option(BUILD_TESTING "Build the tests" ON)
option(WEFT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# libfabric itself is loaded at run time.
find_path(FABRIC_INCLUDE_DIR rdma/fabric.h REQUIRED DOC "libfabric's headers (on Debian and Ubuntu: libfabric-dev)")
include_directories(SYSTEM ${FABRIC_INCLUDE_DIR})
set(system_libraries ${CMAKE_DL_LIBS} pthread)

file(GLOB sources CONFIGURE_DEPENDS cgo/heap/heap.c cgo/packet/*.c cgo/signals/*.c)
list(FILTER sources EXCLUDE REGEX portals_driver)
file(GLOB headers CONFIGURE_DEPENDS cgo/packet/weft_*.h)
add_library(weft_objects OBJECT ${sources})
target_include_directories(weft_objects INTERFACE cgo/packet)
target_link_libraries(weft_objects PUBLIC ${system_libraries})

# Each library has its own copy of those objects, and exports only its own API.
function(add_weft_library name directory public_headers)
  add_library(${name} $<TARGET_OBJECTS:weft_objects> ${ARGN})
  add_library(Weft::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER "${public_headers}" INSTALL_RPATH $ORIGIN)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${directory}>)
  target_link_libraries(${name} PRIVATE ${system_libraries})
endfunction()

file(GLOB portals_sources CONFIGURE_DEPENDS cgo/portals/*.c)
add_weft_library(portals cgo/portals cgo/portals/portals4.h ${portals_sources})
target_compile_definitions(portals PRIVATE WEFT_SAYS_WHY=1)
target_link_options(portals PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cgo/portals/libportals.map)

add_weft_library(weft cgo/packet "${headers}" cgo/packet/portals_driver.c)
target_link_libraries(weft PRIVATE portals)

add_library(nccl-net-weft MODULE $<TARGET_OBJECTS:weft_objects> cgo/nccl/plugin.c cgo/nccl/devices.c)
target_link_libraries(nccl-net-weft PRIVATE ${system_libraries})
target_link_options(nccl-net-weft PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cgo/nccl/plugin.map)
install(TARGETS nccl-net-weft DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
install(TARGETS weft portals EXPORT Weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Weft FILE WeftConfig.cmake NAMESPACE Weft:: DESTINATION ${package_dir})
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake DESTINATION ${package_dir})

# Its paths are relative to itself, so the prefix can be chosen at install time.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(describe package description libraries private)
  file(WRITE ${PROJECT_BINARY_DIR}/${package}.pc "Name: ${package}
Description: ${description}
Version: ${PROJECT_VERSION}
Cflags: -I\${pcfiledir}/${to_headers}
Libs: -L\${pcfiledir}/.. ${libraries}
Libs.private: ${private} -ldl -lpthread
")
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
describe(weft ${PROJECT_DESCRIPTION} -lweft -lportals)
describe(portals "The Portals 4 API over libfabric" -lportals "")

if(BUILD_TESTING AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_testing()
  set(loopback ${PROJECT_SOURCE_DIR}/tests/bin/loopback 120)
  add_subdirectory(tests/packet)
  add_subdirectory(tests/portals)
  add_subdirectory(tests/nccl)
endif()
