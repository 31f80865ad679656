# Prometheus alert rules for verirpc. Each has a runbook in docs/monitoring.md.
groups:
  - name: verirpc
    rules:
      - alert: VerirpcLieCaught
        # The second half is for a lie that came before the first scrape, which increase() cannot see.
        # The anchor's checks have alerts of their own.
        expr: |
          increase(verirpc_failed_checks_total{check!~"signedChain|beacon.+"}[15m]) > 0
          or
          (verirpc_failed_checks_total{check!~"signedChain|beacon.+"} > 0
            unless last_over_time(verirpc_failed_checks_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.upstream }} failed the {{ $labels.check }} check on {{ $labels.chain }}"
          runbook: docs/monitoring.md#verirpcliecaught

      - alert: VerirpcQuorumLost
        expr: verirpc_chain_ready == 0 unless verirpc_chain_halted == 1 unless verirpc_chain_observing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No quorum confirms the newest blocks of {{ $labels.chain }}, so calls are refused"
          runbook: docs/monitoring.md#verirpcquorumlost

      - alert: VerirpcQuorumLost
        # An observing chain still answers calls.
        expr: verirpc_chain_ready == 0 and verirpc_chain_observing == 1 unless verirpc_chain_halted == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "No quorum confirms the newest blocks of {{ $labels.chain }}, which is observing, so subscriptions stall"
          runbook: docs/monitoring.md#verirpcquorumlost

      - alert: VerirpcOneFailureAway
        # A chain that was configured without a spare would alert for ever.
        expr: |
          verirpc_chain_spare_operators == 0
          and verirpc_chain_ready == 1
          and verirpc_chain_operators > verirpc_chain_quorum
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.chain }} loses its quorum if one more operator fails"
          runbook: docs/monitoring.md#verirpconefailureaway

      - alert: VerirpcUpstreamDenied
        # The second half is for a denial that came before the first scrape, which increase() cannot see.
        expr: |
          increase(verirpc_upstream_denials_total[15m]) > 0
          or
          (verirpc_upstream_denials_total > 0 unless last_over_time(verirpc_upstream_denials_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.upstream }} refuses the key or the plan on {{ $labels.chain }}"
          runbook: docs/monitoring.md#verirpcupstreamdenied

      - alert: VerirpcHeadStalled
        # An idle chain is polled once a minute, so a healthy head can be over a minute old.
        expr: verirpc_head_age_seconds > 180 and verirpc_chain_ready == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The head of {{ $labels.chain }} is {{ $value | humanizeDuration }} old"
          runbook: docs/monitoring.md#verirpcheadstalled

      - alert: VerirpcFinalityViolated
        expr: verirpc_chain_halted == 1
        labels:
          severity: critical
        annotations:
          summary: "A quorum contradicted a settled block of {{ $labels.chain }}. Pin checkpoint before any restart"
          runbook: docs/monitoring.md#verirpcfinalityviolated

      - alert: VerirpcAnchorDown
        expr: verirpc_anchor_up == 0 unless verirpc_chain_halted == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The anchor of {{ $labels.chain }} is down, so new blocks rest on the quorum or are refused"
          runbook: docs/monitoring.md#verirpcanchordown

      - alert: VerirpcBeaconLied
        # The second half is for a lie that came before the first scrape, which increase() cannot see.
        expr: |
          increase(verirpc_failed_checks_total{check=~"beacon.+"}[15m]) > 0
          or
          (verirpc_failed_checks_total{check=~"beacon.+"} > 0
            unless last_over_time(verirpc_failed_checks_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "The beacon {{ $labels.upstream }} failed the {{ $labels.check }} check on {{ $labels.chain }}"
          runbook: docs/monitoring.md#verirpcbeaconlied

      - alert: VerirpcSignedChainContradicted
        # An honest upstream fails this check a few times when a signed block is reorganised.
        expr: increase(verirpc_failed_checks_total{check="signedChain"}[15m]) > 5
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.upstream }} follows another branch of {{ $labels.chain }} than the validators signed"
          runbook: docs/monitoring.md#verirpcsignedchaincontradicted

      - alert: VerirpcStateNotSaved
        expr: increase(verirpc_state_writes_total{result="failed"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The state of {{ $labels.chain }} cannot be written, so a restart would lose it"
          runbook: docs/monitoring.md#verirpcstatenotsaved

      - alert: VerirpcRefusalsRising
        # The floor of 10 keeps a few refusals on a quiet proxy from counting as a trend.
        expr: |
          sum without (method, outcome) (increase(verirpc_requests_total{outcome="refused"}[5m]))
            / sum without (method, outcome) (increase(verirpc_requests_total[5m])) > 0.05
          and sum without (method, outcome) (increase(verirpc_requests_total{outcome="refused"}[5m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls on {{ $labels.chain }} are refused"
          runbook: docs/monitoring.md#verirpcrefusalsrising

      - alert: VerirpcUnknownForm
        # The second half is for a form that came before the first scrape, which increase() cannot see.
        expr: |
          increase(verirpc_unknown_forms_total[1h]) > 0
          or
          (verirpc_unknown_forms_total > 0 unless last_over_time(verirpc_unknown_forms_total[1h] offset 1h))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.chain }} has a form that verirpc does not know ({{ $labels.outcome }}). Upgrade, or set family"
          runbook: docs/monitoring.md#verirpcunknownform

      - alert: VerirpcUnknownForkAhead
        expr: verirpc_unknown_fork_timestamp_seconds > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.chain }} forks at {{ $value | humanizeTimestamp }}, and this release does not list that. Upgrade"
          runbook: docs/monitoring.md#verirpcunknownforkahead

      - alert: VerirpcObserving
        expr: verirpc_chain_observing == 1
        labels:
          severity: warning
        annotations:
          summary: "Answers on {{ $labels.chain }} are NOT VERIFIED: it is observing one upstream"
          runbook: docs/monitoring.md#verirpcobserving

      - alert: VerirpcObservedUpstreamDown
        # Of the upstreams with a vote, the observed one is that whose answers are compared.
        expr: |
          (verirpc_upstream_answering == 0 or verirpc_upstream_paused == 1)
          and ignoring (method, outcome) verirpc_comparisons_total
          and ignoring (upstream) verirpc_chain_observing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.upstream }} does not answer, and clients of {{ $labels.chain }} depend on it alone"
          runbook: docs/monitoring.md#verirpcobservedupstreamdown

      - alert: VerirpcBudgetLow
        # Replicas that share Valkey all report the same total, so they raise one alert.
        expr: |
          max by (namespace, job, account) (
            verirpc_budget_used_units / verirpc_budget_units and verirpc_budget_low == 1
          ) < 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the budget of {{ $labels.account }} is used"
          runbook: docs/monitoring.md#verirpcbudgetlow

      - alert: VerirpcBudgetSpent
        # A warning, since QuorumLost or RefusalsRising follows if clients suffer from it.
        expr: |
          max by (namespace, job, account) (
            verirpc_budget_renewal_timestamp_seconds and verirpc_budget_used_units >= verirpc_budget_units
          )
        labels:
          severity: warning
        annotations:
          summary: "The budget of {{ $labels.account }} is spent until {{ $value | humanizeTimestamp }}"
          runbook: docs/monitoring.md#verirpcbudgetspent

      - alert: VerirpcCertificateExpiring
        expr: verirpc_tls_expiry_timestamp_seconds < time() + 7 * 86400
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} is valid only until {{ $value | humanizeTimestamp }}"
          runbook: docs/monitoring.md#verirpccertificateexpiring

      - alert: VerirpcDown
        # The job's name is not known here, so a target counts as verirpc if it has had verirpc's metrics.
        expr: up == 0 and on (job, instance) last_over_time(verirpc_chain_ready[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "verirpc at {{ $labels.instance }} cannot be scraped, so its other alerts are silent"
          runbook: docs/monitoring.md#verirpcdown
