# Run `devloop dev`, open the two addresses that it prints, and edit something:
#   web/site/index.html   is copied into the running container
#   api/Dockerfile        rebuilds api and rolls it out, and leaves web alone
apiVersion: devloop/v1
kind: Config
metadata:
  name: two-services
build:
  tagPolicy:
    sha256: {}
  artifacts:
    - image: two-services-web
      context: web
      docker:
        buildArgs:
          BASE_IMAGE: # taken from the environment, if it is set there
      sync:
        infer: ["site/**"]
    - image: two-services-api
      context: api
      docker:
        buildArgs:
          BASE_IMAGE:
manifests:
  rawYaml: [k8s/*.yaml]
portForward:
  - resourceType: service
    resourceName: web
    port: 80
    localPort: 8080
  - resourceType: service
    resourceName: api
    port: 80
    localPort: 8090
