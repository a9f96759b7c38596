# The made-up shop, on a cluster. `sluice run` passes over these kinds.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-site
spec:
  selector:
    matchLabels: {app: shop-site}
  template:
    metadata:
      labels: {app: shop-site}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      containers:
        - name: site
          image: localhost/shop:dev
          command: [python, server.py, --host=0.0.0.0]
          readinessProbe:
            httpGet: {path: /, port: 8000}
            periodSeconds: 2
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-site
spec:
  selector: {app: shop-site}
  ports:
    - port: 8000
