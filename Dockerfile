FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --profile dist --path crates/botpace --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home botpace \
    && install -d -o botpace -m 700 /var/lib/botpace
COPY --from=build /installed/bin/botpace /usr/local/bin/
USER botpace
# The admin API stays on the container's loopback, where `docker exec … botpace` finds it.
ENV BOTPACE_LISTEN=0.0.0.0:8480 BOTPACE_DATA_DIR=/var/lib/botpace
VOLUME /var/lib/botpace
EXPOSE 8480
ENTRYPOINT ["botpace"]
CMD ["serve"]
