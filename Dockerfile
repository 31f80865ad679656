# The build image has a compiler, which secp256k1 needs where it ships no binary, as on Arm. Both need the same libc.
ARG BUILD_IMAGE=node:24-bookworm
ARG BASE_IMAGE=node:24-bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY src src
RUN npm run build \
 && npm ci --omit=dev --ignore-scripts --no-audit --no-fund \
 && npm rebuild secp256k1
WORKDIR /var/lib/verirpc/state

FROM ${BASE_IMAGE}
WORKDIR /app
COPY package.json LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# For VERIRPC_STATE_DIR. A named volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=1000:1000 /var/lib/verirpc /var/lib/verirpc
ENV NODE_ENV=production VERIRPC_LISTEN_HOST=0.0.0.0
# A number, because Kubernetes cannot tell from a name that it is not root.
USER 1000:1000
EXPOSE 8545
# Liveness, not readiness: a restart mends no provider, and without state.dir it makes a chain forget that it halted.
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
  CMD ["node", "-e", "const e = process.env; fetch('http://127.0.0.1:' + (e.VERIRPC_OPS_PORT || e.VERIRPC_LISTEN_PORT || 8545) + '/healthz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
# The young heap of Node 20. The larger one of Node 24 adds 100 MiB to a backfill, and no speed.
ENTRYPOINT ["node", "--max-semi-space-size=16", "/app/dist/commands/cli.js"]
