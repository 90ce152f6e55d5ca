# These Prometheus rules give the dashboard its rankings, and raise the fleet's alerts.
groups:
  - name: plantgate-rankings
    rules:
      # 0 good, 1 stopped, 2 uncertain, 3 bad, 4 unreachable. Of the lines joined by `or`, the first that applies counts.
      # An unreachable gateway keeps the targets that it had in the last day, and after that has one row without any.
      - record: kiln_target:plantgate_status:rank
        expr: |
          1 * group by (kiln, target) (plantgate_estimate_reason{code="stopped"})
          or 3 * group by (kiln, target) (plantgate_estimate_status{status="bad"} == 1)
          or 2 * group by (kiln, target) (plantgate_estimate_status{status="uncertain"} == 1)
          or 0 * group by (kiln, target) (plantgate_estimate_status{status="good"} == 1)
          or 4 * group by (kiln, target) (
            last_over_time(plantgate_estimate_status[1d]) and on (kiln) up{job="plantgate"} == 0
          )
          or on (kiln) 4 * group by (kiln) (up{job="plantgate"} == 0)

      # Below 1, the estimate is nearer to the lab than the last lab result is. It has no units, so targets compare.
      - record: kiln_target:plantgate_error:ratio
        expr: max by (kiln, target) (plantgate_rmse / (plantgate_last_lab_rmse > 0))

  - name: plantgate-alerts
    rules:
      - alert: PlantgateUnreachable
        expr: up{job="plantgate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The gateway of {{ $labels.kiln }} cannot be scraped."
          description: It is stopped or cut off, or refuses the login. Prometheus's page of targets gives the error.

      - alert: PlantgateStalled
        expr: plantgate_stalled == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The gateway of {{ $labels.kiln }} answers, but makes no estimates."
          description: Run `plantgate doctor` on it, and read its log.

      # A gateway has already delayed its own alarms, so these two pass them on at once.
      - alert: PlantgateUrgentAlarm
        expr: plantgate_alarm{code=~"likely_out_of_spec|lab_out_of_spec|estimate_bad|source_down"}
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.kiln }} has the alarm {{ $labels.code }}, for {{ $labels.subject }}."

      - alert: PlantgateAlarm
        expr: plantgate_alarm{code!~"likely_out_of_spec|lab_out_of_spec|estimate_bad|source_down"}
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kiln }} has the alarm {{ $labels.code }}, for {{ $labels.subject }}."

      - alert: PlantgateLongUncertain
        expr: plantgate_estimate_status{status="uncertain"} == 1
        for: 8h
        labels: { severity: warning }
        annotations:
          summary: "The estimate of {{ $labels.target }} at {{ $labels.kiln }} has been uncertain for a shift."
          description: The gateway's page gives the reasons.
