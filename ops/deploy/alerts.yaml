# Prometheus alert rules; docs/monitoring.md describes the metrics.
#
# Every process reports the whole hub's gauges, so rules take their max. Counters
# are a process's own, so rules sum them. If one Prometheus watches several hubs,
# give each hub's targets a label named hub.
groups:
  - name: vulnstream-processes
    rules:
      - alert: VulnstreamHubUnreadable
        expr: max by (hub) (vulnstream_server_up{server="postgres"}) == 0 or absent(vulnstream_server_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process reports the hub's state, so the other alerts are blind.
          remedy: Check that PostgreSQL is up and that Prometheus scrapes --health-listen. Run vulnstream doctor.

      - alert: VulnstreamProcessDown
        expr: up == 0 and on (job, instance) last_over_time(vulnstream_server_up[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          remedy: Read its log and start it again. Other workers of its roles take its partitions meanwhile.

      - alert: VulnstreamServerUnreachable
        expr: vulnstream_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.server }}."
          remedy: Run vulnstream doctor with that process's settings. It reconnects by itself.

      - alert: VulnstreamLeasesFlapping
        expr: >-
          sum by (hub, role) (increase(vulnstream_leases_lost_total[5m])) > 0
          or sum by (hub, role) (increase(vulnstream_fenced_transactions_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers of {{ $labels.role }} keep losing their leases."
          remedy: No data is harmed. Give them more CPU or a steadier link to PostgreSQL, or raise --lease-ttl.

      - alert: VulnstreamAPIFailing
        expr: >-
          sum by (hub) (rate(vulnstream_http_requests_total{code=~"5..", route=~".* /(api|v1)/.*", route!~".*/readiness"}[5m]))
          / sum by (hub) (rate(vulnstream_http_requests_total{route=~".* /(api|v1)/.*", route!~".*/readiness"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail."
          remedy: Ask /readyz, and read the API's log. If it is only busy, add api processes or raise --max-requests.

  - name: vulnstream-pipeline
    rules:
      - alert: VulnstreamStageWithoutWorker
        expr: max by (hub, stage) (vulnstream_stage_lag_events) > 0 and max by (hub, stage) (vulnstream_stage_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stage }} has {{ $value }} events to apply, and no worker."
          remedy: "Start one: vulnstream run {{ $labels.stage }}"

      - alert: VulnstreamStageBehind
        expr: max by (hub, stage) (vulnstream_stage_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} is {{ $value | humanizeDuration }} behind."
          remedy: If its relay is not behind and its batches do not fail, add workers, up to one a partition.

      - alert: VulnstreamBatchesFailing
        expr: sum by (hub, stage) (increase(vulnstream_batch_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Batches of {{ $labels.stage }} keep failing."
          remedy: The worker's log has the error. No batch is skipped, so the stage goes on once the cause is mended.

      - alert: VulnstreamRelayBehind
        expr: max by (hub, stream) (vulnstream_relay_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Events of {{ $labels.stream }} have waited {{ $value | humanizeDuration }} for the relay."
          remedy: Check that a relay role runs and that JetStream has room. The outbox keeps the events meanwhile.

      - alert: VulnstreamSubscriberBehind
        expr: max by (hub, subscriber, stream) (vulnstream_subscriber_lag_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscriber }} is {{ $value | humanizeDuration }} behind on {{ $labels.stream }}, and holds back pruning."
          remedy: Tell its holder, whom vulnstream status names, or release it with DELETE /consumers/STREAM/NAME.

  - name: vulnstream-findings
    rules:
      - alert: VulnstreamFindingsWithoutWorker
        expr: max by (hub) (vulnstream_findings_images) > 0 and max by (hub) (vulnstream_findings_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} images are not watched, since the findings stage has no worker."
          remedy: "Start one: vulnstream run scans"

      - alert: VulnstreamFindingsBehind
        expr: >-
          max by (hub) (vulnstream_findings_lag_events) > 0 or min by (hub) (vulnstream_findings_following) == 0
          or max by (hub) (vulnstream_findings_unread_seconds) > 300 or max by (hub) (vulnstream_findings_due_seconds) > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Findings have not been current for a quarter of an hour, so tenants hear late.
          remedy: vulnstream status shows what waits. Read the scans role's log; if it is only busy, add workers, up to one a tenant.

      - alert: VulnstreamFindingsIncomplete
        expr: >-
          max by (hub) (vulnstream_findings_problem_images) > 0
          or max by (hub) (delta(vulnstream_findings_skipped_events[1h])) > 0 or max by (hub) (delta(vulnstream_findings_refused_events[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An image could not be evaluated, or an event of a tenant's feed could not be used.
          remedy: Run vulnstream doctor, and read the scans role's log.

  - name: vulnstream-knowledge
    rules:
      - alert: VulnstreamSourceFailing
        expr: max by (hub, source) (vulnstream_source_failing) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is failing or overdue, so answers are going stale."
          remedy: vulnstream status has the error. If the source is only overdue, check that a connector role runs.

      - alert: VulnstreamSourceNeverCompleted
        expr: max by (hub, source) (vulnstream_source_health) unless max by (hub, source) (vulnstream_source_age_seconds)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has never been read to the end."
          remedy: vulnstream status says whether it is failing or still loading. If its connector is waiting, add workers to the stage that lags.

      - alert: VulnstreamRemovalsWithheld
        expr: max by (hub, source) (vulnstream_source_removals_withheld) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} lacks records that the hub has kept."
          remedy: vulnstream status says why. If they are truly gone, sync or ingest again with --accept-removals.

      - alert: VulnstreamRefusalsRising
        expr: max by (hub, source) (vulnstream_source_refusals) - max by (hub, source) (vulnstream_source_refusals offset 1h) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has {{ $value }} more refusals than an hour ago."
          remedy: "Its format may have changed. Read vulnstream refusals {{ $labels.source }}; the documents are kept for a newer normalizer."

      - alert: VulnstreamCorpusStale
        expr: max by (hub) (vulnstream_corpus_lag_events) > 0 unless min by (hub) (vulnstream_corpus_age_seconds) < 6 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The hub has changed, and no corpus has been published for six hours.
          remedy: Run vulnstream publish, and read the publication role's log. With --publish-every 0, drop this rule.

      - alert: VulnstreamRebuildNeeded
        expr: max by (hub) (vulnstream_rebuild_needed) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A derived table was emptied or dropped, so the hub gives no answers.
          remedy: Run vulnstream rebuild.

      - alert: VulnstreamRebuildSlow
        expr: max by (hub) (vulnstream_rebuilding) == 1
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: A rebuild has kept the hub from answering for an hour.
          remedy: vulnstream status shows how far it is. Add workers to the stage that lags.

  - name: vulnstream-capacity
    rules:
      - alert: VulnstreamIntakePaused
        expr: max by (hub) (vulnstream_intake_paused) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The capacity gate is closed, so the hub learns nothing new.
          remedy: vulnstream status names the budget. Raise it or free space, and intake goes on by itself.

      - alert: VulnstreamCapacityLow
        expr: min by (hub, kind, name) (vulnstream_capacity_headroom_bytes / vulnstream_capacity_limit_bytes) < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} is left of the budget for {{ $labels.kind }} {{ $labels.name }}."
          remedy: Raise --database-budget or --source-budget, or enlarge the disk, before intake pauses.
