# The hub's image: `docker build --tag REGISTRY/fitout:TAG .`. It is for x86-64, where the pinned programs exist.
FROM --platform=linux/amd64 rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package fitout
# Fitout's own downloader checks each program against its pinned checksum.
RUN FITOUT_CACHE_DIR=/cache target/release/fitout tools fetch helm kustomize \
    && install -D --target-directory=/out target/release/fitout /cache/tools/*/helm /cache/tools/*/kustomize

FROM --platform=linux/amd64 debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --home-dir /tmp --no-create-home --shell /usr/sbin/nologin fitout
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/fitout/LICENSE
USER 65532:65532
ENTRYPOINT ["fitout"]
CMD ["hub", "run", "--listen=[::]:8080"]
