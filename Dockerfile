FROM node:26-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-slim
WORKDIR /opt/pitcher
COPY --from=build /build/package.json ./
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
COPY --from=build /build/docs docs
COPY --from=build /build/examples examples
RUN chmod +x dist/bin/pitcher.js \
  && ln -s /opt/pitcher/dist/bin/pitcher.js /usr/local/bin/pitcher \
  && install -d -o node -g node /pitcher
USER node
ENV PITCHER_HOME=/pitcher
WORKDIR /pitcher
VOLUME /pitcher
EXPOSE 8480
ENTRYPOINT ["pitcher"]
CMD ["--server"]
