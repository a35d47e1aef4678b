# Alert rules for Prometheus. Scrape /metrics on every manager. With several subnets, give each a
# label, and add it to the "by" of SubnetNeedsOneMaster.
groups:
  - name: infiniband
    rules:
      - alert: SubnetNeedsOneMaster
        expr: sum by () (ibsm_master) != 1 or absent(ibsm_master)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The subnet does not have exactly one master"
      - alert: SubnetAlarm
        expr: ibsm_alarm == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Run ibsmctl status on {{ $labels.instance }}"
      - alert: SubnetNotConverging
        expr: ibsm_master == 1 and ibsm_converged == 0 and increase(ibsm_convergences_total[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The master has not finished its work"
      - alert: StandbyOutOfStep
        expr: ibsm_standby_in_step == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The standby {{ $labels.port_guid }} would lose changes"
      - alert: NoStandbyLeft
        expr: ibsm_master == 1 and ibsm_other_managers == 0 and max_over_time(ibsm_other_managers[7d]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The master had a peer, and now has no standby"
      - alert: SwitchLost
        expr: ibsm_link_problem{problem="switch-lost"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} is gone"
      - alert: BadLink
        expr: ibsm_link_problem{problem!="switch-lost"} == 2
        for: 0m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.problem }} at {{ $labels.node }} port {{ $labels.port }}"
      - alert: DoubtfulLink
        expr: ibsm_link_problem{problem!="switch-lost"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.problem }} at {{ $labels.node }} port {{ $labels.port }}"
      - alert: DrainInUse
        expr: ibsm_drains_in_use > 0
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: "A drained cable carries traffic; do not pull it"
