FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
# The model SDK is optional for the package, and wanted in the image.
RUN npm run build && npm install --save-prod --ignore-scripts openai@6 && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN install -d -o node /data
USER node
ENV NODE_ENV=production TOWLINE_DATA=/data
VOLUME /data
EXPOSE 7433
HEALTHCHECK --interval=5s CMD ["node", "-e", "fetch('http://127.0.0.1:7433/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]
# No shell or npm in front, so that SIGTERM reaches the server.
ENTRYPOINT ["node", "dist/cli/main.js", "serve", "--host", "0.0.0.0"]
