# The demo fills in the variables. Each provider has its own port, so each counts as an operator.
server:
  port: ${DEMO_PORT}
evidence:
  dir: evidence
chains:
  - name: demo
    timeout: 3s # below the default, so that an outage shows soon
    pollInterval: 200ms
    minAssurance: proven # never fall back to a vote
    upstreams:
      - { name: honest-1, url: "${HONEST_1_URL}" }
      - { name: honest-2, url: "${HONEST_2_URL}" }
      - { name: liar, url: "${LIAR_URL}", priority: 1 } # asked first, even when load blurs who is fastest
    chainId: 31337
    hardfork: osaka # so that calls are run here; built in for Ethereum, its testnets, OP Mainnet and Base
    maxHeadAge: 24h # the validators sign only once
    anchor:
      beacon: ["${BEACON_URL}"]
      checkpoint: ${CHECKPOINT}
      network: # built in for Ethereum, Sepolia, Hoodi and Gnosis
        genesisTime: ${GENESIS_TIME}
        genesisValidatorsRoot: ${VALIDATORS_ROOT}
        forks: [{ name: fulu, epoch: 0, version: "${FORK_VERSION}" }]
