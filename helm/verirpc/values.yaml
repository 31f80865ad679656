# deployment: pods of its own behind a Service.
# sidecar: only the configuration and monitoring; a parent chart includes "verirpc.sidecar" in its own pods.
mode: deployment

image:
  repository: verirpc       # no image is published: build the Dockerfile and push it to your registry
  tag: ""                   # else the chart's appVersion
  digest: ""                # wins over the tag
  pullPolicy: IfNotPresent

# verirpc's configuration file. It goes into a ConfigMap, so write keys as ${NAME} and put them in a Secret.
# The chart sets server.host, port, opsHost and opsPort, from `listen`.
config:
  # workers: 2              # threads that verify large answers. Else one for each CPU, up to 4
  # archive: { url: "s3://history/verirpc", endpoint: "https://s3.example.com" }   # docs/storage.md
  # server:
  #   apiKeys:
  #     - { key: "${INDEXER_KEY}", name: indexer, rateLimit: 500, methods: [eth_getLogs, "eth_getBlock*"] }
  chains:
    - name: mainnet
      upstreams:
        - ${UPSTREAM_A}
        - ${UPSTREAM_B}
        - ${UPSTREAM_C}
        # - name: alchemy
        #   url: ${ALCHEMY_URL}
        #   billing:                  # docs/billing.md. Pods share a budget only through `valkey`
        #     units: { "*": 20, eth_getLogs: 60 }
        #     price: 0.45             # of a million units
        #     budget: { units: 300000000, per: month }
        # - { name: newcomer, url: "${NEW_URL}", trial: 5% }   # compared with the answers, and has no vote
      # To try verirpc, with clients getting one upstream's answers UNVERIFIED (docs/roll-out.md):
      # observe: { upstream: alchemy, sample: 10% }
      # Or, to trust no provider (docs/deployment.md#an-anchor):
      # chainId: 1
      # anchor:
      #   beacon: ["${BEACON_A}", "${BEACON_B}"]
      #   checkpoint: ${CHECKPOINT}   # from `verirpc checkpoint`. A new pod needs a recent one, unless it has state.existingClaim
      # minBasis: consensus           # refuses blocks that validators have not signed
      # minAssurance: proven          # refuses answers that are only voted on, such as eth_call
    # - name: base
    #   chainId: 8453
    #   anchor: { parent: mainnet }
    #   upstreams: ["${BASE_A}", "${BASE_B}", "${BASE_C}"]

# Existing Secrets, whose every key becomes an environment variable.
secrets: [verirpc]
env: []                     # further variables, as in a container

listen:
  address: 0.0.0.0          # "::" for IPv6. A sidecar's RPC port is on 127.0.0.1 whatever this says
  rpcPort: 8545
  opsPort: 9545             # probes, /status and /metrics

tls:
  existingSecret: ""        # of type kubernetes.io/tls. The RPC port then speaks only HTTPS and WSS; opsPort stays plain

trustedProxies: []          # addresses or ranges of your ingress controller, whose X-Forwarded-For is believed

tracing:
  endpoint: ""              # an OpenTelemetry collector's OTLP/HTTP port, such as http://collector:4318
  sampleRatio: 0.01         # of the calls that bring no traceparent

readinessPath: /readyz      # any chain is ready; /readyz/<name> waits for that one
startupSeconds: 300         # after which a container that has not started is restarted

resources:
  requests: { cpu: 250m, memory: 256Mi }
  limits: { memory: 1Gi }   # raise it with cache.maxSize. With an anchor's worker, keep it at 512Mi or more

securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
  seccompProfile: { type: RuntimeDefault }

state:                      # the finalized block, a halt and the light client's progress
  enabled: true
  existingClaim: ""         # for one pod, whose replacement then has them too. Else they outlive a container, but not its pod

archive:                    # on a claim, or in the bucket that config.archive.url names
  existingClaim: ""         # a PersistentVolumeClaim, mounted read-only. Pods on several nodes need ReadWriteMany
  sync:                     # one more pod, which writes it and follows the chain
    enabled: false
    # from: 19000000        # the first block; required. Each block costs three calls
    chain: ""               # where config has several
    secrets: []             # for this pod alone, such as credentials that may write the bucket. They win over `secrets`
    serviceAccountName: ""  # else that of the proxies

valkey:
  url: ""                   # such as redis://:${VALKEY_PASSWORD}@valkey:6379. The chart does not install one
  mode: standalone          # or sentinel or cluster; `url` is then one or a list of the sentinels, or of the nodes
  primary: ""               # the name under which the sentinels know it. Else mymaster
  sentinelPassword: ""      # such as ${SENTINEL_PASSWORD}. That in `url` is the primary's

evidence:
  enabled: false
  existingClaim: ""         # else the files last as long as the pod

volumes: []                 # further ones; the root file system is read-only
volumeMounts: []

# These need the Prometheus Operator. Enable one monitor; a sidecar has no Service, so it needs the PodMonitor.
serviceMonitor: { enabled: false, interval: 15s, labels: {} }
podMonitor: { enabled: false, interval: 15s, labels: {} }
prometheusRule: { enabled: false, labels: {} }

dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }   # what Grafana's dashboard loader looks for

fullnameOverride: ""

# The rest is for mode: deployment.

replicas: 2
terminationGracePeriodSeconds: 30      # must cover server.shutdownDelay (5s here) and the longest chain timeout

service:
  type: ClusterIP
  sessionAffinity: ClientIP            # a filter lives in the pod that made it
  annotations: {}

ingress:                               # for the RPC port; see docs/deployment.md#an-ingress
  enabled: false
  className: ""
  annotations: {}
  host: ""                             # required, such as rpc.example.com
  path: /
  tls: { secretName: "" }              # the certificate that the controller shows to clients

podDisruptionBudget: { enabled: true, maxUnavailable: 1 }

autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 6, targetCPUUtilizationPercentage: 70 }

networkPolicy:
  enabled: false
  rpcFrom:                             # an empty list admits nobody. With an ingress, add its controller
    - podSelector: {}
  opsFrom:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  egress: []                           # if given, all else is denied, so allow DNS too

serviceAccountName: ""     # an existing one, such as one that is bound to a role that may read the archive's bucket
imagePullSecrets: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []          # else spread over nodes where possible
