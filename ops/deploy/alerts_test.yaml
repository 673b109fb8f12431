# Run with: promtool test rules alerts_test.yaml
#
# Each case lists every alert that fires, so no other may. Series have one value a
# minute, and instances a and b are two processes of one hub.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one process that cannot read the database leaves the hub in sight
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x10 0x20}
      - {series: 'vulnstream_server_up{instance="b", server="postgres"}', values: 0x30}
    promql_expr_test:
      - expr: &firing count by (alertname, hub, instance, server, role, stage, stream, subscriber, source, kind) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="VulnstreamServerUnreachable", instance="b", server="postgres"}', value: 1}
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="VulnstreamHubUnreadable"}', value: 1}
          - {labels: '{alertname="VulnstreamServerUnreachable", instance="b", server="postgres"}', value: 1}

  - name: metrics that stop are an alert, and other programs are not
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{job="hub", instance="a", server="postgres"}', values: 1x4 stale}
      - {series: 'up{job="hub", instance="a"}', values: 1x4 0x20}
      - {series: 'up{job="other", instance="c"}', values: 0x24}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="VulnstreamHubUnreadable"}', value: 1}
          - {labels: '{alertname="VulnstreamProcessDown", instance="a"}', value: 1}

  - name: a backlog with no worker is one alert, however many report it
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_stage_lag_events{instance="a", stage="normalize"}', values: 0x9 7x30}
      - {series: 'vulnstream_stage_lag_events{instance="b", stage="normalize"}', values: 0x9 7x30}
      - {series: 'vulnstream_stage_workers{instance="a", stage="normalize"}', values: 0x40}
      - {series: 'vulnstream_stage_workers{instance="b", stage="normalize"}', values: 0x40}
      - {series: 'vulnstream_stage_workers{instance="c", hub="other", stage="normalize"}', values: 2x40}
      - {series: 'vulnstream_stage_lag_events{instance="c", hub="other", stage="normalize"}', values: 9x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="VulnstreamStageWithoutWorker", stage="normalize"}', value: 1}
    alert_rule_test:
      - alertname: VulnstreamStageWithoutWorker
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, stage: normalize}
            exp_annotations:
              summary: normalize has 7 events to apply, and no worker.
              remedy: "Start one: vulnstream run normalize"

  - name: lag is not added up across processes
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_stage_lag_seconds{instance="a", stage="consensus"}', values: 200x19 400x20}
      - {series: 'vulnstream_stage_lag_seconds{instance="b", stage="consensus"}', values: 200x19 400x20}
      - {series: 'vulnstream_relay_lag_seconds{instance="a", stream="VULN_RAW"}', values: 40x19 90x20}
      - {series: 'vulnstream_relay_lag_seconds{instance="b", stream="VULN_RAW"}', values: 40x19 90x20}
      - {series: 'vulnstream_subscriber_lag_seconds{instance="a", subscriber="table", stream="VULN_FACTS"}', values: 3000x19 4000x20}
      - {series: 'vulnstream_subscriber_lag_seconds{instance="b", subscriber="table", stream="VULN_FACTS"}', values: 3000x19 4000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 36m
        exp_samples:
          - {labels: '{alertname="VulnstreamStageBehind", stage="consensus"}', value: 1}
          - {labels: '{alertname="VulnstreamRelayBehind", stream="VULN_RAW"}', value: 1}
          - {labels: '{alertname="VulnstreamSubscriberBehind", subscriber="table", stream="VULN_FACTS"}', value: 1}

  - name: one failure or one lost lease passes, and steady ones do not
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_batch_failures_total{instance="a", stage="fact-write"}', values: 0 0 1x27 2+1x30}
      - {series: 'vulnstream_leases_lost_total{instance="a", role="relay"}', values: 0 0 16x27 17+1x30}
      - {series: 'vulnstream_fenced_transactions_total{instance="b", role="consensus"}', values: 0 0 1x27 2+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="VulnstreamBatchesFailing", stage="fact-write"}', value: 1}
          - {labels: '{alertname="VulnstreamLeasesFlapping", role="relay"}', value: 1}
          - {labels: '{alertname="VulnstreamLeasesFlapping", role="consensus"}', value: 1}

  - name: failed probes are no failed requests
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_http_requests_total{instance="a", route="GET /readyz", code="503"}', values: 0+60x40}
      - {series: 'vulnstream_http_requests_total{instance="a", route="GET /api/vulnerabilities/v1/readiness", code="503"}', values: 0+60x40}
      - {series: 'vulnstream_http_requests_total{instance="a", route="POST /v1/query", code="200"}', values: 0+100x40}
      - {series: 'vulnstream_http_requests_total{instance="b", route="POST /v1/query", code="503"}', values: 0+2x19 60+20x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 38m
        exp_samples:
          - {labels: '{alertname="VulnstreamAPIFailing"}', value: 1}

  - name: sources that fail, withhold, refuse or never complete
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_source_failing{instance="a", source="nvd"}', values: 0 1x20 0x20 1x100 0x300}
      - {series: 'vulnstream_source_failing{instance="b", source="nvd"}', values: 0 1x20 0x20 1x100 0x300}
      - {series: 'vulnstream_source_removals_withheld{instance="a", source="cve"}', values: 0x42 1x100 0x300}
      - {series: 'vulnstream_source_removals_withheld{instance="b", source="cve"}', values: 0x42 1x100 0x300}
      - {series: 'vulnstream_source_refusals{instance="a", source="cve"}', values: 10x30 70x69 300x340}
      - {series: 'vulnstream_source_refusals{instance="b", source="cve"}', values: 10x30 70x69 300x340}
      - {series: 'vulnstream_source_health{instance="a", source="osv", health="ingesting"}', values: 1x400}
      - {series: 'vulnstream_source_health{instance="b", source="osv", health="ingesting"}', values: 1x400}
      - {series: 'vulnstream_source_health{instance="a", source="cve", health="healthy"}', values: 1x400}
      - {series: 'vulnstream_source_health{instance="b", source="cve", health="healthy"}', values: 1x400}
      - {series: 'vulnstream_source_age_seconds{instance="a", source="cve"}', values: 60x400}
      - {series: 'vulnstream_source_age_seconds{instance="b", source="cve"}', values: 60x400}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples: []
      - expr: *firing
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="VulnstreamSourceFailing", source="nvd"}', value: 1}
          - {labels: '{alertname="VulnstreamRemovalsWithheld", source="cve"}', value: 1}
          - {labels: '{alertname="VulnstreamRefusalsRising", source="cve"}', value: 1}
      - expr: *firing
        eval_time: 370m
        exp_samples:
          - {labels: '{alertname="VulnstreamSourceNeverCompleted", source="osv"}', value: 1}

  - name: an old corpus is stale only if the hub has moved on
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_corpus_age_seconds{instance="a"}', values: 30000+60x200}
      - {series: 'vulnstream_corpus_age_seconds{instance="b"}', values: 30000+60x200}
      - {series: 'vulnstream_corpus_lag_events{instance="a"}', values: 0x99 5x100}
      - {series: 'vulnstream_corpus_lag_events{instance="b"}', values: 0x99 5x100}
      - {series: 'vulnstream_corpus_lag_events{instance="c", hub="never"}', values: 0x99 5x100}
      - {series: 'vulnstream_corpus_lag_events{instance="d", hub="busy"}', values: 5x200}
      - {series: 'vulnstream_corpus_age_seconds{instance="d", hub="busy"}', values: 600x200}
    promql_expr_test:
      - expr: *firing
        eval_time: 99m
        exp_samples: []
      - expr: *firing
        eval_time: 170m
        exp_samples:
          - {labels: '{alertname="VulnstreamCorpusStale"}', value: 1}
          - {labels: '{alertname="VulnstreamCorpusStale", hub="never"}', value: 1}

  - name: a rebuild is needed, and then takes long
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_rebuild_needed{instance="a"}', values: 1x4 0x80}
      - {series: 'vulnstream_rebuild_needed{instance="b"}', values: 1x4 0x80}
      - {series: 'vulnstream_rebuilding{instance="a"}', values: 0x4 1x80}
      - {series: 'vulnstream_rebuilding{instance="b"}', values: 0x4 1x80}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="VulnstreamRebuildNeeded"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="VulnstreamRebuildSlow"}', value: 1}

  - name: a budget runs low, and then closes the gate
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_capacity_limit_bytes{instance="a", kind="database"}', values: 1000x60}
      - {series: 'vulnstream_capacity_limit_bytes{instance="b", kind="database"}', values: 1000x60}
      - {series: 'vulnstream_capacity_headroom_bytes{instance="a", kind="database"}', values: 150x19 80x19 0x20}
      - {series: 'vulnstream_capacity_headroom_bytes{instance="b", kind="database"}', values: 150x19 80x19 0x20}
      - {series: 'vulnstream_intake_paused{instance="a"}', values: 0x39 1x20}
      - {series: 'vulnstream_intake_paused{instance="b"}', values: 0x39 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 38m
        exp_samples:
          - {labels: '{alertname="VulnstreamCapacityLow", kind="database"}', value: 1}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="VulnstreamCapacityLow", kind="database"}', value: 1}
          - {labels: '{alertname="VulnstreamIntakePaused"}', value: 1}

  - name: the findings stage needs a worker once there is an image
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_findings_images', values: 0x19 3x20}
      - {series: 'vulnstream_findings_workers', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsWithoutWorker"}', value: 1}

  - name: findings are behind in each of four ways, and a short lag is none
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_findings_lag_events', values: 5x9 0x9 5x19 0x140}
      - {series: 'vulnstream_findings_following', values: 1x59 0x19 1x100}
      - {series: 'vulnstream_findings_unread_seconds', values: 0x99 400x19 0x60}
      - {series: 'vulnstream_findings_due_seconds', values: 0x139 400x19 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples: []
      - expr: *firing
        eval_time: 38m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsBehind"}', value: 1}
      - expr: *firing
        eval_time: 58m
        exp_samples: []
      - expr: *firing
        eval_time: 78m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsBehind"}', value: 1}
      - expr: *firing
        eval_time: 118m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsBehind"}', value: 1}
      - expr: *firing
        eval_time: 138m
        exp_samples: []
      - expr: *firing
        eval_time: 158m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsBehind"}', value: 1}

  - name: an image with a problem, and events that were lately passed over
    interval: 1m
    input_series:
      - {series: 'vulnstream_server_up{instance="a", server="postgres"}', values: 1x480}
      - {series: 'vulnstream_findings_problem_images', values: 1x19 0x240}
      - {series: 'vulnstream_findings_skipped_events', values: 2x39 3x220}
      - {series: 'vulnstream_findings_refused_events', values: 0x139 1x120}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsIncomplete"}', value: 1}
      - expr: *firing
        eval_time: 38m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsIncomplete"}', value: 1}
      - expr: *firing
        eval_time: 130m
        exp_samples: []
      - expr: *firing
        eval_time: 160m
        exp_samples:
          - {labels: '{alertname="VulnstreamFindingsIncomplete"}', value: 1}
