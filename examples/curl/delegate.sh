#!/bin/sh
# Lets the registry pick an agent for a request, and prints its choice, its reason and the result.
curl -sS --fail-with-body "$REGISTRY_SERVER/v1/delegate" -H "Authorization: Bearer $REGISTRY_TOKEN" \
	--json '{"text": "Research signed agent cards"}'
