# docker build -t reprise .
# docker run --rm -v "$PWD:/test" --user "$(id -u)" reprise replay checkout --target https://staging.shop.test
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/reprise/reprise/cmd.version=$VERSION" -o /out/reprise ./cmd/reprise \
    && mkdir -m 1777 /out/tmp /out/test

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
ENV REPRISE_HOME=/tmp/reprise
USER 65532:65532
WORKDIR /test
ENTRYPOINT ["/reprise"]
