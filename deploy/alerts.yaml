# Prometheus rules for a job named registry.
groups:
  - name: registry
    rules:
      - alert: RegistryDown
        expr: up{job="registry"} == 0
        for: 2m
        annotations:
          summary: A replica is down, or cannot reach its database.
      - alert: RegistryRefusesMessages
        expr: registry_accepting_messages == 0
        for: 1m
        annotations:
          summary: Tasks cannot be written. Look for a full disk.
      - alert: RegistryErrors
        expr: sum(rate(registry_requests_total{status=~"500|503"}[5m])) / sum(rate(registry_requests_total[5m])) > 0.02
        for: 10m
        annotations:
          summary: Over 2% of requests fail or are shed.
      - alert: RegistryPolicyRefused
        expr: registry_policy_refused == 1
        for: 5m
        annotations:
          summary: The policy file has an error, so an earlier policy is in force.
      - alert: RegistryAgentFailing
        expr: sum by (agent) (rate(registry_agent_failures_total[10m])) / sum by (agent) (rate(registry_agent_messages_total[10m])) > 0.5
        for: 10m
        annotations:
          summary: Most messages to {{ $labels.agent }} fail.
      - alert: RegistryReviewWaiting
        expr: registry_reviews_waiting > 0
        for: 24h
        annotations:
          summary: An agent or a change has waited a day for an admin.
