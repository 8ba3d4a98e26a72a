FROM golang:1.27-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN go build -trimpath -o /qoescope ./cmd/qoescope

FROM debian:trixie-slim
RUN useradd --system --uid 8470 qoescope && install -d -o qoescope -m 700 /data
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /qoescope /usr/bin/qoescope
USER qoescope
WORKDIR /data
VOLUME /data
ENTRYPOINT ["qoescope"]
CMD ["--help"]
