#!/bin/sh
# Sends one agent's artifact to another by naming its task. Needs jq.
set -eu
delegate() {
	curl -sS --fail-with-body "$REGISTRY_SERVER/v1/delegate" -H "Authorization: Bearer $REGISTRY_TOKEN" --json "$1"
}

research=$(delegate '{"text": "Research signed agent cards"}')
request=$(printf %s "$research" | jq '{text: "Write a briefing from these findings", inputs: [{taskId: .task.id}]}')
briefing=$(delegate "$request")
printf %s "$briefing" | jq -j '.task.artifacts[0].parts[].text'
