apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: menus.cafe.example.com
spec:
  group: cafe.example.com
  scope: Namespaced
  names: {kind: Menu, plural: menus}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                dishes: {type: array, items: {type: string}}
