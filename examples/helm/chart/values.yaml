image: nginx:1.27-alpine
replicas: 1
page:
  title: Hello
  text: Nothing here yet.
