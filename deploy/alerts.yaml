# Prometheus alert rules for Nearside. List this file under `rule_files`, and tune the thresholds to your traffic.
# Scrape each ingest process, each aggregator and each edge's admin port, in jobs whose names begin with "nearside".
groups:
  - name: nearside
    rules:
      - alert: NearsideTierDown
        expr: up{job=~"nearside.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

  - name: nearside-edge
    rules:
      - alert: NearsideEdgeRefusing
        expr: |
          sum by (instance) (rate(nearside_edge_requests_total{status="503"}[5m]))
            / sum by (instance) (rate(nearside_edge_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of its requests. Add capacity."
      - alert: NearsideEdgeDegraded
        expr: |
          sum by (instance, stage, reason) (rate(nearside_edge_degraded_total[5m]))
            / on (instance) group_left sum by (instance) (rate(nearside_edge_requests_total[5m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} degrades {{ $labels.stage }} ({{ $labels.reason }}). A tier is down or too small."
      - alert: NearsideEdgeStale
        expr: histogram_quantile(0.9, sum by (instance, le) (rate(nearside_edge_staleness_seconds_bucket[5m]))) >= 60
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is over a minute behind, and may serve deleted documents. Check its link to NATS."
      - alert: NearsideEdgeProcessesDying
        expr: increase(nearside_edge_process_restarts[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "Processes of {{ $labels.instance }} keep dying. Its log says why."
      - alert: NearsideEdgeNotReady
        expr: nearside_edge_processes_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no warm process. Its /readyz says why."

  - name: nearside-ingest
    rules:
      - alert: NearsideIngestNotReady
        expr: nearside_ingest_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes no writes: NATS is down, or its disk is full. Its /readyz says which."
      - alert: NearsideDataDamaged
        expr: max(nearside_ingest_damaged_tenants) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Stored data is damaged, and has not healed. Run `nearside verify`."
      # A counter's series begins at its first event, which `increase` alone would miss.
      - alert: NearsideDataRepaired
        expr: |
          increase(nearside_ingest_repairs_total[1h]) > 0
            or (nearside_ingest_repairs_total unless nearside_ingest_repairs_total offset 1h)
        labels: { severity: warning }
        annotations:
          summary: "Ingest rebuilt damaged data ({{ $labels.kind }}). Check the disks under NATS."
      - alert: NearsideChangesRejected
        expr: |
          increase(nearside_ingest_changes_total{status="rejected"}[15m]) > 0
            or (nearside_ingest_changes_total{status="rejected"} unless nearside_ingest_changes_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: "Changes were rejected. `nearside status` lists them."
      - alert: NearsideIngestFailing
        expr: rate(nearside_ingest_failures_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A job keeps failing on {{ $labels.instance }}. Check NATS and the embedder."
      - alert: NearsideWritesSlow
        expr: histogram_quantile(0.9, sum by (instance, le) (rate(nearside_ingest_write_seconds_bucket[5m]))) > 15
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Writes to {{ $labels.instance }} take {{ $value | humanizeDuration }}."

  - name: nearside-aggregator
    rules:
      - alert: NearsideAggregatorBusy
        expr: |
          histogram_quantile(0.9, sum by (job, instance, le) (rate(nearside_queue_wait_seconds_bucket[5m]))) > 0.1
            or avg_over_time(nearside_rerank_queue_requests[5m]) > 16
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Reranks queue at {{ $labels.instance }}. Give it more cores."
      - alert: NearsideLlmDown
        expr: max_over_time(nearside_llm_circuits_open[1m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is avoiding an LLM that fails."
      # 90% of one LLM's default `tokensInFlightMax`.
      - alert: NearsideLlmFull
        expr: avg_over_time(nearside_llm_tokens_in_flight[5m]) > 59000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The LLMs of {{ $labels.instance }} are nearly full."
