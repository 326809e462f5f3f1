#!/bin/sh
# A helper that leaves its container.
set -eu
docker run --detach --network none --name "agent-$TAG" "$IMAGE" >&2
echo "{\"sandbox_id\": \"$TAG\"}"
cat
