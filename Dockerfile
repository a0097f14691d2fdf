# Every tier and command. docs/operating.md shows it with deploy/compose.yaml.
# workerd needs glibc 2.35 or later, so the base cannot be Alpine.
ARG BASE=node:20-bookworm-slim

FROM ${BASE} AS build
WORKDIR /opt/nearside
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.js && npm prune --omit=dev --ignore-scripts

FROM ${BASE}
# workerd checks TLS against the system's authorities, and the slim image has none.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner node --group node /var/lib/nearside /var/cache/nearside
WORKDIR /opt/nearside
COPY --from=build /opt/nearside/node_modules node_modules
COPY package.json wrangler.toml LICENSE ./
COPY examples examples
COPY --from=build /opt/nearside/dist dist

USER node
ENV NEARSIDE_CONFIG=/etc/nearside/nearside.toml \
  NEARSIDE_DATA=/var/lib/nearside \
  NEARSIDE_CACHE=/var/cache/nearside
ENTRYPOINT ["node", "/opt/nearside/dist/cli/main.js"]
