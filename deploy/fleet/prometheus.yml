# This Prometheus config scrapes a fleet of gateways. File names are relative to its folder.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - plantgate-rules.yml

scrape_configs:
  # The rules rely on this job's name, and on a label `kiln` that is different for each gateway.
  - job_name: plantgate
    scheme: https
    tls_config:
      ca_file: plantgate-ca.pem # the authority that signed the pages' certificates, or those certificates themselves
    basic_auth:
      username: prometheus # on each gateway: plantgate user add prometheus --read-only
      password_file: plantgate-password
    static_configs:
      - targets: ["kiln-1.example.com:8750"]
        labels: { kiln: kiln-1 }
      - targets: ["kiln-2.example.com:8750"]
        labels: { kiln: kiln-2 }
      - targets: ["kiln-3.example.com:8750"]
        labels: { kiln: kiln-3 }
