# For qoescope@probe. It takes its subscribers and models from the main server.
store: clickhouse://qoescope@ch1,ch2/qoescope
capture: {interfaces: [eth1]}
listen: 127.0.0.1:8471
flush: 10s
