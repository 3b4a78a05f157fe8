apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: cafe
data:
  index.html: Open from seven.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: cafe
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx:1.27-alpine
          volumeMounts:
            - {name: pages, mountPath: /usr/share/nginx/html}
      volumes:
        - name: pages
          configMap: {name: web}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: cafe
spec:
  selector: {app: web}
  ports:
    - port: 80
