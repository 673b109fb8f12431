# What every role's pod has. kustomization.yaml merges it into each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8421"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service's variables could be read as settings
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: vulnstream
          image: vulnstream
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: VULNSTREAM_POSTGRES_URL
              valueFrom:
                secretKeyRef: {name: servers, key: postgres-url}
            - name: VULNSTREAM_SCANS_POSTGRES_URL
              valueFrom:
                secretKeyRef: {name: servers, key: scans-postgres-url, optional: true} # only the scans role must have it
            - name: VULNSTREAM_NATS_URL
              valueFrom:
                secretKeyRef: {name: servers, key: nats-url}
          ports:
            - {name: health, containerPort: 8421}
          # It answers while the process waits for a server or migrates, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
