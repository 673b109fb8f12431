# What is particular to each role; pod.yaml has the rest. A stage that scaling.yaml scales sets no replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: connector
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: connector}
  template:
    metadata:
      labels: {app.kubernetes.io/component: connector}
    spec:
      containers:
        - name: vulnstream
          args: [run, connector]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: normalize
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: normalize}
  template:
    metadata:
      labels: {app.kubernetes.io/component: normalize}
    spec:
      containers:
        - name: vulnstream
          args: [run, normalize]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fact-write
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: fact-write}
  template:
    metadata:
      labels: {app.kubernetes.io/component: fact-write}
    spec:
      containers:
        - name: vulnstream
          args: [run, fact-write]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consensus
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: consensus}
  template:
    metadata:
      labels: {app.kubernetes.io/component: consensus}
    spec:
      containers:
        - name: vulnstream
          args: [run, consensus]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: publication
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: publication}
  template:
    metadata:
      labels: {app.kubernetes.io/component: publication}
    spec:
      containers:
        - name: vulnstream
          args: [run, publication]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          env:
            - {name: VULNSTREAM_SIGNING_KEY, value: /keys/signing.key}
          volumeMounts:
            - {name: corpus, mountPath: /corpus}
            - {name: signing-key, mountPath: /keys, readOnly: true}
      volumes:
        - name: corpus
          persistentVolumeClaim: {claimName: corpus}
        - name: signing-key
          secret: {secretName: signing-key, defaultMode: 0440}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: relay}
  template:
    metadata:
      labels: {app.kubernetes.io/component: relay}
    spec:
      containers:
        - name: vulnstream
          args: [run, relay]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: vulnstream
          args: [run, api, "--listen=:8420"]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          ports:
            - {name: http, containerPort: 8420}
          volumeMounts:
            - {name: corpus, mountPath: /corpus, readOnly: true}
      volumes:
        - name: corpus
          persistentVolumeClaim: {claimName: corpus}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scans
spec:
  replicas: 1 # 0 for a hub with no tenants' database
  selector:
    matchLabels: {app.kubernetes.io/component: scans}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scans}
    spec:
      containers:
        - name: vulnstream
          args: [run, scans]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
