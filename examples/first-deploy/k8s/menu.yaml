apiVersion: cafe.example.com/v1
kind: Menu
metadata:
  name: breakfast
  namespace: cafe
spec:
  dishes: [porridge, toast]
