# Example alert rules for Prometheus. They expect a scrape job called lookupd.
groups:
  - name: lookupd
    rules:
      - alert: LookupdDown
        expr: up{job="lookupd"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "lookupd on {{ $labels.instance }} does not answer"

      - alert: LookupdTableNotServing
        expr: lookupd_table_serving == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.instance }} has nothing to serve"
          description: "Its lookups get 503. `lookupctl status` says why."

      - alert: LookupdTableDegraded
        expr: lookupd_table_degraded == 1 and lookupd_table_serving == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.instance }} may be serving old data"
          description: "`lookupctl health` says why."

      - alert: LookupdPollNeverEnds
        expr: lookupd_poll_running_seconds > 1800
        labels:
          severity: warning
        annotations:
          summary: "A poll of {{ $labels.table }} on {{ $labels.instance }} has run for half an hour"
          description: "The table gets no new data meanwhile. `lookupctl status` shows the progress."

      - alert: LookupdMissesRose
        expr: |
          rate(lookupd_misses_total[15m]) / rate(lookupd_lookups_total[15m])
            - rate(lookupd_misses_total[6h] offset 1h) / rate(lookupd_lookups_total[6h] offset 1h)
            > 0.25
          and rate(lookupd_lookups_total[15m]) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Many more keys than usual are missing from {{ $labels.table }}"
          description: "`lookupctl misses` lists them, and `lookupctl diff` shows the last change."

      - alert: LookupdSlowLookups
        expr: histogram_quantile(0.99, rate(lookupd_request_duration_seconds_bucket[10m])) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Requests for {{ $labels.table }} on {{ $labels.instance }} take over a second"

      - alert: LookupdNoRoomToReload
        expr: |
          lookupd_table_bytes
            > on (job, instance) group_left ()
          (lookupd_memory_limit_bytes - lookupd_memory_used_bytes)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "A second copy of {{ $labels.table }} would not fit on {{ $labels.instance }}"
          description: "Its next version may fail to load. Raise limits.memory."

      - alert: LookupdHistoryCutShort
        expr: lookupd_history_cut_short == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.instance }} keeps less history than it should"
          description: "Raise history_bytes, free some disk, or shorten the table's history."

      - alert: LookupdPublishingBehind
        expr: lookupd_publish_behind == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The followers of {{ $labels.table }} do not get what {{ $labels.instance }} serves"
          description: "`lookupctl status` says why."

      - alert: LookupdCertificateExpires
        expr: lookupd_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week"
          description: "Replace its files, and send lookupd SIGHUP."
