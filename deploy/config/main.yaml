# For qoescope@main. docs/configuration.md has every key.
# capture: {interfaces: [eth1]}
# subscribers: subscribers.csv
# store: clickhouse://qoescope@ch1,ch2/qoescope?cluster=main
