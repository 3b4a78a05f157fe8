# Run `devloop dev --live`, open the two addresses that it prints, and edit something:
#   script/server.sh        is copied into both replicas, and their program restarts
#   compiled/greeting.txt   is built, and only the changed files of the image are copied
#   script/Dockerfile       a new GREETING rolls out a new image
apiVersion: devloop/v1
kind: Config
metadata:
  name: live-update
build:
  tagPolicy:
    sha256: {}
  artifacts:
    - image: live-update-script
      context: script
      docker:
        buildArgs:
          BASE_IMAGE: # taken from the environment, if it is set there
    - image: live-update-compiled
      context: compiled
      docker:
        buildArgs:
          BASE_IMAGE:
manifests:
  rawYaml: [k8s/*.yaml]
portForward:
  - resourceType: deployment
    resourceName: script
    port: 8080
    localPort: 8080
  - resourceType: deployment
    resourceName: compiled
    port: 8080
    localPort: 8090
