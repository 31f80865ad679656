# Every key is shown. One that is commented out is optional; the others have the value shown as their default,
# except for `name`, `url` and `operator`. ${NAME} and ${NAME:-default} in a value come from the environment.

server:
  host: 127.0.0.1
  port: 8545
  # opsPort: 9545           # moves /healthz, /readyz, /status, /metrics and the page to a listener of their own
  # opsHost: 0.0.0.0        # that listener's address. Else: host
  allowedOrigins: []        # web pages that may call, such as https://app.example.com, beside local ones and extensions
  allowedHosts: []          # names that clients may reach it by, beside localhost and IP addresses
  trustedProxies: []        # addresses or ranges of your ingress, such as 10.0.0.0/8, whose X-Forwarded-For is believed
  # publicUrl: https://rpc.example.com   # what the status page tells wallets to use. Else: where the page was opened
  # tls:                    # for the RPC port. The files are read again when they change
  #   cert: ./tls.crt
  #   key: ./tls.key
  apiKeys: []               # if any, a client must send one: as X-API-Key, as a Bearer token, or at /key/KEY/mainnet.
                            # Each is a bare key, or { key, name, rateLimit, methods }; see docs/security.md
  # rateLimit: 100          # calls a second for each key, or else each address
  maxRequests: 4096         # in flight; more are refused at once
  maxUnsentSize: 512MiB     # of replies and events that clients have yet to read; one client gets half
  sendTimeout: 60s          # a client whose reply makes no progress for this long is dropped
  shutdownDelay: 0s         # how long it goes on serving, with readiness off, after SIGTERM
  websocket:
    maxConnections: 10000
    maxSubscriptions: 100000  # of all connections together
    maxBufferedSize: 32MiB  # of events for one client; a slower reader is closed
    pingInterval: 30s       # a client that does not answer by the next ping is dropped

log:
  level: info               # debug, info, warn, error or silent

cache:
  maxSize: 64MiB            # verified data of all chains together
  # valkey: redis://127.0.0.1:6379   # replicas share blocks and receipts through this Valkey or Redis
  valkeyMode: standalone    # or sentinel or cluster; `valkey` is then one or a list of the sentinels, or of the nodes
  valkeyPrimary: mymaster   # the name under which the sentinels know the primary
  # valkeySentinelPassword: secret   # if the sentinels have one. That in the URL is the primary's
  valkeyTtl: 1h             # how long an entry stays there

# workers: 2                # threads that verify large answers. By default one for each CPU, up to 4; at least 1 with beacons

state:
  # dir: ./state            # the finalized block, a halt and the light client's progress outlive a restart. One process to a folder

archive:
  # dir: ./archive          # history that `verirpc archive sync` wrote; a folder for each chain id
  # url: s3://bucket/prefix # in place of dir. Credentials come from AWS_ACCESS_KEY_ID and the like; see docs/storage.md
  # endpoint: https://s3.example.com          # the server of every s3 URL here, unless that is Amazon's
  # mirrors: [https://mirror.example.com/a]   # up to 8 further copies, s3 or http(s), read where the first fails
  cacheSize: 32MiB          # of memory, for what was read from url and mirrors

evidence:
  # dir: ./evidence         # each caught lie is written here, as a file that anyone can check
  maxSize: 256MiB           # of the folder; beyond it dissents go, and then the oldest files

attest:                     # signs answers for clients that ask; see docs/attestations.md
  # key: ${SIGNING_KEY}     # a private key that is used for nothing else
  # contract: "0x00000000000000000000000000000000000b0bd0"   # the bond contract that you deployed
  # chainId: 1              # of the contract. Else: the chain that an answer is about
  # final: false            # also sign that a block is final. A lying quorum could then cost you the bond

