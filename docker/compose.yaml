# The main job across two containers. MPI=openmpi chooses the other library.
#   docker compose -f docker/compose.yaml up --build --exit-code-from north
x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      BASE: ${BASE:-golang:1.26-bookworm}
      MPI: ${MPI:-mpich}
  init: true
  volumes: [keys:/keys]
  networks: [job]

services:
  south:
    <<: *node
    hostname: south
    command: docker/node serve
  north:
    <<: *node
    hostname: north
    depends_on: [south]
    command: docker/node launch south weft threadtest 1 1000000 8

volumes:
  keys:

networks:
  job:
    internal: true
