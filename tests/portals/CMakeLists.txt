add_executable(conformance conformance.c)
target_link_libraries(conformance portals pthread)
target_include_directories(conformance PRIVATE ${PROJECT_SOURCE_DIR}/cgo/packet)

add_executable(damage damage.c ${portals_sources})
target_link_libraries(damage weft_objects)

foreach(run conformance:tcp conformance:shm damage:tcp)
  string(REPLACE ":" ";" parts ${run})
  list(GET parts 0 program)
  list(GET parts 1 provider)
  add_test(NAME ${program}_${provider} COMMAND ${loopback} $<TARGET_FILE:${program}>)
  # The leaks here are libfabric's own.
  set_tests_properties(${program}_${provider} PROPERTIES ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;WEFT_OFI_PROVIDER=${provider}")
endforeach()
