# For qoescope@console. To listen beyond this machine it needs tls.
store: clickhouse://qoescope@ch1,ch2/qoescope
listen: 127.0.0.1:8472
