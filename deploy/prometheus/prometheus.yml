# Add these to your own prometheus.yml, with the rules and a copy of the token beside it.
rule_files:
  - sluice.rules.yml

scrape_configs:
  - job_name: sluice # the rule SluiceDown names it
    scrape_interval: 30s
    authorization:
      credentials_file: sluice.token
    # With cert_file in Sluice's settings:
    # scheme: https
    # tls_config: {ca_file: sluice-ca.pem}
    static_configs:
      - targets: ["127.0.0.1:9464"]
