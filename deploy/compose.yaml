# Two shards of two replicas, a main server, a console, and a probe that takes flow exports, on one machine:
#   STORE_PASSWORD=... EXPORTERS=192.0.2.1 docker compose -f deploy/compose.yaml up -d
#   docker compose -f deploy/compose.yaml exec console cat admin.token
name: qoescope

x-clickhouse: &clickhouse
  image: clickhouse/clickhouse-server:26.7
  restart: unless-stopped
  depends_on: [keeper]
  environment: {CLICKHOUSE_USER: qoescope, CLICKHOUSE_PASSWORD: "${STORE_PASSWORD:?choose a password for ClickHouse}"}
  configs: [{source: cluster, target: /etc/clickhouse-server/config.d/cluster.xml}]
  ulimits: {nofile: 262144}

x-qoescope: &qoescope
  build: ..
  restart: unless-stopped
  stop_grace_period: 3m
  depends_on: [ch1a, ch1b, ch2a, ch2b]
  environment: {QOESCOPE_STORE_PASSWORD: "${STORE_PASSWORD}"}
  configs: [{source: serve, target: /serve.yaml}, {source: probe, target: /probe.yaml}]
  cap_drop: [ALL]

services:
  keeper:
    image: zookeeper:3.9
    restart: unless-stopped
    volumes: ["keeper:/data", "keeper-log:/datalog"]
  ch1a: {<<: *clickhouse, hostname: ch1a, volumes: ["ch1a:/var/lib/clickhouse"]}
  ch1b: {<<: *clickhouse, hostname: ch1b, volumes: ["ch1b:/var/lib/clickhouse"]}
  ch2a: {<<: *clickhouse, hostname: ch2a, volumes: ["ch2a:/var/lib/clickhouse"]}
  ch2b: {<<: *clickhouse, hostname: ch2b, volumes: ["ch2b:/var/lib/clickhouse"]}
  main:
    <<: *qoescope
    command: serve --config /serve.yaml --data /data --probe main
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["main:/data"]
  console:
    <<: *qoescope
    command: serve --config /serve.yaml --data /data --role console
    ports: ["127.0.0.1:8472:8470"]
    volumes: ["console:/data"]
  probe:
    <<: *qoescope
    command: serve --config /probe.yaml --data /data --role probe --probe flows
    ports: ["2055:2055/udp"]
    volumes: ["probe:/data"]

volumes: {keeper: {}, keeper-log: {}, ch1a: {}, ch1b: {}, ch2a: {}, ch2b: {}, main: {}, console: {}, probe: {}}

# Plain TCP and HTTP stay within Compose's network and this machine's loopback.
configs:
  serve:
    content: |
      store: clickhouse://qoescope@ch1a,ch1b/qoescope?cluster=main&secure=false
      listen: 0.0.0.0:8470
      allow_plain_http: true
  probe:
    content: |
      store: clickhouse://qoescope@ch1a,ch1b/qoescope?secure=false
      flows: {listen: "0.0.0.0:2055", exporters: [${EXPORTERS:?name the routers that may send flows}]}
  cluster:
    content: |
      <clickhouse>
        <zookeeper><node><host>keeper</host><port>2181</port></node></zookeeper>
        <remote_servers><main>
          <secret from_env="CLICKHOUSE_PASSWORD"/>
          <shard>
            <internal_replication>true</internal_replication>
            <replica><host>ch1a</host><port>9000</port></replica>
            <replica><host>ch1b</host><port>9000</port></replica>
          </shard>
          <shard>
            <internal_replication>true</internal_replication>
            <replica><host>ch2a</host><port>9000</port></replica>
            <replica><host>ch2b</host><port>9000</port></replica>
          </shard>
        </main></remote_servers>
      </clickhouse>
