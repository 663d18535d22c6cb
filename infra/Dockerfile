# One image for replicas, nodes and commands. From the repository's root: docker build -f infra/Dockerfile -t heddle .
ARG NODE_IMAGE=node:20-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/heddle
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
# tini passes SIGTERM on, and collects the processes that tasks leave behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends tini \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner 1000 --group 1000 /var/lib/heddle \
  && ln -s /opt/heddle/dist/cli/main.js /usr/local/bin/heddle
COPY --from=build /opt/heddle/node_modules /opt/heddle/node_modules
COPY --from=build /opt/heddle/package.json /opt/heddle/package.json
COPY --from=build /opt/heddle/python /opt/heddle/python
COPY --from=build /opt/heddle/dist /opt/heddle/dist
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
# A node also finds native packages in this folder's node_modules.
WORKDIR /home/node
ENTRYPOINT ["tini", "--", "heddle"]
CMD ["--help"]
