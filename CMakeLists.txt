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
add_compile_options(-Wall -Wextra)
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# libfabric itself is loaded at run time.
find_path(FABRIC_INCLUDE_DIR rdma/fabric.h REQUIRED DOC "libfabric's headers (on Debian and Ubuntu: libfabric-dev)")
set(system_libraries ${CMAKE_DL_LIBS} pthread)

file(GLOB sources CONFIGURE_DEPENDS cgo/packet/*.c cgo/signals/*.c)
file(GLOB headers CONFIGURE_DEPENDS cgo/packet/weft_*.h)
add_library(weft_objects OBJECT ${sources})
set_target_properties(weft_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(weft_objects INTERFACE cgo/packet)
target_include_directories(weft_objects SYSTEM PRIVATE ${FABRIC_INCLUDE_DIR})
target_link_libraries(weft_objects PUBLIC ${system_libraries})

add_library(weft $<TARGET_OBJECTS:weft_objects>)
add_library(Weft::weft ALIAS weft)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER "${headers}")
target_include_directories(weft INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cgo/packet>)
target_link_libraries(weft PRIVATE ${system_libraries})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Weft)
install(TARGETS weft EXPORT Weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Weft FILE WeftConfig.cmake NAMESPACE Weft:: DESTINATION ${package_dir})
write_basic_package_version_file(WeftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake DESTINATION ${package_dir})

# Its paths are relative to itself, so the prefix can be chosen at install time.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(WRITE ${PROJECT_BINARY_DIR}/weft.pc "Name: weft
Description: ${PROJECT_DESCRIPTION}
Version: ${PROJECT_VERSION}
Cflags: -I\${pcfiledir}/${to_headers}
Libs: -L\${pcfiledir}/.. -lweft
Libs.private: -ldl -lpthread
")
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(BUILD_TESTING AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_testing()
  add_subdirectory(tests/packet)
endif()