chains:
  - name: mainnet           # served at /mainnet and /1; the first chain also at /
    # chainId: 1            # an upstream on another chain has no vote. Else: the id that a quorum reports
    # family: ethereum      # or op-stack, arbitrum, polygon, opaque. Else: by chain id. ethereum also refuses forms that it does not know
    # hardfork: osaka       # the EVM's rules, so that calls are run here. Built in for Ethereum, its testnets, OP Mainnet and Base
    calls: local            # run eth_call on proven state; or vote, which costs fewer calls to providers
    # quorum: 2             # operators that must agree on a block. Else: a majority
    timeout: 8s             # for one request, and for a head that no quorum confirms
    # pollInterval: 1s      # else: adapts to the block time, and is once a minute while nobody uses the chain
    maxHeadAge: 60s         # an older head is confirmed only by upstreams whose own tip it is
    reorgTimeout: 2s        # with a quorum below a majority: how long a competing branch must lead
    # finalityConfirmations: 64   # `safe` and `finalized` trail the head by this much. Else: voted on
    confirmations: 0        # `latest`, subscriptions and filters trail the head by this much; or safe, or finalized
    maxFilters: 10000
    # checkpoint:           # a block that you trust; a chain that contradicts it is refused
    #   number: 0
    #   hash: "0xd4e56740f876aef8c010b86a40d5f56745a118d0906a34e69aec8c0db1cb8fa3"
    # blobSchedule:         # derives blobGasPrice on a chain or fork that verirpc does not know. Else: voted on
    #   - { timestamp: 1710338135, updateFraction: 3338477 }
    maxReplySize: 64MiB     # of one upstream reply, after decompression
    # minAssurance: proven  # or agreed: refuses chain data that is any weaker. Estimates are not affected
    minBasis: quorum        # or consensus, with an anchor: `latest` is the newest signed block, and anything weaker is refused
    # anchor:               # follows the validators' signatures; see docs/anchor.md. Needs chainId; not with finalityConfirmations
    #   beacon:             # beacon nodes that serve light clients. They are not trusted, and one honest one is enough
    #     - https://beacon.example.com/${BEACON_KEY}
    #     - name: own-beacon   # also takes operator, rateLimit and headers, as an upstream does
    #       url: http://127.0.0.1:5052
    #   checkpoint: ${CHECKPOINT}   # a recent beacon block root that you trust; `verirpc checkpoint` prints one
    #   network:            # built in for mainnet, Sepolia, Hoodi and Gnosis. What is given here is laid over that
    #     genesisTime: 1606824023
    #     genesisValidatorsRoot: "0x4b363db94e286120d76eb905340fdd4e54bfe9f06bf33ff6cf5ad27f511bfe95"
    #     forks:            # capella, deneb, electra, fulu or gloas
    #       - { name: fulu, epoch: 411392, version: "0x06000000" }
    #     secondsPerSlot: 12
    #     slotsPerEpoch: 32
    #     epochsPerPeriod: 256
    #     committeeSize: 512
    methods:                # changes to the built-in table
      agreed: []            # further methods, answered when a quorum gives the same result
      unverified: []        # further methods, answered on one upstream's word
      barred: []            # names, or prefixes such as debug_*
    logs:
      provenRange: 128      # up to this many blocks, eth_getLogs is proven complete
      wideRanges: verify    # for wider ranges: verify, vote or refuse
      maxResults: 20000     # above this a range must be split; one block is always served whole
      maxFilterValues: 2000 # addresses in a filter, or topics in one position
    # observe:              # to try verirpc: clients get this upstream's answers UNVERIFIED; see docs/roll-out.md
    #   upstream: alchemy
    #   sample: 10%         # of the calls are verified afterwards, and compared
    upstreams:
      - name: alchemy       # how logs, metrics and errors name it. URLs hold keys and are never shown
        url: https://eth-mainnet.g.alchemy.com/v2/${ALCHEMY_KEY}
        operator: alchemy   # one vote for each operator. Else: the URL's domain, or host and port for an IP
        sendTransactions: true   # false keeps transactions from it, as for private order flow
        # rateLimit: 25     # calls a second, evenly spread. Else: learned from the provider's refusals
        maxConcurrency: 32  # requests in flight
        batchSize: 32       # the most calls in one request, where receipts must be fetched one by one; 1 for none
        priority: 0         # the higher is asked first for what one upstream can supply. It gives no extra vote
        trial: false        # true, or a share of the calls such as 5%: it is only compared with the answers, and has no vote
        # attest: true      # it is a verirpc: ask it to sign, so that a lie can be challenged
        # billing:          # see docs/billing.md. The figures are examples; take yours from your plan
        #   units: { "*": 20, eth_getLogs: 60, "debug_*": 40 }   # the provider's units for a call. Else: 1
        #   price: 0.45     # of a million units. The cheaper upstream is asked first
        #   budget:
        #     units: 300_000_000
        #     per: month    # or day; in UTC
        #     startDay: 1   # of the month
        #     warnAt: 80%
        #     whenSpent: reserve   # asked only when the quorum needs it; or stop
        #     account: alchemy     # upstreams with the same account share the budget. Else: its own
        # headers:
        #   Authorization: Bearer ${ALCHEMY_TOKEN}
      - name: infura
        url: wss://mainnet.infura.io/ws/v3/${INFURA_KEY}
      - name: own-node
        url: ${OWN_NODE_URL:-http://127.0.0.1:8547}

  # - name: base            # a rollup is anchored in what it has settled on its parent chain
  #   chainId: 8453
  #   anchor:
  #     parent: mainnet     # a chain in this file that has anchor.beacon
  #     portal: "0x49048044d57e1c92a77f79988d21fa8faf74e97e"   # its OptimismPortal; for Arbitrum, `bridge`. Else: by chain id
  #   upstreams:
  #     - https://base-mainnet.g.alchemy.com/v2/${ALCHEMY_KEY}
  #     - https://base-mainnet.infura.io/v3/${INFURA_KEY}
