add_executable(ring ring.c)
target_include_directories(ring PRIVATE ${PROJECT_SOURCE_DIR}/cgo/packet)
target_link_libraries(ring ${CMAKE_DL_LIBS})
add_dependencies(ring nccl-net-weft)
foreach(provider tcp shm)
  add_test(NAME ring_${provider} COMMAND ${loopback} $<TARGET_FILE:ring> $<TARGET_FILE:nccl-net-weft>)
  # The leaks here are libfabric's own. The test itself looks for growth.
  set_tests_properties(ring_${provider} PROPERTIES ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;WEFT_OFI_PROVIDER=${provider};WEFT_PEER_TIMEOUT=2s")
endforeach()
