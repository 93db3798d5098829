FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package kubectl-cleanup \
    && mkdir -p /volumes/state /volumes/cache

FROM debian:bookworm-slim
# For a kubeconfig that names no authority of its own.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /volumes/ /
COPY --from=build /source/target/release/kubectl-cleanup /usr/local/bin/
COPY LICENSE /usr/share/doc/kubectl-cleanup/
# The only folders that it writes to: the journal, and compiled policies.
ENV HOME=/state XDG_STATE_HOME=/state XDG_CACHE_HOME=/cache TMPDIR=/cache
# A number, since Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["kubectl-cleanup"]
