# Weft with one MPI. From the repository's root:
#   docker build -f docker/Dockerfile --build-arg MPI=openmpi -t weft:openmpi .
#   docker run --rm weft:openmpi
# BASE is any Debian or Ubuntu image that has Go in /usr/local/go.
ARG BASE=golang:1.26-bookworm
FROM ${BASE}
ARG MPI=mpich

RUN case "$MPI" in mpich) mpi=mpich ;; openmpi) mpi=openmpi-bin ;; *) echo "MPI is $MPI, not mpich or openmpi" >&2; exit 1 ;; esac && \
    apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        "$mpi" gcc libc6-dev libfabric-dev ca-certificates openssh-client openssh-server && \
    rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* && \
    useradd --create-home --password '*' weft && install -d -o weft -m 700 /keys

# Open MPI refuses root, and more ranks than cores, unless it is told.
ENV PATH=/usr/local/go/bin:/usr/local/bin:$PATH GOMODCACHE=/opt/modules GOFLAGS=-buildvcs=false \
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1

WORKDIR /opt/weft
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -o /usr/local/bin/weft ./cmd/weft && chmod -R a+rX /opt/weft /opt/modules

USER weft
CMD ["docker/check"]
