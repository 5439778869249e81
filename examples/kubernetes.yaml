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
      enableServiceLinks: false # or each Service named meerkat-... adds MEERKAT_ variables
      terminationGracePeriodSeconds: 150 # longer than drain, so that calls are handed back rather than cut
      containers:
        - name: meerkatctl
          image: meerkatctl:0.3.0 # built from examples/Dockerfile
          envFrom:
            - secretRef: { name: meerkatctl }
          env:
            - { name: MEERKAT_DRAIN, value: 125s } # raise it if a route allows calls of over two minutes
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
            limits: { memory: 1Gi } # room for a large apply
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: meerkatctl
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: meerkatctl }
