# A shop whose checkout crashes: the ConfigMap has the database's address, but nothing hands it to the container.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  DATABASE_URL: postgres://db.internal/shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 3
  selector:
    matchLabels: { app: checkout }
  template:
    metadata:
      labels: { app: checkout }
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: busybox:1.35
          command:
            - sh
            - -c
            - |
              echo starting
              test -n "$DATABASE_URL" || { echo "FATAL: DATABASE_URL is not set"; exit 1; }
              echo "connected to $DATABASE_URL"
              httpd -f -p 8080
          readinessProbe:
            tcpSocket: { port: 8080 }
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  selector: { app: checkout }
  ports:
    - { port: 80, targetPort: 8080 }
