# Two nodes on Postgres. First:
#   kubectl create secret generic meerkatctl --from-literal MEERKAT_DB=postgresql://... \
#       --from-literal MEERKAT_VAULT_KEY=... --from-literal MEERKAT_ROOT_TOKEN=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: meerkatctl
spec:
  replicas: 2
  selector:
    matchLabels: { app: meerkatctl }
  template:
    metadata:
      labels: { app: meerkatctl }
    spec:
      terminationGracePeriodSeconds: 30 # longer than drain, so that calls are handed back rather than cut
      containers:
        - name: meerkatctl
          image: meerkatctl # built from examples/Dockerfile
          envFrom:
            - secretRef: { name: meerkatctl }
          env:
            - { name: MEERKAT_DRAIN, value: 10s }
            - { name: MEERKAT_LOG_FORMAT, value: json }
            - { name: MEERKAT_INTERNAL_URL, value: "http://meerkatctl:7070" }
          ports:
            - { name: internal, containerPort: 7070 }
            - { name: console, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: console }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: console }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: console }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata:
  name: meerkatctl
spec:
  selector: { app: meerkatctl }
  ports:
    - { name: internal, port: 7070 }
    - { name: console, port: 9090 }
