#!/usr/bin/env bash
# Builds dist/registry for this machine's platform, with a checksum. On Linux it
# is linked statically, so it runs on any distribution. The version is the git tag.
set -euo pipefail
cd "$(dirname "$0")/.."

link="-s -w"
if [[ $(go env GOOS) == linux ]]; then
	link+=" -linkmode external -extldflags -static"
fi
CGO_ENABLED=1 go build -trimpath -buildvcs=auto -tags netgo,osusergo,sqlite_omit_load_extension,nomsgpack -ldflags "$link" -o dist/registry ./cmd/registry
(cd dist && shasum -a 256 registry >registry.sha256)
dist/registry version
