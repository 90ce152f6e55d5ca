# These are promtool's unit tests of the fleet's rules, with their real delays.
rule_files:
  - ../../deploy/fleet/plantgate-rules.yml
evaluation_interval: 1m
tests:
  - name: a restart raises nothing, but a stopped gateway does
    interval: 1m
    input_series:
      - { series: 'up{job="plantgate", kiln="restarted"}', values: 1 0 1 1 1 }
      - { series: 'up{job="plantgate", kiln="stopped"}', values: 1 0 0 0 0 }
      - { series: 'plantgate_stalled{kiln="restarted"}', values: 0 0 1 1 1 }
    promql_expr_test:
      - expr: group by (alertname, kiln) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: group by (alertname, kiln) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="PlantgateUnreachable", kiln="stopped"}', value: 1 }
          - { labels: '{alertname="PlantgateStalled", kiln="restarted"}', value: 1 }

  - name: each alarm is passed on once, and a doubt only after a shift
    interval: 1m
    input_series:
      - { series: 'plantgate_alarm{kiln="a", code="source_down", subject="plc"}', values: 1x500 }
      - { series: 'plantgate_alarm{kiln="b", code="disk_low", subject="disk"}', values: 1x500 }
      - { series: 'plantgate_estimate_status{kiln="c", target="t", status="uncertain"}', values: 1x500 }
      - { series: 'plantgate_estimate_status{kiln="d", target="t", status="uncertain"}', values: 0x60 1x440 }
    promql_expr_test:
      - expr: group by (alertname, kiln, severity) (ALERTS{alertstate="firing"})
        eval_time: 490m
        exp_samples:
          - { labels: '{alertname="PlantgateUrgentAlarm", kiln="a", severity="critical"}', value: 1 }
          - { labels: '{alertname="PlantgateAlarm", kiln="b", severity="warning"}', value: 1 }
          - { labels: '{alertname="PlantgateLongUncertain", kiln="c", severity="warning"}', value: 1 }

  - name: a planned stop ranks below a fault, and a gateway that never answered has a row
    interval: 1m
    input_series:
      - { series: 'plantgate_estimate_status{kiln="a", target="t", status="bad"}', values: 1 1 }
      - { series: 'plantgate_estimate_reason{kiln="a", target="t", code="stopped"}', values: 1 1 }
      - { series: 'plantgate_estimate_status{kiln="b", target="t", status="bad"}', values: 1 1 }
      - { series: 'up{job="plantgate", kiln="c"}', values: 0 0 }
    promql_expr_test:
      - expr: max by (kiln, target) (kiln_target:plantgate_status:rank)
        eval_time: 1m
        exp_samples:
          - { labels: '{kiln="a", target="t"}', value: 1 }
          - { labels: '{kiln="b", target="t"}', value: 3 }
          - { labels: '{kiln="c"}', value: 4 }
