# From the repository's root:
#
#   docker build -f containers/Dockerfile -t mcpverify .
#   docker run -p 127.0.0.1:8787:8787 -e MCPVERIFY_TOKEN -e AUDIT_DSN \
#     -v "$PWD/suites:/suites:ro" -v mcpverify:/data mcpverify
#
# A stdio server, and Chromium for suites with pages, go in an image built on this one.

ARG BUILDER=golang:1.26
ARG BASE=debian:stable-slim

FROM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /mcpverify ./cmd/mcpverify

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git tini tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --home-dir /data --create-home mcpverify
COPY --from=build /mcpverify /usr/local/bin/
USER mcpverify
WORKDIR /data
VOLUME /data
EXPOSE 8787
# tini reaps what the servers under test leave behind.
ENTRYPOINT ["tini", "--", "mcpverify"]
CMD ["serve", "/suites/suite.yaml", "--listen", ":8787", "--data", "/data/runs", "--schedule", "0 2 * * *"]
