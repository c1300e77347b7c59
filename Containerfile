# podman build -t seawall .    (or: docker build -f Containerfile -t seawall .)
# scripts/image makes the same image with no daemon, and pulls nothing.
FROM docker.io/library/debian:12-slim AS build
COPY . /src
RUN /src/scripts/image --root /image && chown 65532:65532 /image/var/lib/seawall

FROM scratch
COPY --from=build /image /
USER 65532:65532
WORKDIR /var/lib/seawall
ENV PATH=/usr/bin
ENV STATE_DIRECTORY=/var/lib/seawall
ENTRYPOINT ["/usr/bin/seawall"]
CMD ["--help"]
