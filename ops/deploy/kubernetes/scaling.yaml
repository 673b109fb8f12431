# A stage gains workers while it is over 10 s behind. A bulk load hides that, since the connector
# waits for any stage that has 0.5 s of work. So a stage also gains workers while it lags at all and
# the connector spends over a fifth of its time waiting. More workers than partitions would stand idle.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: normalize
spec:
  scaleTargetRef: {name: normalize}
  minReplicaCount: 1
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Pods, value: 2, periodSeconds: 60}]
  triggers:
    - type: prometheus
      name: lag
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(vulnstream_stage_lag_seconds{stage="normalize"})
        threshold: "10"
    - type: prometheus
      name: connector-waiting
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: >-
          max(rate(vulnstream_connector_waiting_seconds_total[2m]))
          * (max(max_over_time(vulnstream_stage_lag_seconds{stage="normalize"}[2m])) > bool 0.25)
        threshold: "0.2"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: fact-write
spec:
  scaleTargetRef: {name: fact-write}
  minReplicaCount: 1
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Pods, value: 2, periodSeconds: 60}]
  triggers:
    - type: prometheus
      name: lag
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(vulnstream_stage_lag_seconds{stage="fact-write"})
        threshold: "10"
    - type: prometheus
      name: connector-waiting
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: >-
          max(rate(vulnstream_connector_waiting_seconds_total[2m]))
          * (max(max_over_time(vulnstream_stage_lag_seconds{stage="fact-write"}[2m])) > bool 0.25)
        threshold: "0.2"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: consensus
spec:
  scaleTargetRef: {name: consensus}
  minReplicaCount: 1
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Pods, value: 2, periodSeconds: 60}]
  triggers:
    - type: prometheus
      name: lag
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(vulnstream_stage_lag_seconds{stage="consensus"})
        threshold: "10"
    - type: prometheus
      name: connector-waiting
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: >-
          max(rate(vulnstream_connector_waiting_seconds_total[2m]))
          * (max(max_over_time(vulnstream_stage_lag_seconds{stage="consensus"}[2m])) > bool 0.25)
        threshold: "0.2"
