FROM debian:12 AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
    && apt-get install --yes --no-install-recommends /build/duemq_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER duemq
ENV DUEMQ_BIND=0.0.0.0
VOLUME /var/lib/duemq
EXPOSE 9876 9877
HEALTHCHECK CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${DUEMQ_HTTP_PORT:-$((${DUEMQ_PORT:-9876} + 1))}; printf 'GET /health HTTP/1.0\\r\\n\\r\\n' >&3; grep -qx ok <&3"]
ENTRYPOINT ["duemq", "-c", "/etc/duemq/duemq.conf"]
