foreach(name engine fuzz)
  add_executable(${name} ${name}.c sim.c)
  target_link_libraries(${name} weft_objects)
  target_link_options(${name} PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The files of cgo/packet and cgo/portals must depend on each other in one direction only.
add_test(NAME layers COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers.sh $<TARGET_OBJECTS:weft_objects> $<TARGET_OBJECTS:portals>)

add_executable(settings settings.c)
target_link_libraries(settings weft_objects)
add_test(NAME settings COMMAND settings)

add_executable(exchange user/exchange.c)
target_link_libraries(exchange weft)
foreach(provider tcp shm sockets udp portals)
  add_test(NAME exchange_${provider} COMMAND ${loopback} $<TARGET_FILE:exchange> ${provider})
  # The leaks here are libfabric's own. The simulated tests look for Weft's.
  set_tests_properties(exchange_${provider} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endforeach()

if(NOT WEFT_SANITIZE)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME installed COMMAND ${loopback} ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/user ${CMAKE_CURRENT_BINARY_DIR}/user
    --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${prefix})
  set_tests_properties(install PROPERTIES FIXTURES_SETUP prefix)
  set_tests_properties(installed PROPERTIES FIXTURES_REQUIRED prefix)
endif()
