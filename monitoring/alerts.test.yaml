# promtool test rules monitoring/alerts.test.yaml
rule_files:
  - ../helm/verirpc/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: one lie alerts at once, and for 15 minutes
    interval: 1m
    input_series:
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="b", check="receiptsRoot"}'
        values: 0x29 1x30
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="a", check="receiptsRoot"}'
        values: 0x60
    alert_rule_test:
      - eval_time: 29m
        alertname: VerirpcLieCaught
        exp_alerts: []
      - eval_time: 30m
        alertname: VerirpcLieCaught
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, upstream: b, check: receiptsRoot }
            exp_annotations:
              summary: b failed the receiptsRoot check on mainnet
              runbook: docs/monitoring.md#verirpcliecaught
      - eval_time: 43m
        alertname: VerirpcLieCaught
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, upstream: b, check: receiptsRoot }
            exp_annotations:
              summary: b failed the receiptsRoot check on mainnet
              runbook: docs/monitoring.md#verirpcliecaught
      - eval_time: 46m
        alertname: VerirpcLieCaught
        exp_alerts: []

  - name: a lie before the first scrape alerts too
    interval: 1m
    input_series:
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="b", check="receiptsRoot"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 1m
        alertname: VerirpcLieCaught
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, upstream: b, check: receiptsRoot }
            exp_annotations:
              summary: b failed the receiptsRoot check on mainnet
              runbook: docs/monitoring.md#verirpcliecaught
      - eval_time: 16m
        alertname: VerirpcLieCaught
        exp_alerts: []

  - name: an old lie does not alert again after a gap in the scrapes
    interval: 1m
    input_series:
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="b", check="receiptsRoot"}'
        values: 1x20 _x20 1x20
    alert_rule_test:
      - eval_time: 45m
        alertname: VerirpcLieCaught
        exp_alerts: []

  - name: a lost quorum alerts, and a blip does not
    interval: 1m
    input_series:
      - series: 'verirpc_chain_ready{chain="mainnet"}'
        values: 1 0 1 1 0x10
      - series: 'verirpc_chain_halted{chain="mainnet"}'
        values: 0x15
    alert_rule_test:
      - eval_time: 1m
        alertname: VerirpcQuorumLost
        exp_alerts: []
      - eval_time: 5m
        alertname: VerirpcQuorumLost
        exp_alerts:
          - exp_labels: { severity: critical, chain: mainnet }
            exp_annotations:
              summary: No quorum confirms the newest blocks of mainnet, so calls are refused
              runbook: docs/monitoring.md#verirpcquorumlost

  - name: a halt alerts at once, and not as a lost quorum
    interval: 1m
    input_series:
      - series: 'verirpc_chain_ready{chain="mainnet"}'
        values: 1 0x10
      - series: 'verirpc_chain_halted{chain="mainnet"}'
        values: 0 1x10
    alert_rule_test:
      - eval_time: 0m
        alertname: VerirpcFinalityViolated
        exp_alerts: []
      - eval_time: 1m
        alertname: VerirpcFinalityViolated
        exp_alerts:
          - exp_labels: { severity: critical, chain: mainnet }
            exp_annotations:
              summary: A quorum contradicted a settled block of mainnet. Pin checkpoint before any restart
              runbook: docs/monitoring.md#verirpcfinalityviolated
      - eval_time: 5m
        alertname: VerirpcQuorumLost
        exp_alerts: []

  - name: a refused key alerts at once, even from before the first scrape, and for 15 minutes
    interval: 1m
    input_series:
      - series: 'verirpc_upstream_denials_total{chain="mainnet", upstream="a"}'
        values: 0x60
      - series: 'verirpc_upstream_denials_total{chain="mainnet", upstream="b"}'
        values: 1x29 2x30
    alert_rule_test:
      - eval_time: 0m
        alertname: VerirpcUpstreamDenied
        exp_alerts: &denied
          - exp_labels: { severity: warning, chain: mainnet, upstream: b }
            exp_annotations:
              summary: b refuses the key or the plan on mainnet
              runbook: docs/monitoring.md#verirpcupstreamdenied
      - eval_time: 29m
        alertname: VerirpcUpstreamDenied
        exp_alerts: []
      - eval_time: 30m
        alertname: VerirpcUpstreamDenied
        exp_alerts: *denied
      - eval_time: 46m
        alertname: VerirpcUpstreamDenied
        exp_alerts: []

  - name: writes of the state that go on failing alert, and a single one does not
    interval: 1m
    input_series:
      - series: 'verirpc_state_writes_total{chain="mainnet", result="failed"}'
        values: 0+60x10
      - series: 'verirpc_state_writes_total{chain="once", result="failed"}'
        values: 0 1x9
    alert_rule_test:
      - eval_time: 7m
        alertname: VerirpcStateNotSaved
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, result: failed }
            exp_annotations:
              summary: The state of mainnet cannot be written, so a restart would lose it
              runbook: docs/monitoring.md#verirpcstatenotsaved

  - name: losing the last spare alerts, unless there never was one or the chain is down
    interval: 1m
    input_series:
      - series: 'verirpc_chain_spare_operators{chain="mainnet"}'
        values: 1x4 0x25
      - series: 'verirpc_chain_ready{chain="mainnet"}'
        values: 1x30
      - series: 'verirpc_chain_operators{chain="mainnet"}'
        values: 3x30
      - series: 'verirpc_chain_quorum{chain="mainnet"}'
        values: 2x30
      - series: 'verirpc_chain_spare_operators{chain="bare"}'
        values: 0x30
      - series: 'verirpc_chain_ready{chain="bare"}'
        values: 1x30
      - series: 'verirpc_chain_operators{chain="bare"}'
        values: 2x30
      - series: 'verirpc_chain_quorum{chain="bare"}'
        values: 2x30
      - series: 'verirpc_chain_spare_operators{chain="down"}'
        values: 0x30
      - series: 'verirpc_chain_ready{chain="down"}'
        values: 0x30
      - series: 'verirpc_chain_operators{chain="down"}'
        values: 3x30
      - series: 'verirpc_chain_quorum{chain="down"}'
        values: 2x30
    alert_rule_test:
      - eval_time: 14m
        alertname: VerirpcOneFailureAway
        exp_alerts: []
      - eval_time: 15m
        alertname: VerirpcOneFailureAway
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: mainnet loses its quorum if one more operator fails
              runbook: docs/monitoring.md#verirpconefailureaway

  - name: a stalled head alerts, and that of an idle or unready chain does not
    interval: 1m
    input_series:
      - series: 'verirpc_head_age_seconds{chain="mainnet"}'
        values: 0+60x10
      - series: 'verirpc_chain_ready{chain="mainnet"}'
        values: 1x10
      - series: 'verirpc_head_age_seconds{chain="idle"}'
        values: 75x10
      - series: 'verirpc_chain_ready{chain="idle"}'
        values: 1x10
      - series: 'verirpc_head_age_seconds{chain="down"}'
        values: 0+60x10
      - series: 'verirpc_chain_ready{chain="down"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 5m
        alertname: VerirpcHeadStalled
        exp_alerts: []
      - eval_time: 6m
        alertname: VerirpcHeadStalled
        exp_alerts:
          - exp_labels: { severity: critical, chain: mainnet }
            exp_annotations:
              summary: The head of mainnet is 6m 0s old
              runbook: docs/monitoring.md#verirpcheadstalled

  - name: refusals alert when they are both many and a large share
    interval: 1m
    input_series:
      - series: 'verirpc_requests_total{chain="mainnet", method="eth_getLogs", outcome="proven"}'
        values: 0+80x20
      - series: 'verirpc_requests_total{chain="mainnet", method="eth_call", outcome="refused"}'
        values: 0+20x20
      - series: 'verirpc_requests_total{chain="busy", method="eth_getLogs", outcome="proven"}'
        values: 0+1000x20
      - series: 'verirpc_requests_total{chain="busy", method="eth_call", outcome="refused"}'
        values: 0+20x20
      - series: 'verirpc_requests_total{chain="quiet", method="eth_getLogs", outcome="proven"}'
        values: 0+1x20
      - series: 'verirpc_requests_total{chain="quiet", method="eth_call", outcome="refused"}'
        values: 0+1x20
    alert_rule_test:
      - eval_time: 4m
        alertname: VerirpcRefusalsRising
        exp_alerts: []
      - eval_time: 10m
        alertname: VerirpcRefusalsRising
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: 20% of the calls on mainnet are refused
              runbook: docs/monitoring.md#verirpcrefusalsrising

  - name: a dead verirpc alerts, and another dead target does not
    interval: 1m
    input_series:
      - series: 'up{job="rpc", instance="one"}'
        values: 1 1 0x60
      - series: 'verirpc_chain_ready{job="rpc", instance="one", chain="mainnet"}'
        values: 1 1 stale
      - series: 'up{job="other", instance="two"}'
        values: 0x60
    alert_rule_test:
      - eval_time: 3m
        alertname: VerirpcDown
        exp_alerts: []
      - eval_time: 60m
        alertname: VerirpcDown
        exp_alerts:
          - exp_labels: { severity: critical, job: rpc, instance: one }
            exp_annotations:
              summary: verirpc at one cannot be scraped, so its other alerts are silent
              runbook: docs/monitoring.md#verirpcdown

  - name: an unknown form alerts for an hour, and an unknown fork until it has come
    interval: 1m
    input_series:
      - series: 'verirpc_unknown_forms_total{chain="base", outcome="voted"}'
        values: 0x89 1x90
      - series: 'verirpc_unknown_fork_timestamp_seconds{chain="mainnet"}'
        values: 0x89 1800000000x30 0x60
    alert_rule_test:
      - eval_time: 89m
        alertname: VerirpcUnknownForm
        exp_alerts: []
      - eval_time: 90m
        alertname: VerirpcUnknownForm
        exp_alerts:
          - exp_labels: { severity: warning, chain: base, outcome: voted }
            exp_annotations:
              summary: base has a form that verirpc does not know (voted). Upgrade, or set family
              runbook: docs/monitoring.md#verirpcunknownform
      - eval_time: 155m
        alertname: VerirpcUnknownForm
        exp_alerts: []
      - eval_time: 90m
        alertname: VerirpcUnknownForkAhead
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: mainnet forks at 2027-01-15 08:00:00 +0000 UTC, and this release does not list that. Upgrade
              runbook: docs/monitoring.md#verirpcunknownforkahead
      - eval_time: 125m
        alertname: VerirpcUnknownForkAhead
        exp_alerts: []

  - name: an anchor that stays down alerts, and a short gap or a halted chain does not
    interval: 1m
    input_series:
      - series: 'verirpc_anchor_up{chain="mainnet"}'
        values: 1 0x3 1x4 0x9 1x5
      - series: 'verirpc_chain_halted{chain="mainnet"}'
        values: 0x25
      - series: 'verirpc_anchor_up{chain="halted"}'
        values: 0x25
      - series: 'verirpc_chain_halted{chain="halted"}'
        values: 1x25
    alert_rule_test:
      - eval_time: 4m
        alertname: VerirpcAnchorDown
        exp_alerts: []
      - eval_time: 14m
        alertname: VerirpcAnchorDown
        exp_alerts: []
      - eval_time: 15m
        alertname: VerirpcAnchorDown
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: The anchor of mainnet is down, so new blocks rest on the quorum or are refused
              runbook: docs/monitoring.md#verirpcanchordown
      - eval_time: 20m
        alertname: VerirpcAnchorDown
        exp_alerts: []

  - name: a beacon's lie alerts at once, even from before the first scrape, and not as an upstream's
    interval: 1m
    input_series:
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="x", check="beaconProof"}'
        values: 1x60
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="y", check="beaconSignature"}'
        values: 0x29 1x30
    alert_rule_test:
      - eval_time: 1m
        alertname: VerirpcBeaconLied
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, upstream: x, check: beaconProof }
            exp_annotations:
              summary: The beacon x failed the beaconProof check on mainnet
              runbook: docs/monitoring.md#verirpcbeaconlied
      - eval_time: 30m
        alertname: VerirpcBeaconLied
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet, upstream: y, check: beaconSignature }
            exp_annotations:
              summary: The beacon y failed the beaconSignature check on mainnet
              runbook: docs/monitoring.md#verirpcbeaconlied
      - eval_time: 46m
        alertname: VerirpcBeaconLied
        exp_alerts: []
      - eval_time: 1m
        alertname: VerirpcLieCaught
        exp_alerts: []
      - eval_time: 30m
        alertname: VerirpcLieCaught
        exp_alerts: []

  - name: an upstream that stays off the signed chain alerts, and one reorg of a signed block does not
    interval: 1m
    input_series:
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="a", check="signedChain"}'
        values: 0x29 3x30
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="b", check="signedChain"}'
        values: 0x29 3+5x5 28x24
      - series: 'verirpc_failed_checks_total{chain="mainnet", upstream="c", check="signedChain"}'
        values: 2x60
    alert_rule_test:
      - eval_time: 30m
        alertname: VerirpcSignedChainContradicted
        exp_alerts: []
      - eval_time: 31m
        alertname: VerirpcSignedChainContradicted
        exp_alerts:
          - exp_labels: { severity: critical, chain: mainnet, upstream: b, check: signedChain }
            exp_annotations:
              summary: b follows another branch of mainnet than the validators signed
              runbook: docs/monitoring.md#verirpcsignedchaincontradicted
      - eval_time: 51m
        alertname: VerirpcSignedChainContradicted
        exp_alerts: []
      - eval_time: 1m
        alertname: VerirpcLieCaught
        exp_alerts: []
      - eval_time: 31m
        alertname: VerirpcLieCaught
        exp_alerts: []

  - name: observing alerts at once, and makes a lost quorum a warning that speaks of no refusals
    interval: 1m
    input_series:
      - series: 'verirpc_chain_observing{chain="mainnet"}'
        values: 1x5 0x5
      - series: 'verirpc_chain_ready{chain="mainnet"}'
        values: 0x11
    alert_rule_test:
      - eval_time: 0m
        alertname: VerirpcObserving
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: "Answers on mainnet are NOT VERIFIED: it is observing one upstream"
              runbook: docs/monitoring.md#verirpcobserving
      - eval_time: 6m
        alertname: VerirpcObserving
        exp_alerts: []
      - eval_time: 5m
        alertname: VerirpcQuorumLost
        exp_alerts:
          - exp_labels: { severity: warning, chain: mainnet }
            exp_annotations:
              summary: No quorum confirms the newest blocks of mainnet, which is observing, so subscriptions stall
              runbook: docs/monitoring.md#verirpcquorumlost
      - eval_time: 8m
        alertname: VerirpcQuorumLost
        exp_alerts:
          - exp_labels: { severity: critical, chain: mainnet }
            exp_annotations:
              summary: No quorum confirms the newest blocks of mainnet, so calls are refused
              runbook: docs/monitoring.md#verirpcquorumlost

  - name: the observed upstream's outage or pause alerts, and another's does not
    interval: 1m
    input_series:
      - series: 'verirpc_chain_observing{chain="mainnet"}'
        values: 1x5
      - series: 'verirpc_comparisons_total{chain="mainnet", upstream="a", method="unknown", outcome="matched"}'
        values: 0x5
      - series: 'verirpc_upstream_answering{chain="mainnet", upstream="a"}'
        values: 1 1 0 0 1 1
      - series: 'verirpc_upstream_paused{chain="mainnet", upstream="a"}'
        values: 0x3 1 1
      - series: 'verirpc_upstream_answering{chain="mainnet", upstream="b"}'
        values: 0x5
      - series: 'verirpc_chain_observing{chain="base"}'
        values: 0x5
      - series: 'verirpc_comparisons_total{chain="base", upstream="once-on-trial", method="unknown", outcome="matched"}'
        values: 0x5
      - series: 'verirpc_upstream_answering{chain="base", upstream="once-on-trial"}'
        values: 0x5
    alert_rule_test:
      - eval_time: 2m
        alertname: VerirpcObservedUpstreamDown
        exp_alerts: []
      - eval_time: 3m
        alertname: VerirpcObservedUpstreamDown
        exp_alerts: &observedDown
          - exp_labels: { severity: critical, chain: mainnet, upstream: a }
            exp_annotations:
              summary: a does not answer, and clients of mainnet depend on it alone
              runbook: docs/monitoring.md#verirpcobservedupstreamdown
      - { eval_time: 5m, alertname: VerirpcObservedUpstreamDown, exp_alerts: *observedDown }

  - name: a shared budget alerts once for all replicas, as low and then as spent, until it renews
    interval: 1m
    input_series:
      - { series: 'verirpc_budget_units{instance="one", account="alchemy"}', values: 100x3 }
      - { series: 'verirpc_budget_units{instance="two", account="alchemy"}', values: 100x3 }
      - { series: 'verirpc_budget_used_units{instance="one", account="alchemy"}', values: 60 85 100 0 }
      - { series: 'verirpc_budget_used_units{instance="two", account="alchemy"}', values: 60 84 99 0 }
      - { series: 'verirpc_budget_low{instance="one", account="alchemy"}', values: 0 1 1 0 }
      - { series: 'verirpc_budget_low{instance="two", account="alchemy"}', values: 0 1 1 0 }
      - { series: 'verirpc_budget_renewal_timestamp_seconds{instance="one", account="alchemy"}', values: 86400x3 }
      - { series: 'verirpc_budget_renewal_timestamp_seconds{instance="two", account="alchemy"}', values: 86400x3 }
    alert_rule_test:
      - { eval_time: 0m, alertname: VerirpcBudgetLow, exp_alerts: [] }
      - eval_time: 1m
        alertname: VerirpcBudgetLow
        exp_alerts:
          - exp_labels: { severity: warning, account: alchemy }
            exp_annotations:
              summary: 85% of the budget of alchemy is used
              runbook: docs/monitoring.md#verirpcbudgetlow
      - { eval_time: 1m, alertname: VerirpcBudgetSpent, exp_alerts: [] }
      - { eval_time: 2m, alertname: VerirpcBudgetLow, exp_alerts: [] }
      - eval_time: 2m
        alertname: VerirpcBudgetSpent
        exp_alerts:
          - exp_labels: { severity: warning, account: alchemy }
            exp_annotations:
              summary: The budget of alchemy is spent until 1970-01-02 00:00:00 +0000 UTC
              runbook: docs/monitoring.md#verirpcbudgetspent
      - { eval_time: 3m, alertname: VerirpcBudgetSpent, exp_alerts: [] }

  - name: a certificate alerts in its last week, until it is renewed
    interval: 1m
    input_series:
      - series: 'verirpc_tls_expiry_timestamp_seconds{instance="one"}'
        values: 604890x3 7776000
    alert_rule_test:
      - { eval_time: 1m, alertname: VerirpcCertificateExpiring, exp_alerts: [] }
      - eval_time: 2m
        alertname: VerirpcCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, instance: one }
            exp_annotations:
              summary: The certificate of one is valid only until 1970-01-08 00:01:30 +0000 UTC
              runbook: docs/monitoring.md#verirpccertificateexpiring
      - { eval_time: 4m, alertname: VerirpcCertificateExpiring, exp_alerts: [] }
